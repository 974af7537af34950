"""DiMP's loss on the filters that it learns from a few samples, and ALT's Tversky index."""

from __future__ import annotations

import torch
from torch import Tensor

from tracker_ros.layers.overlap import overlap

BACKGROUND = 0.05  # a label under this marks a place at which any score up to zero is right


def hinge_loss(scores: Tensor, labels: Tensor) -> Tensor:
    """The mean squared error of scores on the target, and of their positive part elsewhere."""
    return torch.where(labels >= BACKGROUND, scores - labels, scores.relu()).square().mean()


def tversky(boxes: Tensor, truth: Tensor, alpha: float, beta: float) -> Tensor:
    """Return the Tversky index of (..., 4) boxes x1 y1 x2 y2, which broadcast. With both weights 1 it is the IoU.

    alpha weighs the background that a box takes in, and beta the target that it leaves out.
    """
    own, true = ((each[..., 2:] - each[..., :2]).prod(-1) for each in (boxes, truth))
    iou, _ = overlap(boxes, truth)
    common = (own + true) * iou / (1 + iou)
    return common / (common + alpha * (own - common) + beta * (true - common))
