"""How the camera moves, by phase correlation of thumbnails."""

from __future__ import annotations

import math
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np

from tracker_ros.box import Box
from tracker_ros.encodings import Pixels
from tracker_ros.frame import Frame

THUMBNAIL = (128, 72)
SNAPSHOT_PX = 1280
# The correlation peak is 1 for a pure shift. Unrelated pictures seldom pass the first of these, and hardly the second.
LEAST_PEAK, SURE_PEAK = 0.12, 0.25
JERK = 1.0  # sides of the target, in one frame
JERK_ERROR, SMOOTHING_S = 0.5, 0.15
_WINDOW = cv2.createHanningWindow(THUMBNAIL, cv2.CV_32F) ** 0.5


class Change(NamedTuple):
    shift: complex  # px that the scene has moved; 0 if that cannot be told
    same_scene: bool  # for sure; if not, there may have been a cut


class Shot:
    """A frame, and what all targets derive from it."""

    def __init__(self, frame: Frame) -> None:
        self.frame, self.size = frame, (frame.width, frame.height)
        self._changes: dict[int, tuple[Pixels, Change]] = {}

    @cached_property
    def thumbnail(self) -> Pixels:
        grey = cv2.cvtColor(self.frame.sample(Box(0, 0, *self.size), THUMBNAIL), cv2.COLOR_BGR2GRAY)
        return np.asarray((grey - np.float32(cv2.mean(grey)[0])) * _WINDOW)

    @cached_property
    def snapshot(self) -> Frame:
        """A copy that outlives the camera's buffer."""
        return Frame.from_array(self.frame.shrunk(SNAPSHOT_PX))

    def change_from(self, thumbnail: Pixels) -> Change:
        """Compare with an earlier frame's thumbnail, once for all the targets that saw that frame."""
        if id(thumbnail) not in self._changes:
            (x, y), peak = cv2.phaseCorrelate(thumbnail, self.thumbnail)
            shift = complex(x * self.size[0] / THUMBNAIL[0], y * self.size[1] / THUMBNAIL[1])
            change = Change(shift if peak >= LEAST_PEAK else 0j, peak >= SURE_PEAK)
            self._changes[id(thumbnail)] = thumbnail, change  # holding the thumbnail keeps its id unique
        return self._changes[id(thumbnail)][1]


class Move(NamedTuple):
    shift: complex  # px
    error_px: float


class Camera:
    """The camera's path over the frames that one target has seen."""

    def __init__(self, shot: Shot) -> None:
        self.offset = 0j  # px that the scene has moved in all
        self.unbroken_s = math.inf  # since there may last have been a cut
        self.velocity = 0j  # px/s of the scene
        self._thumbnail = shot.thumbnail

    def advance(self, shot: Shot, seconds: float, side_px: float) -> Move:
        shift, same_scene = shot.change_from(self._thumbnail)
        self.unbroken_s = self.unbroken_s + seconds if same_scene else 0.0
        self._thumbnail = shot.thumbnail
        self.offset += shift
        # With parallax the peak hops between layers. So changes that a look around a target of this size can
        # absorb are smoothed, and larger ones are taken whole but half believed.
        jerk = shift - self.velocity * seconds
        jerked = abs(jerk) > JERK * side_px
        self.velocity += jerk / seconds * (1 if jerked else -math.expm1(-seconds / SMOOTHING_S))
        return Move(self.velocity * seconds, JERK_ERROR * abs(jerk))
