"""From pixels to rays in the optical frame: x right, y down, z forward."""

from __future__ import annotations

import math
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from tracker_ros.errors import InputError

# OpenCV's default of five iterations is pixels off in the corners of a wide lens.
_CRITERIA = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 100, 1e-3)
_undistort = getattr(cv2, "undistortPointsIter", cv2.undistortPoints)  # OpenCV 5 joined the two
_COEFFICIENTS = {"plumb_bob": (4, 5), "rational_polynomial": (8, 12, 14), "equidistant": (4,), "fisheye": (4,)}


@dataclass(frozen=True)
class Intrinsics:
    """What we use of a sensor_msgs/CameraInfo."""

    size: tuple[int, int]  # of the whole sensor, as calibrated
    k: tuple[float, ...]  # 3x3, for the raw image
    p: tuple[float, ...] = (0.0,) * 12  # 3x4, for the rectified image
    model: str = ""
    d: tuple[float, ...] = ()
    binning: tuple[int, int] = (0, 0)
    roi: tuple[int, int, int, int] = (0, 0, 0, 0)  # x, y, w, h in pixels of the whole sensor


def same_shape(first: tuple[float, float], second: tuple[float, float]) -> bool:
    """Whether two sizes can be the same view at two resolutions."""
    return math.isclose(first[0] * second[1], first[1] * second[0], rel_tol=0.01)


class Lens:
    """A camera model for images of one size. Pixel i covers [i, i + 1), as in `Box`."""

    def __init__(self, fx: float, fy: float, cx: float, cy: float, d: ArrayLike = (), fisheye: bool = False) -> None:
        self.fx, self.fy, self._cx, self._cy = fx, fy, cx, cy
        self._matrix = np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]], float)
        self._d, self._fisheye = np.array(d, float), fisheye

    @classmethod
    def from_fov(cls, horizontal_deg: float, width: int, height: int) -> Lens:
        focal = width / 2 / max(math.tan(math.radians(horizontal_deg) / 2), 1e-9)
        return cls(focal, focal, width / 2, height / 2)

    @classmethod
    def from_intrinsics(cls, info: Intrinsics, width: int, height: int, rectified: bool = False) -> Lens:
        """Raise InputError if the calibration makes no sense, or is not of this image."""
        k, p = info.k, info.p
        fx, fy, cx, cy = (p[0], p[5], p[2], p[6]) if rectified and p[0] else (k[0], k[4], k[2], k[5])
        fisheye = info.model in ("equidistant", "fisheye") and not rectified
        d = info.d if fisheye or (any(info.d) and not rectified) else ()
        if not all(map(math.isfinite, (fx, fy, cx, cy, *d))) or min(fx, fy) <= 0:
            raise InputError("camera_info has a focal length that is not positive, or a number that is not finite")
        if (d or fisheye) and len(d) not in _COEFFICIENTS.get(info.model, ()):
            raise InputError(
                f"camera_info has the distortion model {info.model!r} with {len(d)} coefficients; known are"
                " plumb_bob (5), rational_polynomial (8) and equidistant (4)"
            )
        left, top, roi_width, roi_height = info.roi if all(info.roi[2:]) else (0, 0, *info.size)
        scale_x, scale_y = (float(max(factor, 1)) for factor in info.binning)
        expected = int(roi_width // scale_x), int(roi_height // scale_y)
        if all(expected) and max(abs(expected[0] - width), abs(expected[1] - height)) > 1:
            if not same_shape(expected, (width, height)):
                raise InputError(f"camera_info is for {expected[0]}x{expected[1]} images, not {width}x{height}")
            scale_x, scale_y = roi_width / width, roi_height / height
        # A calibration puts the middle of pixel i at i.
        return cls(fx / scale_x, fy / scale_y, (cx + 0.5 - left) / scale_x, (cy + 0.5 - top) / scale_y, d, fisheye)

    def rays(self, pixels: ArrayLike) -> NDArray[np.float64]:
        """Return x/z and y/z for (N, 2) pixels; NaN where the model has no answer."""
        points = np.array(pixels, float).reshape(-1, 1, 2)
        if not self._d.size:
            return (points[:, 0] - (self._cx, self._cy)) / (self.fx, self.fy)
        if self._fisheye:
            rays = cv2.fisheye.undistortPoints(points, self._matrix, self._d)
            back = cv2.fisheye.distortPoints(rays, self._matrix, self._d)
        else:
            rays = _undistort(points, self._matrix, self._d, R=None, P=None, criteria=_CRITERIA)
            still = np.zeros(3)
            back = cv2.projectPoints(cv2.convertPointsToHomogeneous(rays), still, still, self._matrix, self._d)[0]
        # OpenCV does not say when it has failed, as it does past a fisheye's 90 degrees.
        found = np.abs(back - points).reshape(-1, 2).max(1, keepdims=True) < 0.5
        return np.where(found, rays.reshape(-1, 2), np.nan)

    def bearing(self, x: float, y: float) -> tuple[float, float, float] | None:
        """Return the unit ray through a pixel."""
        ((right, down),) = self.rays([(x, y)]).tolist()
        length = math.hypot(right, down, 1)
        return (right / length, down / length, 1 / length) if math.isfinite(length) else None
