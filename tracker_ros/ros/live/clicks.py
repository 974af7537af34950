"""Clicks on any view of the camera become selections."""

from __future__ import annotations

import math
import time
from typing import NamedTuple

from tracker_ros.box import Box
from tracker_ros.errors import InputError
from tracker_ros.frame import Frame
from tracker_ros.ros.live.history import History, Shot
from tracker_ros.ros.live.selections import Selection

CORNER_TIMEOUT_S = 10.0


class Corner(NamedTuple):
    shot: Shot
    frame: Frame
    x: float  # image pixels
    y: float
    deadline: float


def around_point(x: float, y: float, radius: float) -> Box:
    return Box.from_centre(x, y, 2 * radius, 2 * radius)


class Clicks:
    """One thread clicks; any may read `corner`."""

    def __init__(self, history: History) -> None:
        self._history = history
        self._corner: Corner | None = None

    @property
    def corner(self) -> Corner | None:
        """The first of two clicks. While there is one, views hold its frame still."""
        corner = self._corner
        return corner if corner and time.monotonic() < corner.deadline else None

    def cancel(self) -> None:
        self._corner = None

    def click(self, shot: Shot, frame: Frame, right: float, down: float, radius: float | None) -> Selection | None:
        """Take a click at shares of the width and height of the frame on show. With a radius, one click selects."""
        if not (math.isfinite(right) and math.isfinite(down)):
            raise InputError("the click is not finite")
        first, self._corner = self.corner, None
        if radius:
            return Selection(around_point(right * frame.width, down * frame.height, radius), is_point=True, shot=shot)
        if first:
            shot, frame = first.shot, first.frame
        x, y = min(max(right, 0), 1) * frame.width, min(max(down, 0), 1) * frame.height
        if first:
            self._history.pin(shot, time.monotonic() - shot.arrival)  # catching up takes as long again at most
            return Selection(Box.from_corners(first.x, first.y, x, y), shot=shot)
        self._history.pin(shot, CORNER_TIMEOUT_S)
        self._corner = Corner(shot, frame, x, y, time.monotonic() + CORNER_TIMEOUT_S)
        return None
