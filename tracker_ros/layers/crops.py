"""The crop of the Siamese trackers' authors: whole pixels, padded with one colour, then resized by OpenCV."""

from __future__ import annotations

from collections.abc import Sequence

import cv2
import numpy as np

from tracker_ros.box import Box
from tracker_ros.encodings import Pixels
from tracker_ros.frame import Frame

LARGEST_COPY_PX = 8192  # a padded square of this side takes 200 MB


def square_crop(
    frame: Frame, left: int, top: int, side: int, size: int, fill: Sequence[int], *, exact: bool, rim: int = 0
) -> Pixels:
    """Resize a square of the frame to `size`. The frame's last `rim` rows and columns count as outside.

    Copying the square gives the authors' pixels bit for bit, at a cost that grows with its area. So unless `exact`,
    a square over twice the size is sampled: the same places, rounded otherwise, with a hard edge to the padding.
    """
    if side > (LARGEST_COPY_PX if exact else 2 * size):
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
