"""From a tracker's many overlapping candidates to the few objects that they stand for."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from tracker_ros.box import Box, iou
from tracker_ros.trackers.contract import Candidates
from tracker_ros.weights.calibration import Calibration

MOST = 4
SAME_OBJECT_IOU = 0.4
# Raw scores under both of these shares, of the calibration's midpoint and of the region's best, are noise.
FAINT, FAINT_BESIDE_BEST = 0.15, 0.2
NOTHING = 0.003  # a raw score that says nothing even of where an object is


class Peak(NamedTuple):
    box: Box  # the mean of the candidates that agree on it, weighted by score
    raw_score: float
    log_odds: float  # by appearance alone
    candidate: int  # the index of the best of them


def peaks(candidates: Candidates, calibration: Calibration) -> list[Peak]:
    """Return the objects in a region, best first. There may be none."""
    floor = min(FAINT * calibration.midpoint, FAINT_BESIDE_BEST * candidates.scores.max())
    kept = np.flatnonzero(candidates.scores > max(floor, NOTHING))
    found: list[Peak] = []
    while len(kept) and len(found) < MOST:
        boxes, scores = candidates.boxes[kept], candidates.scores[kept]
        best = scores.argmax()
        agree = iou(boxes, boxes[best]) > SAME_OBJECT_IOU
        agree[best] = True  # even a box too small for rounding to leave it an area
        weights, raw_score = scores * agree, float(scores[best])
        box = Box(*(weights @ boxes / weights.sum()).tolist())
        found.append(Peak(box, raw_score, calibration.log_odds(raw_score), int(kept[best])))
        kept = kept[~agree]
    return found
