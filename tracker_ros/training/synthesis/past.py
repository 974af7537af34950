"""Where a target has been: from the labels for a clip, and made up for a still."""

from __future__ import annotations

import numpy as np

from tracker_ros.training.synthesis.cuts import normal
from tracker_ros.training.synthesis.subjects import Subjects

SPEED, SPEED_SPREAD = 0.4, 1.0  # the median in the object's sides a second, and the deviation of its log
STEADY_S = 2.0  # a velocity is forgotten in about this time
GROWTH = 0.08  # deviation of the log of a side, after a second
UNSEEN = 0.1  # share of past boxes
YOUNG = 0.3  # share of tracks that began within the time asked for


def past_boxes(
    subjects: Subjects,
    chosen: np.ndarray,
    rows: np.ndarray,
    now: np.ndarray,
    past_s: np.ndarray,
    random: np.random.Generator,
) -> np.ndarray:
    """Return (N, len(past_s), 4) x y w h before these rows, NaN where unseen. now: (N, 4) the rows' own boxes."""
    # Rounding up, so that footage with few frames never gives the present box away.
    back = np.ceil(past_s * subjects.fps[chosen, None] - 1e-6).astype(int)
    real = subjects.stock.boxes[np.maximum(rows[:, None] - back, subjects.first[chosen, None])]
    return np.where(subjects.still[chosen, None, None], wander(now, past_s, random), real)


def wander(now: np.ndarray, past_s: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Walk back in time from each box, with a velocity that drifts and a size that does."""
    count = len(now)
    centres, sizes = now[:, :2] + now[:, 2:] / 2, now[:, 2:]
    speeds = SPEED * np.exp(SPEED_SPREAD * normal(random, count, 1)) * np.sqrt(sizes.prod(1, keepdims=True))
    ages = np.where(random.random((count, 1)) < YOUNG, random.random((count, 1)) * past_s.max(initial=0), np.inf)
    heading, reached = normal(random, count, 2), np.zeros((count, 1))
    boxes = np.empty((count, len(past_s), 4))
    for index in np.argsort(past_s):
        step_s = np.minimum(past_s[index], ages) - reached
        kept = np.exp(-step_s / STEADY_S)
        heading = kept * heading + np.sqrt(1 - kept**2) * normal(random, count, 2)
        centres, reached = centres - heading * speeds * step_s, reached + step_s
        sizes = sizes * np.exp(GROWTH * np.sqrt(step_s) * normal(random, count, 2))
        boxes[:, index] = np.hstack([centres - sizes / 2, sizes])
    boxes[random.random(boxes.shape[:2]) < UNSEEN] = np.nan
    return boxes
