"""Where to look for a target that is not where it should be.

A network sees a few hundredths of the frame at a time, so cheap cues decide which parts get their turn first.
"""

from __future__ import annotations

import math
from itertools import cycle

import cv2
import numpy as np

from tracker_ros.box import Box
from tracker_ros.encodings import Pixels
from tracker_ros.frame import Frame
from tracker_ros.motion.likeness import likeness_map

WIDER = 1.2  # than a tracking look: it covers more and scores almost the same
COVERED = 0.7  # of a region's side: a target nearer to its edge is not seen well
NEARNESS = 1.0  # the expected place's lead, on the likeness map's scale
FATIGUE, REVISIT_S = 3.0, 1.0  # what a look takes off a place, and how soon that wears off
SAME_SIZE_S = 1.0  # until then, the target cannot have come much nearer or gone much further
SCALES = (1.0, 1.0, 0.6, 1.0, 1.7)


class Search:
    """One search for one target. A place that was looked at has to wait, so that others get their turn."""

    def __init__(self, context: float) -> None:
        self._context = context * WIDER
        self._fatigue: Pixels = np.zeros((1, 1), np.float32)  # over the frame
        self._unseen_s = 0.0
        self._scales = cycle(SCALES)

    def places(self, frame: Frame, portrait: Pixels, expected: Box, unseen_s: float, count: int) -> list[Box]:
        """Return `count` boxes to look around, other than the expected one."""
        priority = likeness_map(frame, portrait, expected.w, expected.h)
        rows, columns = priority.shape
        axes = [(np.arange(n, dtype=np.float32) + 0.5) * px / n for n, px in ((columns, frame.width), (rows, frame.height))]
        reach = (2 + 2 * unseen_s) * expected.side
        near = [np.exp(-0.5 * ((axis - at) / reach) ** 2) for axis, at in zip(axes, expected.centre, strict=True)]
        priority += NEARNESS * np.outer(near[1], near[0])
        self._fatigue = cv2.resize(self._fatigue, (columns, rows)) * math.exp((self._unseen_s - unseen_s) / REVISIT_S)
        self._unseen_s = unseen_s

        def tire(box: Box) -> None:
            x1, y1, x2, y2 = box.square(COVERED * self._context).corners
            covered = self._fatigue[slice(*axes[1].searchsorted([y1, y2])), slice(*axes[0].searchsorted([x1, x2]))]
            covered[:] = FATIGUE

        tire(expected)
        found = []
        for _ in range(count):
            column, row = cv2.minMaxLoc(priority - self._fatigue)[3]
            place = Box.from_centre(float(axes[0][column]), float(axes[1][row]), expected.w, expected.h)
            tire(place)
            found.append(place.scaled(WIDER * (next(self._scales) if unseen_s > SAME_SIZE_S else 1.0)))
        return found
