"""All that is believed of a target with motion on. The rest of this package reads it, and adds to it."""

from __future__ import annotations

import weakref
from copy import copy
from typing import Any

from tracker_ros.box import Box
from tracker_ros.motion.base import Target
from tracker_ros.motion.camera import Camera, Shot
from tracker_ros.motion.filter import BoxFilter
from tracker_ros.motion.history import Checkpoint, History
from tracker_ros.motion.likeness import portrait

TRUSTED_S = 0.5  # what was learnt later than this before a loss may already show the occluder
VOUCHED_S = 2.0  # a checkpoint that the first view vouched for is trusted over one this much newer
BEYOND_EDGE = 0.25  # of its size, by which a selection at the edge is taken to reach out of the frame
LEAST_SHARE = 0.7  # of its trusted size that one side alone may shrink to
START_LOOKS = 4.0  # log odds expected of a new target


class Belief:
    def __init__(self, target: Target, shot: Shot, box: Box) -> None:
        # With a cycle, a stopped target's snapshots would wait for a full collection, which beside torch is rare.
        self.target: Target = weakref.proxy(target)
        self.filter, self.camera = BoxFilter(box), Camera(shot)
        self.history = History(self.checkpoint(shot, target.model.remember(shot.frame, _uncut(box, *shot.size)), box))
        self.seen_at, self.seen_box = 0.0, box
        self.usual_looks = START_LOOKS  # log odds by appearance of recent reliable sightings
        self.corrected_at = 0.0  # when the track was last put on the target by the user or the first view
        self.suspect = False  # the last review took the track for something else
        self.pinned: Checkpoint | None = None  # from before a loss, for as long as the recovery is on probation

    @property
    def trusted(self) -> Checkpoint:
        """The newest checkpoint that cannot show whatever is causing the present trouble."""
        aged, vouched = self.history.before(self.seen_at - TRUSTED_S), self.history.vouched
        return self.pinned or (vouched if aged.time - VOUCHED_S < vouched.time < aged.time else aged)

    @property
    def views(self) -> tuple[Checkpoint, ...]:
        """What a candidate is compared with."""
        return self.history.first, self.trusted, self.pinned or self.history.newest

    def expected(self, least: float = 1.0) -> Box:
        """Return the box to look around: centred inside the frame, and at `least` this share of the settled size."""
        x, y = (min(max(at, 0), limit) for at, limit in zip(self.filter.box.centre, self.target.size, strict=True))
        box = Box.from_centre(x, y, self.filter.w, self.filter.h)
        return box.scaled(max(1.0, least * Box(0, 0, *self.filter.settled).side / box.side))

    def whole(self, box: Box) -> Box:
        """Return a box as it is reported: not collapsed onto what an occluder leaves visible.

        A target that recedes shrinks both ways. One that is being covered shrinks one way.
        """
        w, h = self.trusted.filter.settled
        least = LEAST_SHARE * min(max(box.w / w, box.h / h), 1)
        return Box.from_centre(*box.centre, max(box.w, least * w), max(box.h, least * h))

    def checkpoint(self, shot: Shot, memory: Any, box: Box) -> Checkpoint:
        looks = portrait(shot.frame, box)
        return Checkpoint(self.target.time, memory, looks, copy(self.filter), self.camera.offset, shot.snapshot)


def _uncut(box: Box, width: int, height: int) -> Box:
    """A selection that touches the frame's edge probably goes on beyond it. Told so, a tracker takes in the rest."""
    x1, y1, x2, y2 = box.corners
    more_x, more_y = BEYOND_EDGE * box.w, BEYOND_EDGE * box.h
    return Box.from_corners(
        x1 - more_x * (x1 < 2), y1 - more_y * (y1 < 2), x2 + more_x * (x2 > width - 2), y2 + more_y * (y2 > height - 2)
    )
