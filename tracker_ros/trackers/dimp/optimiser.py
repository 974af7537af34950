"""DiMP's learned optimiser: steepest descent, with the best step length, on a loss whose shape was itself learned."""

from __future__ import annotations

import torch
from torch import Tensor, nn

from tracker_ros.layers.correlation import Correlation, squared_distances
from tracker_ros.trackers.dimp.network import KNOT_SPACING_CELLS, KNOTS, OptimiserSettings


class Optimiser(nn.Module):
    """It has its own copy of the settings, to stay float32."""

    def __init__(self, settings: OptimiserSettings) -> None:
        super().__init__()
        self.correlation = Correlation()
        tables = settings.label_map_predictor, settings.target_mask_predictor, settings.spatial_weight_predictor
        self.tables = nn.Parameter(torch.stack([next(table.parameters()).flatten() for table in tables], 1))
        self.decay = nn.Parameter(settings.filter_reg.square().clamp(min=1e-6))
        self.rate = nn.Parameter(settings.log_step_length.exp())

    def maps(self, centres: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return, for each score, its label, its slope below zero (1 on the target, 0 far from it) and its weight."""
        knot = (squared_distances(centres).sqrt() / KNOT_SPACING_CELLS).clamp(max=KNOTS - 1)
        below = knot.floor().clamp(max=KNOTS - 2)
        low, high = (nn.functional.embedding(index.long(), self.tables) for index in (below, below + 1))
        label, mask, weight = torch.addcmul(low, high - low, (knot - below)[..., None]).unbind(-1)
        return label, mask.sigmoid(), weight

    def descend(self, samples: Tensor, centres: Tensor, weights: Tensor, filters: Tensor) -> Tensor:
        """Take one step. samples: (B, N, 18, 18, C). centres: (B, N, 2) x y in cells. weights: (B, N)."""
        label, mask, place_weight = self.maps(centres)
        scores = self.correlation(samples, filters)
        slope = ((1 + mask) + (1 - mask) * scores.sign()) / 2
        weighted = weights[..., None, None] * place_weight.square() * slope
        gradient = self.correlation.adjoint(samples, weighted * (slope * scores - label)) + self.decay * filters
        length = gradient.square().sum((1, 2))
        curvature = (weighted * slope * self.correlation(samples, gradient).square()).sum((1, 2, 3))
        step = self.rate * length / (curvature + self.decay * length).clamp(min=1e-8)
        return filters - step[:, None, None] * gradient
