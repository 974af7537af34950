"""DiMP's learned optimiser: steepest descent, with the best step length, on a loss whose shape was itself learned."""

from __future__ import annotations

import torch
from torch import Tensor, nn

from tracker_ros.layers.correlation import Correlation, squared_distances

KNOTS, KNOT_SPACING_CELLS = 100, 0.1


def _table() -> nn.Conv2d:
    """A function of the distance to the target, by its values at the knots."""
    return nn.Conv2d(KNOTS, 1, 1, bias=False)


class Optimiser(nn.Module):
    """Its parameters are named as in the authors' checkpoints."""

    def __init__(self) -> None:
        super().__init__()
        self.log_step_length, self.filter_reg = nn.Parameter(torch.zeros(1)), nn.Parameter(torch.zeros(1))
        self.label_map_predictor, self.spatial_weight_predictor = _table(), _table()
        self.target_mask_predictor = nn.Sequential(_table())
        self.correlation = Correlation()

    def tables(self) -> list[nn.Parameter]:
        """The values at the knots of the label, of the mask before its sigmoid, and of the weight."""
        layers = self.label_map_predictor, self.target_mask_predictor, self.spatial_weight_predictor
        return [next(layer.parameters()) for layer in layers]

    def maps(self, centres: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return, for each score, its label, its slope below zero (1 on the target, 0 far from it) and its weight."""
        tables = torch.stack([table.flatten() for table in self.tables()], 1)
        knot = (squared_distances(centres, self.correlation.cells).sqrt() / KNOT_SPACING_CELLS).clamp(max=KNOTS - 1)
        below = knot.floor().clamp(max=KNOTS - 2)
        low, high = (nn.functional.embedding(index.long(), tables) for index in (below, below + 1))
        label, mask, weight = torch.addcmul(low, high - low, (knot - below)[..., None]).unbind(-1)
        return label, mask.sigmoid(), weight

    def descend(self, samples: Tensor, centres: Tensor, weights: Tensor, filters: Tensor) -> Tensor:
        """Take one step. samples: (B, N, 18, 18, C). centres: (B, N, 2) x y in cells. weights: (B, N)."""
        label, mask, place_weight = self.maps(centres)
        decay = self.filter_reg.square().clamp(min=1e-6)
        scores = self.correlation(samples, filters)
        slope = ((1 + mask) + (1 - mask) * scores.sign()) / 2
        weighted = weights[..., None, None] * place_weight.square() * slope
        gradient = self.correlation.adjoint(samples, weighted * (slope * scores - label)) + decay * filters
        length = gradient.square().sum((1, 2))
        curvature = (weighted * slope * self.correlation(samples, gradient).square()).sum((1, 2, 3))
        step = self.log_step_length.exp() * length / (curvature + decay * length).clamp(min=1e-8)
        return filters - step[:, None, None] * gradient
