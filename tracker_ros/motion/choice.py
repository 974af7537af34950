"""Weighs each thing that was seen by appearance and motion together. All evidence is in log odds, so it adds."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

from tracker_ros.box import Box
from tracker_ros.frame import Frame
from tracker_ros.motion.base import Looking
from tracker_ros.motion.likeness import colour_match
from tracker_ros.motion.peaks import Peak, peaks
from tracker_ros.trackers.contract import Candidates, Query

if TYPE_CHECKING:
    from tracker_ros.motion.target import MotionTarget

FREE_RESHAPING, RESHAPING_COST = 0.3, 3.0
FREE_COLOUR_MATCH, COLOUR_COST = 0.75, 15.0
LOOKALIKE_COST = 6.0
EDGE = 0.05  # sides from the frame's edge at which a box counts as cut off


class Option(NamedTuple):
    box: Box  # completed where the frame's edge cuts it
    looks: float  # log odds by appearance, shape and colour
    cost: float  # of its place
    peak: Peak
    query: Query[Any]
    candidates: Candidates

    @property
    def log_odds(self) -> float:
        return self.looks - self.cost


def options(target: MotionTarget, frame: Frame, queries: list[Query[Any]]) -> Looking[list[Option]]:
    """Look, and return all that was seen."""
    found = []
    for query, candidates in zip(queries, (yield queries), strict=True):
        for peak in peaks(candidates, target.calibration):
            box = completed(target, peak.box)
            looks = peak.log_odds - _objections(target, frame, peak, box)
            found.append(Option(box, looks, target.filter.cost(box), peak, query, candidates))
    return found


def _objections(target: MotionTarget, frame: Frame, peak: Peak, box: Box) -> float:
    unseen_s = target.track.unseen_s
    against = RESHAPING_COST * max(target.filter.reshaping(box) - FREE_RESHAPING, 0) / (1 + 2 * unseen_s)
    if unseen_s and peak.log_odds > -1:
        # After a gap nothing but its looks ties a thing to the target, and networks put shape before colour.
        history = target.history
        portraits = [kept.portrait for kept in (history.first, target.trusted, history.newest)]
        against += COLOUR_COST * max(FREE_COLOUR_MATCH - colour_match(frame, peak.box, portraits), 0)
        against += LOOKALIKE_COST * target.lookalikes.known(target, box)
    return against


def completed(target: MotionTarget, box: Box) -> Box:
    """Extend a box that touches the frame's edge to the size that the target is known to have."""
    margin = EDGE * target.filter.side + 1

    def span(start: float, end: float, known: float, limit: int) -> tuple[float, float]:
        if start < margin:
            return min(start, end - known), end
        return (start, max(end, start + known)) if end > limit - margin else (start, end)

    x1, x2 = span(box.x, box.x + box.w, target.filter.w, target.size[0])
    y1, y2 = span(box.y, box.y + box.h, target.filter.h, target.size[1])
    return Box.from_corners(x1, y1, x2, y2)
