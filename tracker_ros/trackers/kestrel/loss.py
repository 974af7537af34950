"""Kestrel's losses: cells near the middle of the true box learn it, and learn their own IoU as their score."""

from __future__ import annotations

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from tracker_ros.layers.grid import cell_centres
from tracker_ros.layers.means import of_best
from tracker_ros.layers.overlap import overlap

CORE = 0.35  # a positive cell lies within this share of the box's width and height from its centre
BOX_WEIGHT = 1.5


def tracking_losses(logits: Tensor, truth: Tensor, present: Tensor) -> dict[str, Tensor]:
    """Return the loss, its two parts, and the mean IoU of the boxes that score best.

    logits: (B, cells, 5) from the head. truth: (B, 4) x1 y1 x2 y2 in 0..1. present: (B,) bool.
    """
    grid = math.isqrt(logits.shape[1])
    centres, reach, truth = cell_centres(grid, logits.device), logits[..., 1:].sigmoid(), truth[:, None]
    boxes = torch.cat([centres - reach[..., :2], centres + reach[..., 2:]], -1)
    offsets, sizes = (centres - (truth[..., :2] + truth[..., 2:]) / 2).abs(), truth[..., 2:] - truth[..., :2]
    # The cell under the centre is positive however small the box.
    positive = (offsets <= (CORE * sizes).clamp(min=0.5 / grid)).all(-1) & present[:, None]
    count = positive.sum().clamp(min=1)
    iou, giou = overlap(boxes, truth)
    score = F.binary_cross_entropy_with_logits(logits[..., 0], iou.detach() * positive, reduction="sum") / count
    box = ((1 - giou + (boxes - truth).abs().sum(-1)) * positive).sum() / count
    return {"loss": score + BOX_WEIGHT * box, "score": score, "box": box, "iou": of_best(iou, logits[..., 0], present)}


def imitation_loss(learnt: Tensor, taught: Tensor) -> Tensor:
    """The mean squared error against a teacher's tokens, each of them standardised."""
    return F.mse_loss(learnt.float(), F.layer_norm(taught.float(), taught.shape[-1:]))
