"""Changes to crops. Images are (N, 3, S, S) RGB in 0..1, and masks (N, 1, S, S) floats."""

from __future__ import annotations

import torch
import torch.nn.functional as F
from torch import Tensor

from tracker_ros.training.synthesis.pictures import OUTSIDE

LAYOUT_CELLS = 16


def silhouette(ids: Tensor, mask_ids: Tensor, boxes: Tensor) -> Tensor:
    """Return each object's mask, or else its box (x1 y1 x2 y2 in 0..1) with rounded corners."""
    axis = (torch.arange(ids.shape[-1], device=ids.device) + 0.5) / ids.shape[-1]
    low, high, mask_ids = boxes[:, :2, None], boxes[:, 2:, None], mask_ids[:, None, None, None]
    across, down = (((2 * axis - low - high) / (high - low)).abs() ** 3).unbind(1)
    rounded = (across[:, None, None, :] < 1 - down[:, None, :, None]) & (mask_ids == 0)
    return (rounded | (ids == torch.where(mask_ids > 0, mask_ids.short(), OUTSIDE + 1))).float()


def bounds(masks: Tensor) -> tuple[Tensor, Tensor]:
    """Return x1 y1 x2 y2 in 0..1 around each mask, and whether it is there and clear of the crop's edge."""
    size = masks.shape[-1]
    lines = torch.cat([masks.amax(2), masks.amax(3)], 1)  # (N, 2, S) columns and rows
    margins = torch.cat([lines.argmax(2), lines.flip(2).argmax(2)], 1)  # 0 for an empty mask too
    return torch.cat([margins[:, :2], size - margins[:, 2:]], 1) / size, (margins > 0).all(1)


def paste(bases: Tensor, images: Tensor, masks: Tensor) -> Tensor:
    """Lay the masked part of each image on its base, with a soft edge."""
    padded = F.pad(masks, (1, 1, 1, 1), mode="replicate")
    # Sums of slices, because pooling one channel is slow on a CPU.
    rows = padded[:, :, :-2] + padded[:, :, 1:-1] + padded[:, :, 2:]
    return torch.lerp(bases, images, (rows[..., :-2] + rows[..., 1:-1] + rows[..., 2:]) / 9)


def recolour(images: Tensor, masks: Tensor, models: Tensor, model_masks: Tensor) -> Tensor:
    """Give each object the coarse layout of colours of the one in its model."""

    def layout(pixels: Tensor, where: Tensor) -> Tensor:
        cells = F.avg_pool2d(F.adaptive_avg_pool2d(torch.cat([pixels * where, where], 1), LAYOUT_CELLS), 3, 1, 1)
        cells = cells + 0.1 * cells.mean((2, 3), keepdim=True)
        return F.interpolate(cells[:, :3] / (cells[:, 3:] + 1e-6), pixels.shape[2:], mode="bilinear")

    return (0.75 * (images - layout(images, masks)) + layout(models, model_masks)).clamp(0, 1)


def relight(images: Tensor, saturations: Tensor, gammas: Tensor, gains: Tensor, shades: Tensor) -> Tensor:
    """saturations, gammas: (N, 1, 1, 1). gains: (N, 3, 1, 1). shades: (N, 1, S, S) gains."""
    luma = (images[:, :1] + images[:, 1:2] + images[:, 2:]) / 3
    images = torch.lerp(luma, images, saturations).clamp_(1e-3, 1)
    return images.log_().mul_(gammas).exp_().mul_(gains).mul_(shades).clamp_(max=1)


def coarsen(images: Tensor, factor: int, noise: Tensor) -> Tensor:
    """Show images as a camera would with `factor` times fewer pixels a side. noise: (N, 1, 1, 1) its deviations."""
    small = F.adaptive_avg_pool2d(images, images.shape[-1] // factor) if factor > 1 else images
    # All share one pattern, since drawing it is most of the cost.
    small = torch.addcmul(small, torch.randn_like(small[:1]), noise).clamp_(0, 1)
    return F.interpolate(small, images.shape[2:], mode="bilinear") if factor > 1 else small


def smear(images: Tensor, offsets: list[tuple[int, int]]) -> Tensor:
    """Motion blur: the mean of the images moved by each of these x, y."""
    size, reach = images.shape[-1], max(abs(step) for offset in offsets for step in offset)
    padded, total = F.pad(images, (reach,) * 4, mode="replicate"), torch.zeros_like(images)
    for x, y in offsets:
        total += padded[..., reach + y : reach + y + size, reach + x : reach + x + size]
    return total.div_(len(offsets))
