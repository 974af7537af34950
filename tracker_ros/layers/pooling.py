"""Precise RoI pooling (Jiang et al., ECCV 2018) in closed form, with its gradient in the box.

A bin's value is the exact mean of the bilinearly interpolated map over it. The interpolation is a product of two hat
functions, so that mean is separable: one small matrix of weights per axis, and two matrix products.
"""

from __future__ import annotations

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor


def pool(maps: Tensor, boxes: Tensor, bins: int, stride: int) -> Tensor:
    """Return (B, K, bins, bins, C), with zeros for a box without area. It is quick to differentiate in the maps.

    maps: (B, H, W, C). Cell (i, j) lies at (i, j) strides, and beyond the map all is zero.
    boxes: (B, K, 4) x y w h in pixels. stride: pixels per cell.
    """
    _, height, width, channels = maps.shape
    cells, fractions = _grid(max(height, width), bins, maps.device)
    across, down = _weights(boxes / stride, cells, fractions)[0].unbind(1)
    both = down[:, :, :, None, :height, None] * across[:, :, None, :, None, :width]
    pooled = both.flatten(4).flatten(1, 3).to(maps.dtype) @ maps.flatten(1, 2)
    return pooled.reshape(*boxes.shape[:2], bins, bins, channels)


class PrecisePooling:
    """`pool` in float32, for boxes that move over fixed maps."""

    def __init__(self, maps: Tensor, bins: int, stride: int) -> None:
        batch, height, width, _ = maps.shape
        side = max(height, width)
        maps = maps.float() if height == width else F.pad(maps.float(), (0, 0, 0, side - width, 0, side - height))
        # Once with x first and once with y first, so that each axis is the same product: (B, 2, side, side x C).
        self._maps = torch.stack([maps.transpose(1, 2), maps], 1).reshape(batch, 2, side, -1)
        self._bins, self._stride = bins, stride
        self._cells, self._fractions = _grid(side, bins, maps.device)

    def with_gradient(self, boxes: Tensor) -> tuple[Tensor, Callable[[Tensor], Tensor]]:
        """Return the pooled values, and the function that takes a gradient in them to the gradient in the boxes.

        Unlike autograd's, it can be exported, and it spends nothing on the maps' gradient.
        """
        batch, count, _ = boxes.shape
        bins, side = self._bins, len(self._cells)
        weights, hat, per_bin = _weights(boxes / self._stride, self._cells, self._fractions)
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


def _grid(side: int, bins: int, device: torch.device) -> tuple[Tensor, Tensor]:
    """Return the cells' places along an axis, and the bin edges as a column of fractions of a box."""
    cells, edges = (torch.arange(count, dtype=torch.float32, device=device) for count in (side, bins + 1))
    return cells, edges[:, None] / bins


def _weights(boxes: Tensor, cells: Tensor, fractions: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Return each cell's share of each bin's mean, its share of the value at each edge, and half of 1 / bin width.

    Boxes are in cells. The results' axes are (B, x or y, K, bin or bin edge, cell).
    """
    by_axis = boxes.transpose(1, 2)[..., None, None]
    start, length = by_axis[:, :2], by_axis[:, 2:]
    offset = (torch.addcmul(start, length, fractions) - cells).clamp(-1, 1)
    hat = 1 - offset.abs()
    integral = torch.addcmul(offset, offset, hat)  # of the hat up to the edge: twice that, less 1
    per_bin = (length > 0) * ((len(fractions) - 1) / 2) / length.clamp(min=1e-6)
    return _across_bins(integral) * per_bin, hat, per_bin


def _across_bins(at_edges: Tensor) -> Tensor:
    return at_edges[..., 1:, :] - at_edges[..., :-1, :]
