"""Where to look for a target that is not where it should be.

A network sees a few hundredths of the frame at a time, so cheap cues decide which parts get their turn first.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import cv2
import numpy as np

from tracker_ros.box import Box
from tracker_ros.encodings import Pixels
from tracker_ros.frame import Frame
from tracker_ros.motion.likeness import likeness_map

WIDER = 1.2  # than a tracking look: it covers more and scores almost the same
COVERED = 0.7  # of a region's side: a target nearer to its edge is not seen well
NEARNESS = 1.0  # the expected place's lead, on the likeness map's scale
# A look takes a place's whole priority off it, and this much more. So it waits, unless something turns up there.
FATIGUE, REVISIT_S = 0.3, 2.0
SAME_SIZE_S = 1.0  # until then, the target cannot have come much nearer or gone much further
SCALES = (1.0, 1.0, 0.6, 1.0, 1.7)


class Search:
    """One search for one target. A place that was looked at has to wait, so that others get their turn."""

    def __init__(self, context: float) -> None:
        self._context = context * WIDER
        self._fatigue: Pixels = np.zeros((1, 1), np.float32)  # over the frame
        self._unseen_s, self._offset = 0.0, 0j
        self._turn = 0

    def places(
        self, frame: Frame, portraits: Sequence[Pixels], expected: Box, offset: complex, unseen_s: float, count: int
    ) -> list[tuple[int, Box]]:
        """Return `count` boxes to look around, other than the expected one, each with its number in this search.

        offset: the camera's, which keeps the places that were looked at fixed to the scene.
        """
        priority = likeness_map(frame, portraits, expected.w, expected.h)
        rows, columns = priority.shape
        axes = [
            (np.arange(n, dtype=np.float32) + 0.5) * px / n for n, px in ((columns, frame.width), (rows, frame.height))
        ]
        reach = (2 + 2 * unseen_s) * expected.side
        near = [np.exp(-0.5 * ((axis - at) / reach) ** 2) for axis, at in zip(axes, expected.centre, strict=True)]
        priority += NEARNESS * np.outer(near[1], near[0])
        moved = (offset - self._offset) * columns / frame.width
        shift = np.array([[1, 0, moved.real], [0, 1, moved.imag]])
        worn = cv2.warpAffine(cv2.resize(self._fatigue, (columns, rows)), shift, (columns, rows))
        self._fatigue = worn * math.exp(-abs(unseen_s - self._unseen_s) / REVISIT_S)
        self._unseen_s, self._offset = unseen_s, offset

        def tire(box: Box) -> None:
            x1, y1, x2, y2 = box.square(COVERED * self._context).corners
            covered = slice(*axes[1].searchsorted([y1, y2])), slice(*axes[0].searchsorted([x1, x2]))
            self._fatigue[covered] = priority[covered].max(initial=0) + FATIGUE

        tire(expected)
        found = []
        for _ in range(count):
            column, row = cv2.minMaxLoc(priority - self._fatigue)[3]
            place = Box.from_centre(float(axes[0][column]), float(axes[1][row]), expected.w, expected.h)
            tire(place)
            self._turn += 1
            scale = SCALES[self._turn % len(SCALES)] if unseen_s > SAME_SIZE_S else 1.0
            found.append((self._turn, place.scaled(WIDER * scale)))
        return found
