"""Weighs each thing that was seen, by appearance and motion together. All evidence is in log odds, so it adds."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

from tracker_ros.box import Box
from tracker_ros.frame import Frame
from tracker_ros.motion import lookalikes
from tracker_ros.motion.base import Looking
from tracker_ros.motion.belief import Belief
from tracker_ros.motion.likeness import portrait, tint
from tracker_ros.motion.peaks import Peak, peaks
from tracker_ros.trackers.contract import Candidates, Query

FREE_RESHAPING, RESHAPING_COST = 0.3, 4.0
FREE_TINT, TINT_NOISE, COLOUR_COST = 18.0, 5.0, 3.0  # light and pose explain a change up to the first
LEAPT = 2.5  # the surprise of a box that lies beside the prediction, not on it
SMOOTH_COST, SMOOTH_DROP = 1.2, 1.0  # within these of its place and its usual looks, a track has simply gone on
HOPELESS = -2.0  # log odds under which only what lies at the prediction is worth the time to trace
EDGE = 0.05  # sides from the frame's edge at which a box counts as cut off


class Option(NamedTuple):
    box: Box  # completed where the frame's edge cuts it
    looks: float  # log odds by appearance, shape and history
    cost: float  # of its place
    lookalike: bool  # it was already there while the target was elsewhere
    peak: Peak
    query: Query[Any]
    candidates: Candidates

    @property
    def log_odds(self) -> float:
        return self.looks - self.cost


def options(belief: Belief, frame: Frame, queries: list[Query[Any]], unseen_s: float) -> Looking[list[Option]]:
    """Look, and return all that was seen, judged as of a target that has been unseen for so long."""
    found, trusted = [], belief.trusted.filter
    broken = unseen_s > 0 or not belief.camera.unbroken_s
    for query, candidates in zip(queries, (yield queries), strict=True):
        for peak in peaks(candidates, belief.target.calibration):
            box = completed(belief, peak.box)
            cost = belief.filter.cost(box)
            reshaping = min(belief.filter.reshaping(box), trusted.reshaping(box))
            shape = RESHAPING_COST * max(reshaping - FREE_RESHAPING, 0) / (1 + 2 * unseen_s)
            smooth = cost < SMOOTH_COST and peak.log_odds > belief.usual_looks - SMOOTH_DROP
            troubled = broken or shape or belief.suspect or not smooth
            other = unfamiliar = 0.0
            if troubled and (peak.log_odds > HOPELESS or belief.filter.distance(box) < 1):
                other, unfamiliar = lookalikes.objections(belief, frame, peak.box, after_gap=unseen_s > 0)
                if broken or belief.filter.surprise(box) > LEAPT:
                    unfamiliar += discoloured(belief, frame, peak.box)
            looks = peak.log_odds - shape - other - unfamiliar
            found.append(Option(box, looks, cost, other > lookalikes.DECISIVE, peak, query, candidates))
    return found


def discoloured(belief: Belief, frame: Frame, box: Box) -> float:
    """After a gap, a leap or a cut only its looks tie a thing to the target, and networks put shape before colour."""
    seen = tint(portrait(frame, box.clipped(frame.width, frame.height) or box))
    change = min(math.dist(seen, view.tint) for view in belief.views)
    return COLOUR_COST * max(math.log((change + TINT_NOISE) / (FREE_TINT + TINT_NOISE)), 0)


def completed(belief: Belief, box: Box) -> Box:
    """Extend a box that touches the frame's edge to the size that the target is known to have."""
    margin = EDGE * belief.filter.side + 1

    def span(start: float, end: float, known: float, limit: int) -> tuple[float, float]:
        if start < margin:
            return min(start, end - known), end
        return (start, max(end, start + known)) if end > limit - margin else (start, end)

    x1, x2 = span(box.x, box.x + box.w, belief.filter.w, belief.target.size[0])
    y1, y2 = span(box.y, box.y + box.h, belief.filter.h, belief.target.size[1])
    return Box.from_corners(x1, y1, x2, y2)
