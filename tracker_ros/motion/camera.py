"""How the camera moves, by phase correlation of thumbnails."""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np

from tracker_ros.box import Box
from tracker_ros.encodings import Pixels
from tracker_ros.frame import Frame

THUMBNAIL = (128, 72)
SNAPSHOT_PX = 1280
LEAST_PEAK = 0.12  # the correlation peak is 1 for a pure shift, and stays under this between unrelated pictures
JERK_ERROR = 0.5
_WINDOW = cv2.createHanningWindow(THUMBNAIL, cv2.CV_32F) ** 0.5


class Shot:
    """A frame, and what all targets derive from it."""

    def __init__(self, frame: Frame) -> None:
        self.frame, self.size = frame, (frame.width, frame.height)
        self._shifts: dict[int, tuple[Pixels, complex | None]] = {}

    @cached_property
    def thumbnail(self) -> Pixels:
        grey = cv2.cvtColor(self.frame.sample(Box(0, 0, *self.size), THUMBNAIL), cv2.COLOR_BGR2GRAY)
        return np.asarray((grey - np.float32(cv2.mean(grey)[0])) * _WINDOW)

    @cached_property
    def snapshot(self) -> Frame:
        """A copy that outlives the camera's buffer."""
        return Frame.from_array(self.frame.shrunk(SNAPSHOT_PX))

    def shift_from(self, thumbnail: Pixels) -> complex | None:
        """Return by how many pixels the scene has moved since a thumbnail, or None if it is not the same scene."""
        if id(thumbnail) not in self._shifts:
            (x, y), peak = cv2.phaseCorrelate(thumbnail, self.thumbnail)
            shift = complex(x * self.size[0] / THUMBNAIL[0], y * self.size[1] / THUMBNAIL[1])
            self._shifts[id(thumbnail)] = thumbnail, shift if peak >= LEAST_PEAK else None  # holds on to the id
        return self._shifts[id(thumbnail)][1]


class Move(NamedTuple):
    shift: complex  # px
    error_px: float


class Camera:
    """The camera's path over the frames that one target has seen."""

    def __init__(self, shot: Shot) -> None:
        self.offset = 0j  # px that the scene has moved in all
        self._thumbnail, self._velocity = shot.thumbnail, 0j

    def advance(self, shot: Shot, seconds: float) -> Move:
        shift = shot.shift_from(self._thumbnail) or 0j
        # With parallax or a large moving object the peak hops between layers, so a sudden change is half believed.
        error_px = JERK_ERROR * abs(shift - self._velocity * seconds)
        self._thumbnail, self._velocity = shot.thumbnail, shift / seconds
        self.offset += shift
        return Move(shift, error_px)
