"""The one box type."""

from __future__ import annotations

import math
import re
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tracker_ros.errors import InputError

SMALLEST_SIDE_PX = 2.0


class Box(NamedTuple):
    """An upright box in pixels: top left corner and size. Pixel i covers [i, i + 1); y points down."""

    x: float
    y: float
    w: float
    h: float

    @classmethod
    def from_centre(cls, x: float, y: float, w: float, h: float) -> Box:
        return cls(float(x - w / 2), float(y - h / 2), float(w), float(h))

    @classmethod
    def from_corners(cls, x1: float, y1: float, x2: float, y2: float) -> Box:
        """Make a box from two opposite corners, in any order."""
        return cls(float(min(x1, x2)), float(min(y1, y2)), float(abs(x2 - x1)), float(abs(y2 - y1)))

    @classmethod
    def parse(cls, text: str) -> Box:
        """Read X,Y,W,H as people type it: with commas, semicolons or spaces, and perhaps in brackets."""
        try:
            x, y, w, h = map(float, re.split(r"\s*[,;]\s*|\s+", text.strip("()[] ")))
        except ValueError:
            raise InputError(f"{text!r} is not four numbers X,Y,W,H, such as 120,80,40,30") from None
        return cls(x, y, w, h)

    @property
    def centre(self) -> tuple[float, float]:
        return self.x + self.w / 2, self.y + self.h / 2

    @property
    def corners(self) -> tuple[float, float, float, float]:
        return self.x, self.y, self.x + self.w, self.y + self.h

    @property
    def side(self) -> float:
        """The side of a square of the same area."""
        return math.sqrt(self.w * self.h)

    def square(self, context: float) -> Box:
        """Return the square around this box that is `context` times its `side` wide."""
        return Box.from_centre(*self.centre, context * self.side, context * self.side)

    def scaled(self, factor: float) -> Box:
        """Return this box grown about its centre."""
        return Box.from_centre(*self.centre, factor * self.w, factor * self.h)

    def moved(self, x: float, y: float) -> Box:
        return Box(self.x + x, self.y + y, self.w, self.h)

    def stretched(self, x: float, y: float) -> Box:
        """Return this box in an image that was resized by these factors."""
        return Box(self.x * x, self.y * y, self.w * x, self.h * y)

    def clipped(self, width: float, height: float) -> Box | None:
        """Return the part inside an image, or None if there is none."""
        x1, y1, x2, y2 = self.corners
        x1, y1, x2, y2 = max(x1, 0.0), max(y1, 0.0), min(x2, width), min(y2, height)
        return Box.from_corners(x1, y1, x2, y2) if x1 < x2 and y1 < y2 else None

    def selection(self, width: int, height: int) -> Box:
        """Return the part inside an image as a target to follow. Raise InputError if it cannot be one."""
        name = f"the box {self.x:g},{self.y:g},{self.w:g},{self.h:g} (x,y,w,h)"
        if not all(map(math.isfinite, self)):
            raise InputError(f"{name} is not finite")
        if self.w <= 0 or self.h <= 0:
            raise InputError(f"{name} is empty: its width and height must be positive")
        inside = self.clipped(width, height)
        if inside is None:
            raise InputError(f"{name} lies outside the {width}x{height} image")
        if min(inside.w, inside.h) < SMALLEST_SIDE_PX:
            raise InputError(f"{name} is under {SMALLEST_SIDE_PX:g} pixels wide or high in the {width}x{height} image")
        return inside


def iou(first: ArrayLike, second: ArrayLike) -> NDArray[np.float64]:
    """Intersection over union of (..., 4) x y w h boxes, which broadcast. NaN where a box is NaN."""
    a, b = np.asarray(first, np.float64), np.asarray(second, np.float64)
    extent = np.minimum(a[..., :2] + a[..., 2:], b[..., :2] + b[..., 2:]) - np.maximum(a[..., :2], b[..., :2])
    extent = np.maximum(extent, 0)
    common = extent[..., 0] * extent[..., 1]
    return np.asarray(common / np.maximum(a[..., 2] * a[..., 3] + b[..., 2] * b[..., 3] - common, 1e-12))
