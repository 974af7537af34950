"""Precise RoI pooling (Jiang et al., ECCV 2018) in closed form, with its gradient in the box.

A bin's value is the exact mean of the bilinearly interpolated map over it. The interpolation is a product of two hat
functions, so that mean is separable: one small matrix of weights per axis, and two matrix products.
"""

from __future__ import annotations

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor


class PrecisePooling:
    """Pools boxes from a batch of maps, in float32. Cell (i, j) lies at (i, j) strides; beyond the map all is zero."""

    def __init__(self, maps: Tensor, bins: int, stride: int) -> None:
        """maps: (B, H, W, C). stride: pixels per cell."""
        batch, height, width, _ = maps.shape
        side = max(height, width)
        maps = maps.float() if height == width else F.pad(maps.float(), (0, 0, 0, side - width, 0, side - height))
        # Once with x first and once with y first, so that each axis is the same product: (B, 2, side, side x C).
        self._maps = torch.stack([maps.transpose(1, 2), maps], 1).reshape(batch, 2, side, -1)
        self._bins, self._stride = bins, stride
        self._cells = torch.arange(side, dtype=torch.float32, device=maps.device)
        self._fractions = torch.arange(bins + 1, dtype=torch.float32, device=maps.device)[:, None] / bins

    def __call__(self, boxes: Tensor) -> Tensor:
        """boxes: (B, K, 4) x y w h in pixels. Returns (B, K, bins, bins, C); zeros for a box without area."""
        return self.with_gradient(boxes)[0]

    def with_gradient(self, boxes: Tensor) -> tuple[Tensor, Callable[[Tensor], Tensor]]:
        """Also return the function that takes a gradient in the pooled values to the gradient in the boxes.

        Unlike autograd's, it can be exported, and it spends nothing on the maps' gradient.
        """
        batch, count, _ = boxes.shape
        bins, side = self._bins, len(self._cells)
        # From here the axes are (B, x or y, K, bin or bin edge, cell), and lengths are in cells.
        in_cells = (boxes / self._stride).transpose(1, 2)[..., None, None]
        start, length = in_cells[:, :2], in_cells[:, 2:]
        offset = (torch.addcmul(start, length, self._fractions) - self._cells).clamp(-1, 1)
        hat = 1 - offset.abs()  # a cell's share of the value at an edge
        integral = torch.addcmul(offset, offset, hat)  # of the hat up to the edge: twice that, less 1
        per_bin = (length > 0) * (bins / 2) / length.clamp(min=1e-6)  # half of 1 / bin width
        weights = _across_bins(integral) * per_bin
        half_pooled = (weights.flatten(2, 3) @ self._maps).reshape(batch, 2, count, bins, side, -1)
        pooled = weights[:, 0, :, None] @ half_pooled[:, 1]

        def gradient(of_pooled: Tensor) -> Tensor:
            # The maps pooled along one axis give the gradient in the other axis's weights.
            both = torch.stack([of_pooled.transpose(2, 3), of_pooled], 1)
            of_weights = (both @ half_pooled.transpose(4, 5)).sum(3).flip(1)
            by_start = _across_bins(hat)
            by_length = torch.add(_across_bins(hat * self._fractions), weights, alpha=-1 / bins)
            slopes = torch.stack([by_start, by_length], 1) * (of_weights * per_bin)[:, None]
            return slopes.sum((4, 5)).flatten(1, 2).transpose(1, 2) * (2 / self._stride)

        return pooled, gradient


def _across_bins(at_edges: Tensor) -> Tensor:
    return at_edges[..., 1:, :] - at_edges[..., :-1, :]
