"""Cutting the regions that a network looks at out of a frame."""

from __future__ import annotations

import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import cv2
import numpy as np

from tracker_ros.box import Box
from tracker_ros.encodings import Pixels
from tracker_ros.frame import Frame

LARGEST_COPY_PX = 8192  # a padded square of this side takes 200 MB
LEAST_PER_THREAD = 4  # crops; waking a thread costs about as much as one


class Cropper:
    """Samples a batch of squares on several threads. Cropping is most of the host's time for many targets."""

    def __init__(self, size: int, fill: Sequence[int], threads: int) -> None:
        self._size, self._fill, self._threads = (size, size), fill, threads
        self._pool = ThreadPoolExecutor(threads, "crops")

    def __call__(self, frame: Frame, windows: Sequence[Box]) -> list[Pixels]:
        def cut(start: int) -> list[Pixels]:
            return [frame.sample(window, self._size, self._fill) for window in windows[start : start + share]]

        share = max(math.ceil(len(windows) / self._threads), LEAST_PER_THREAD)
        others = [self._pool.submit(cut, start) for start in range(share, len(windows), share)]
        return cut(0) + [crop for other in others for crop in other.result()]


def padded_side(w: Any, h: Any, context: float = 2.0) -> Any:
    """Return the side of a square as large as a box with `context - 1` times its mean side added to both sides."""
    margin = (context - 1) * (w + h) / 2
    return ((w + margin) * (h + margin)) ** 0.5


def square_crop(
    frame: Frame, left: int, top: int, side: int, size: int, fill: Sequence[int], *, exact: bool, rim: int = 0
) -> Pixels:
    """The Siamese trackers' crop: whole pixels, padded with one colour, then resized to `size` by OpenCV.

    The frame's last `rim` rows and columns count as outside.
    Copying the square gives the authors' pixels bit for bit, at a cost that grows with its area. So unless `exact`,
    a square over twice the size is sampled: the same places, rounded otherwise, with a hard edge to the padding.
    """
    if not 1 < side <= (LARGEST_COPY_PX if exact else 2 * size):  # OpenCV 4.5 cannot resize a single pixel
        return frame.sample(Box(left, top, side, side), (size, size), fill)
    x1, y1 = max(left, 0), max(top, 0)
    x2, y2 = min(left + side, frame.width - rim), min(top + side, frame.height - rim)
    if x1 >= x2 or y1 >= y2:
        return np.full((size, size, 3), fill, np.uint8)
    square = frame.pixels((x1, y1, x2, y2))
    above, below, before, after = y1 - top, top + side - y2, x1 - left, left + side - x2
    if above or below or before or after:
        square = cv2.copyMakeBorder(square, above, below, before, after, cv2.BORDER_CONSTANT, value=fill)
    return cv2.resize(square, (size, size))


def mean_colour(frame: Frame) -> tuple[float, ...]:
    """Return the whole frame's mean, BGR."""
    # cv2.mean multiplies by a reciprocal, which can land just under a whole number that is then truncated.
    return tuple(total / (frame.width * frame.height) for total in cv2.sumElems(frame.pixels())[:3])
