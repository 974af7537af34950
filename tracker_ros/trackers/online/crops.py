"""The authors' crop, and the augmented views of the first frame. Pairs are x y.

Their positions count pixels' middles, so they lie half a pixel before those of a `Box`.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from tracker_ros.box import Box
from tracker_ros.encodings import Pixels
from tracker_ros.frame import Frame

CROP_PX, CELL_PX = 288, 16
CONTEXT = 5.0
Pair = NDArray[np.float64]


def position(box: Box) -> Pair:
    return np.array([box.x + (box.w - 1) / 2, box.y + (box.h - 1) / 2])


def box_at(place: Pair, w: float, h: float) -> Box:
    return Box.from_centre(place[0] + 0.5, place[1] + 0.5, w, h)


class Window(NamedTuple):
    """Where a crop is taken to lie in the image."""

    centre: Pair
    scale: float  # image pixels per crop pixel

    @classmethod
    def around(cls, box: Box) -> Window:
        return cls(np.round(position(box)), CONTEXT * box.side / CROP_PX)

    def to_crop(self, box: Box) -> Box:
        x, y = (position(box) - self.centre) / self.scale + CROP_PX / 2
        return Box.from_centre(x, y, box.w / self.scale, box.h / self.scale)

    def to_image(self, box: Box) -> Box:
        """Half a crop pixel off the inverse of `to_crop`, as it was for the published results."""
        place = (np.array(box.centre) - (CROP_PX - 1) / 2) * self.scale + self.centre
        return box_at(place, box.w * self.scale, box.h * self.scale)


def crop(frame: Frame, centre: Pair, side: float, size: int) -> tuple[Pixels, Window]:
    """Return a square as (size, size, 3) float32, edges repeated, and the window of whole pixels that it became.

    Only every `stride`-th pixel is read, so at most 2.1 `size` along each axis, whatever the image's resolution.
    """
    stride = max(1, int(side / size - 0.1))
    count = max(2, round(side / stride))
    firsts, starts, counts, margins = [], [], [], []
    for middle, extent in zip(centre, (frame.width, frame.height), strict=True):
        index, phase = divmod(int(middle), stride)
        phase = min(phase, extent - 1)
        first, last_kept = index - (count - 1) // 2, (extent - 1 - phase) // stride
        low, high = (min(max(at, 0), last_kept) for at in (first, first + count - 1))
        before = min(max(low - first, 0), count - 1)
        firsts.append(first)
        starts.append(phase + low * stride)
        counts.append(high - low + 1)
        margins.append((before, count - before - counts[-1]))
    (x, y), (columns, rows) = starts, counts
    if stride == 1:
        pixels = frame.pixels((x, y, x + columns, y + rows))
    else:  # each sample falls on the middle of a pixel
        early = (stride - 1) / 2
        pixels = frame.sample(Box(x - early, y - early, columns * stride, rows * stride), (columns, rows))
    if (columns, rows) != (count, count):
        pixels = cv2.copyMakeBorder(pixels, *margins[1], *margins[0], cv2.BORDER_REPLICATE)
    window = Window(stride * (np.array(firsts) + count / 2) - 0.5, stride * count / size)
    return cv2.resize(pixels.astype(np.float32), (size, size)), window


class View(NamedTuple):
    """One way to see the first frame."""

    shift: tuple[int, int] | None = None  # how far the content moves, in crop pixels; None for at random
    mirrored: bool = False
    blur: tuple[float, float] | None = None  # standard deviations
    degrees: float = 0.0  # anticlockwise

    def of(self, wide: Pixels, shift: Pair) -> Pixels:
        """Cut this view from a crop of twice the side."""
        if self.mirrored:
            wide = cv2.flip(wide, 1)
        if self.blur:
            across, down = self.blur
            size = 2 * math.ceil(2 * across) + 1, 2 * math.ceil(2 * down) + 1
            wide = cv2.GaussianBlur(wide, size, sigmaX=across, sigmaY=down)
        matrix = cv2.getRotationMatrix2D((CROP_PX - 0.5, CROP_PX - 0.5), self.degrees, 1)
        matrix = matrix + np.outer(shift - CROP_PX / 2, (0, 0, 1))
        return cv2.warpAffine(wide, matrix, (CROP_PX, CROP_PX), borderMode=cv2.BORDER_REPLICATE)


PLAIN_VIEWS = (*(View(shift) for shift in ((0, 0), (86, 86), (86, -86), (-86, 86), (-86, -86))), View(mirrored=True))
