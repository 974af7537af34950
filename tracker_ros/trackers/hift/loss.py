"""HiFT's labels and losses: a rectangle for the first branch, a circular cone for the second, and IoU for the boxes.

Where the authors draw cells at random, each cell here gets the weight that it would have on average.
"""

from __future__ import annotations

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from tracker_ros.layers.grid import cell_places
from tracker_ros.layers.means import of_best, weighted_mean
from tracker_ros.layers.overlap import overlap
from tracker_ros.trackers.hift.network import FULL_REACH_PX, GRID, SEARCH_PX, STRIDE_PX

FIRST_CELL_PX = SEARCH_PX / 2 - STRIDE_PX * (GRID // 2)
NEGATIVES_PER_POSITIVE = 2.5
BOX_GAIN = 2.4


class Labels(NamedTuple):
    """Each is (B, cells), row by row."""

    positive: Tensor  # the first branch's weights for "target"
    negative: Tensor  # and for "background"
    quality: Tensor  # what the second branch should say
    box_weight: Tensor


def _cone(squares: Tensor, radius: Tensor) -> Tensor:
    """squares: (B, cells) squared distances. Falls from 1 at the nearest cell to 0 at the farthest within `radius`."""
    inside = squares < radius**2
    nearest, farthest = squares.amin(1, keepdim=True), (squares * inside).amax(1, keepdim=True)
    return torch.where(inside, 1 - (squares - nearest) / (farthest - nearest + 1e-5), 0)


def labels(truth_px: Tensor, present: Tensor) -> Labels:
    """truth_px: (B, 4) x1 y1 x2 y2 in the search crop. Where the target is not `present`, all is background."""
    cells, present = cell_places(GRID, truth_px.device), present[:, None]
    first, last = ((truth_px[:, None] - FIRST_CELL_PX) / STRIDE_PX).clamp(0, GRID - 1).floor().chunk(2, -1)
    span = last - first + 1

    def within(margin: Tensor) -> Tensor:
        return ((first - margin <= cells) & (cells <= last + margin)).all(-1)

    core, outside = within(-(span // 4)), ~(within(span // 4) & present)
    drawn = (NEGATIVES_PER_POSITIVE * core.sum(1, keepdim=True)).floor() / outside.sum(1, keepdim=True).clamp(min=1)
    squares, radius = (cells - (first + last) / 2).square().sum(-1), (span // 2).sum(-1) * present
    near = _cone(squares, radius / 1.5)
    box_weight = torch.where(near > 0.8, 0.75 * near + 0.25 * 1.5, near)  # the authors raise a quarter of these to 1.5
    return Labels((core & present).float(), outside * drawn.clamp(max=1), _cone(squares, radius / 1.2), box_weight)


def boxes_px(outputs: Tensor) -> Tensor:
    """Return (B, cells, 4) x1 y1 x2 y2 in the search crop, for the network's (B, 7, cells)."""
    reach = FULL_REACH_PX * outputs[:, :4].mT.clamp(-0.99, 0.99).atanh()
    places = FIRST_CELL_PX + STRIDE_PX * cell_places(GRID, outputs.device)
    return torch.cat([places - reach[..., ::2], places + reach[..., 1::2]], -1)


def losses(outputs: Tensor, truth: Tensor, present: Tensor) -> dict[str, Tensor]:
    """outputs: (B, 7, cells) of the network. truth: (B, 4) x1 y1 x2 y2 in 0..1 of the crop, where `present`."""
    wanted = labels(truth * SEARCH_PX, present)
    background, target = outputs[:, 4:6].log_softmax(1).unbind(1)
    first = -(weighted_mean(target, wanted.positive) + weighted_mean(background, wanted.negative)) / 2
    second = F.binary_cross_entropy_with_logits(outputs[:, 6], wanted.quality)
    iou, _ = overlap(boxes_px(outputs), truth[:, None] * SEARCH_PX)
    box = weighted_mean(1 - iou, wanted.box_weight)
    return {
        "loss": BOX_GAIN * box + first + second,
        "box": box,
        "rectangle": first,
        "circle": second,
        "iou": of_best(iou, target.exp() + outputs[:, 6], present),
    }
