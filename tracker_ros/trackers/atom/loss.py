"""How ATOM trains its IoU-Net: boxes drawn around the true one, whose overlap it has to rate. Boxes are x1 y1 x2 y2."""

from __future__ import annotations

import torch
from torch import Tensor

from tracker_ros.layers.overlap import overlap

LEAST_IOU = 0.1
# The authors try up to 100 times. Here all tries are drawn at once, and the true box stands in if they all fail.
TRIES, NARROWING = 6, 0.9


def draw_proposals(truth: Tensor, count: int) -> Tensor:
    """Return (B, count, 4) disturbed copies of boxes (B, 4), each with an IoU over `LEAST_IOU`."""
    device, truth = truth.device, truth[:, None, None]
    centre, size = (truth[..., :2] + truth[..., 2:]) / 2, truth[..., 2:] - truth[..., :2]
    # One of 0.01, 0.05, 0.1, 0.2 and 0.3. A table of them would have to be copied to the device.
    level = torch.randint(5, (len(truth), count, 1, 1), device=device)
    sigma = torch.maximum(0.1 * (level - 1), 0.05 * level).clamp(min=0.01)
    spread = sigma * NARROWING ** torch.arange(TRIES, device=device)[:, None] * size.prod(-1, keepdim=True).sqrt()
    moved, resized = (middle + spread * torch.randn_like(spread.expand(-1, -1, -1, 2)) for middle in (centre, size))
    resized = torch.where(resized > 1, resized, size * torch.empty_like(resized).uniform_(0.15, 0.5))
    tries = torch.cat([moved - resized / 2, moved + resized / 2], -1)
    tries = torch.cat([tries, truth.expand(-1, count, 1, 4)], 2)
    first = (overlap(tries, truth)[0] > LEAST_IOU).byte().argmax(2)
    return tries.take_along_dim(first[..., None, None], 2)[:, :, 0]


def rating_loss(ratings: Tensor, agreement: Tensor) -> Tensor:
    """The mean squared error of ratings in -1..1, against each box's agreement with the true one in 0..1."""
    return (ratings - (2 * agreement - 1)).square().mean()
