"""SwinTrack's losses: varifocal on the scores, and a GIoU that is weighted by them."""

from __future__ import annotations

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from tracker_ros.layers.means import of_best, weighted_mean
from tracker_ros.layers.overlap import overlap

BACKGROUND_WEIGHT = 0.75
GAIN = 1.5  # of both terms


def positive_cells(truth: Tensor, grid: int) -> Tensor:
    """Return (B, cells), row by row: whether the (B, 4) box reaches into the cell."""
    first, last = (truth * grid).floor().view(-1, 2, 2, 1).unbind(1)
    cells = torch.arange(grid, device=truth.device)
    columns, rows = ((first <= cells) & (cells <= last)).unbind(1)
    return (rows[:, :, None] & columns[:, None]).flatten(1)


def losses(logits: Tensor, truth: Tensor, present: Tensor) -> dict[str, Tensor]:
    """logits: (B, cells, 5) of the network. truth: (B, 4) x1 y1 x2 y2 in 0..1 of the crop, where `present`."""
    positive = positive_cells(truth, math.isqrt(logits.shape[1])) & present[:, None]
    scores, centres, sizes = logits.sigmoid().split([1, 2, 2], -1)
    scores = scores[..., 0]
    iou, giou = overlap(torch.cat([centres - sizes / 2, centres + sizes / 2], -1), truth.clamp(0, 1)[:, None])

    wanted = iou.detach() * positive
    entropy = F.binary_cross_entropy_with_logits(logits[..., 0], wanted, reduction="none")
    weights = torch.where(wanted > 0, wanted, BACKGROUND_WEIGHT * scores**2)
    varifocal = (weights * entropy).sum() / positive.sum().clamp(min=1)

    box = weighted_mean(1 - giou, scores.detach() * positive)
    return {"loss": GAIN * (varifocal + box), "varifocal": varifocal, "giou": box, "iou": of_best(iou, scores, present)}
