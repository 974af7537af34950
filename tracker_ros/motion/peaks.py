"""From a tracker's many overlapping candidates to the few objects that they stand for."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from tracker_ros.box import Box, iou
from tracker_ros.trackers.contract import Candidates
from tracker_ros.weights.calibration import Calibration

MOST = 4
SAME_OBJECT_IOU = 0.4
FAINTEST = 0.15  # of the calibration's midpoint: a raw score under this is noise


class Peak(NamedTuple):
    box: Box  # the mean of the candidates that agree on it, weighted by score
    raw_score: float
    log_odds: float  # by appearance alone
    candidate: int  # the index of the best of them


def peaks(candidates: Candidates, calibration: Calibration) -> list[Peak]:
    """Return the objects in a region, best first. There may be none."""
    kept = np.flatnonzero(candidates.scores > FAINTEST * abs(calibration.midpoint))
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
