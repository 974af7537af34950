"""The boxes that climb the IoU-Net's rating: where they start, and what is made of where they end. In crop pixels."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from tracker_ros.box import Box

COPIES, AVERAGED = 9, 3
JITTER = np.array([0.1, 0.1, 0.5, 0.5])  # the ranges of centre and size, over the box's side
LONGEST_ASPECT = 6


def scatter(box: Box, uniform: NDArray[np.float64]) -> NDArray[np.float32]:
    """Return the box, then a jittered copy for each row of (COPIES, 4) numbers in 0..1."""
    change = (uniform - 0.5) * JITTER * box.side
    sizes = np.maximum(change[:, 2:] + box[2:], min(box.w, box.h) / 3)
    return np.vstack([box, np.hstack([change[:, :2] + box.centre - sizes / 2, sizes])]).astype(np.float32)


def merge(rated: NDArray[np.float32]) -> Box | None:
    """Average the best rows of x y w h and rating. Return None if no box has a plausible shape."""
    rated = rated[np.isfinite(rated).all(1)]
    boxes = np.hstack([rated[:, :2], np.maximum(rated[:, 2:4], 1)])[np.argsort(-rated[:, 4], kind="stable")]
    plausible = boxes[boxes[:, 2:].max(1) < LONGEST_ASPECT * boxes[:, 2:].min(1)]
    return Box(*plausible[:AVERAGED].mean(0).tolist()) if len(plausible) else None
