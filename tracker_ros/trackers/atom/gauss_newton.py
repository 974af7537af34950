"""Trains ATOM's classifier, a projection and then a 4x4 filter, by Gauss-Newton steps solved by conjugate gradient.

Nothing lies between the two layers, so scores are a correlation with their product. The Jacobian is therefore written
out, and each iteration reads the samples just twice. Filters are (B, 16, 64), and projections (B, 64, 256).
"""

from __future__ import annotations

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from tracker_ros.layers.correlation import CELLS, Correlation, labels

FLOOR = 0.05  # in the loss, scores below zero level off at minus this
FILTER_DECAY, PROJECTION_DECAY = 0.1, 1e-4
FIRST_ITERATIONS, LATER_ITERATIONS = 10, 5
TINY = 1e-30  # a solve that has converged takes steps of 0 / TINY, so it needs no branch


class GaussNewton(nn.Module):
    """samples: (B, N, 18, 18, C). centres: (B, N, 2) the target's x y in cells. weights: (B, N)."""

    def __init__(self) -> None:
        super().__init__()
        self.correlation = Correlation()

    def first(
        self, samples: Tensor, centres: Tensor, weights: Tensor, filters: Tensor, projections: Tensor
    ) -> tuple[Tensor, Tensor]:
        """One step on both layers, from samples that are not projected."""
        descent, curvature = self._linearise(samples, centres, weights, filters @ projections)

        def joined(of_filters: Tensor, of_projections: Tensor) -> Tensor:
            return torch.cat([of_filters.flatten(1), of_projections.flatten(1)], 1)[:, None]

        def split(both: Tensor) -> tuple[Tensor, Tensor]:
            count = filters[0].numel()
            return both[..., :count].reshape(filters.shape), both[..., count:].reshape(projections.shape)

        def by_layer(of_product: Tensor) -> Tensor:
            return joined(of_product @ projections.transpose(1, 2), filters.transpose(1, 2) @ of_product)

        def normal(direction: Tensor) -> Tensor:
            along_filters, along_projections = split(direction)
            along_product = torch.baddbmm(along_filters @ projections, filters, along_projections)
            return torch.addcmul(by_layer(curvature(along_product)), decay, direction)

        decay = joined(torch.full_like(filters, FILTER_DECAY), torch.full_like(projections, PROJECTION_DECAY))
        both = joined(filters, projections)
        return split(both + _solve(normal, by_layer(descent) - decay * both, FIRST_ITERATIONS, decay))

    def later(self, samples: Tensor, centres: Tensor, weights: Tensor, filters: Tensor) -> Tensor:
        """One step on the filter alone, from projected samples."""
        descent, curvature = self._linearise(samples, centres, weights, filters)

        def normal(direction: Tensor) -> Tensor:
            return torch.add(curvature(direction), direction, alpha=FILTER_DECAY)

        return filters + _solve(normal, descent - FILTER_DECAY * filters, LATER_ITERATIONS)

    def _linearise(
        self, samples: Tensor, centres: Tensor, weights: Tensor, filters: Tensor
    ) -> tuple[Tensor, Callable[[Tensor], Tensor]]:
        """Return -J'r and the product with J'J, for the residuals r of the samples and a filter on them."""
        scores = self.correlation(samples, filters)
        slope = (scores.clamp(max=0) / FLOOR).exp()
        error = labels(centres) - (scores.relu() + FLOOR * (slope - 1))
        # ATOM pads by one cell less after the map than before it, so it has no last row and column of scores.
        weighted = F.pad(slope[..., :CELLS, :CELLS] * weights[..., None, None], (0, 1, 0, 1))
        stiffness = weighted * slope

        def curvature(direction: Tensor) -> Tensor:
            return self.correlation.adjoint(samples, stiffness * self.correlation(samples, direction))

        return self.correlation.adjoint(samples, weighted * error), curvature


def _solve(
    normal: Callable[[Tensor], Tensor], residual: Tensor, iterations: int, preconditioner: Tensor | None = None
) -> Tensor:
    """Conjugate gradient from zero: Fletcher and Reeves's with a preconditioner, else Polak and Ribiere's."""

    def precondition(vector: Tensor) -> Tensor:
        return vector if preconditioner is None else vector / preconditioner

    solution, direction = torch.zeros_like(residual), precondition(residual)
    rho = _dot(residual, direction)
    for remaining in reversed(range(iterations)):
        product = normal(direction)
        length = rho / _dot(direction, product).clamp(min=TINY)
        solution = torch.addcmul(solution, length, direction)
        if remaining:
            last_residual, last_rho = residual, rho
            residual = residual - length * product
            steepest = precondition(residual)
            rho = _dot(residual, steepest)
            kept = (rho - _dot(last_residual, steepest)).relu() if preconditioner is None else rho
            direction = torch.addcmul(steepest, kept / last_rho.clamp(min=TINY), direction)
    return solution


def _dot(first: Tensor, second: Tensor) -> Tensor:
    return (first * second).sum((1, 2), keepdim=True)
