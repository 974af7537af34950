"""Means over a part of a batch, for losses. Indexing by a mask would wait for the device."""

from __future__ import annotations

from torch import Tensor


def weighted_mean(values: Tensor, weights: Tensor) -> Tensor:
    """weights: of the same shape, and may be a mask. The mean is zero if they all are."""
    return (values * weights).sum() / weights.sum().clamp(min=1e-9)


def of_best(values: Tensor, scores: Tensor, present: Tensor) -> Tensor:
    """Return the mean of (B, cells) values at each sample's best score, over the samples that are `present`."""
    return weighted_mean(values.detach().gather(1, scores.argmax(1, keepdim=True))[:, 0], present)
