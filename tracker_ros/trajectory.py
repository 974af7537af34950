"""Where a target has been."""

from bisect import bisect_right
from collections import deque
from operator import attrgetter
from typing import NamedTuple

from tracker_ros.box import Box

# SwinTrack's motion token reads 8 s of history, which this holds at 120 Hz.
LENGTH = 1024


class Waypoint(NamedTuple):
    time: float  # s
    box: Box  # in the pixels of that frame
    raw_score: float
    seen: bool  # measured, not predicted


class Trajectory(deque[Waypoint]):
    """A target's newest waypoints, one per processed frame, oldest first."""

    def __init__(self) -> None:
        super().__init__(maxlen=LENGTH)

    def at(self, time: float) -> Waypoint:
        """Return the last waypoint at or before `time`, or else the oldest one."""
        return self[max(bisect_right(self, time, key=attrgetter("time")) - 1, 0)]
