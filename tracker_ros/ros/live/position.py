"""A target's place in the optical frame, from a depth image or its known height."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tracker_ros.box import Box
from tracker_ros.errors import InputError
from tracker_ros.ros.live.lens import Lens, same_shape

# Standard deviations that are assumed, not measured.
BOX_ERROR = 0.1  # of a box's centre and size, as a share of its size; one pixel is added
HEIGHT_ERROR = 0.1  # of the stated height
DEPTH_ERROR = 0.02  # of the sensor's range; the spread of depths in the box is added
LEAST_VALID = 0.25  # share of the middle of the box that must have a depth
_GRID = (np.arange(12) + 0.5) / 12 / 2 + 0.25  # over the middle half of a side, where there is least background
_DEPTH_ENCODINGS = {"16UC1": ("u2", 0.001), "mono16": ("u2", 0.001), "32FC1": ("f4", 1.0)}  # REP 118


class Range(NamedTuple):
    z_m: float
    sigma_m: float


class Position(NamedTuple):
    xyz_m: NDArray[np.float64]
    covariance: NDArray[np.float64]  # (3, 3) m²


class DepthImage:
    """A view of the fields of a sensor_msgs/Image. Raises InputError if they hold no depths."""

    def __init__(self, data: Any, width: int, height: int, step: int, encoding: str, big_endian: bool = False) -> None:
        if encoding not in _DEPTH_ENCODINGS:
            raise InputError(f"depth must be 16UC1 (millimetres) or 32FC1 (metres), not {encoding!r}")
        kind, self._unit_m = _DEPTH_ENCODINGS[encoding]
        dtype = np.dtype((">" if big_endian else "<") + kind)
        if not width or not height or step < width * dtype.itemsize or len(data) < height * step:
            raise InputError(f"the {width}x{height} depth image is empty or truncated")
        self._values: NDArray[Any] = np.ndarray((height, width), dtype, data, strides=(step, dtype.itemsize))

    def range_of(self, box: Box, width: int, height: int) -> Range | None:
        """Return the depth of a box that lies inside a `width` x `height` image."""
        rows, columns = self._values.shape
        if not same_shape((columns, rows), (width, height)):
            raise InputError(f"the {columns}x{rows} depth image is not aligned with the {width}x{height} image")
        ys, xs = (box.y + _GRID * box.h) * (rows / height), (box.x + _GRID * box.w) * (columns / width)
        samples = self._values[ys.astype(int)[:, None], xs.astype(int)]
        valid = np.sort(samples[np.isfinite(samples) & (samples > 0)])
        if len(valid) < LEAST_VALID * samples.size:
            return None
        low, middle, high = (float(valid[len(valid) * quarter // 4]) * self._unit_m for quarter in (1, 2, 3))
        return Range(middle, math.hypot(DEPTH_ERROR * middle, (high - low) / 1.349))  # a normal's interquartile range


def range_from_height(lens: Lens, box: Box, image_height: int, height_m: float) -> Range | None:
    """Take the target to stand parallel to the image. One that an edge cuts off has no known height."""
    if box.y < 1 or box.y + box.h > image_height - 1:
        return None
    x = box.centre[0]
    (_, top), (_, bottom) = lens.rays([(x, box.y), (x, box.y + box.h)]).tolist()
    if not bottom > top:
        return None
    z = height_m / (bottom - top)
    return Range(z, z * math.hypot(HEIGHT_ERROR, BOX_ERROR + 1 / box.h))


def locate(lens: Lens, box: Box, found: Range) -> Position | None:
    ray = np.append(lens.rays([box.centre])[0], 1.0)
    across = found.z_m * np.array([(BOX_ERROR * box.w + 1) / lens.fx, (BOX_ERROR * box.h + 1) / lens.fy, 0])
    along = ray * found.sigma_m
    covariance = np.outer(along, along) + np.diag(across**2)
    return Position(ray * found.z_m, covariance) if np.isfinite(covariance).all() else None
