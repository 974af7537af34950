"""Camera encodings: how each lies in memory, and how a part of it becomes BGR."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, ClassVar

import cv2
import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[Any]
Bounds = tuple[int, int, int, int]  # left, top, right, bottom; the last two exclusive


def _thin(blocks: Pixels, bounds: Bounds, stride: int, block_rows: int) -> Pixels:
    """Keep every `stride`-th 2x2 block. In `blocks` one element is two pixels wide, and `block_rows` make a block."""
    left, top, right, bottom = (edge // 2 for edge in bounds)
    grouped = blocks.reshape(-1, block_rows, blocks.shape[1])
    kept = np.ascontiguousarray(grouped[top:bottom:stride, :, left:right:stride])
    return kept.reshape(-1, kept.shape[2]).view(np.uint8)


@dataclass(frozen=True)
class Packed:
    """Whole 8-bit pixels, which OpenCV can resample before they are converted."""

    pixel_bytes: int
    conversion: int | None
    block: ClassVar[int] = 1

    def to_bgr(self, pixels: Pixels) -> Pixels:
        return pixels if self.conversion is None else cv2.cvtColor(pixels, self.conversion)

    def read(self, rows: Pixels, bounds: Bounds, stride: int) -> Pixels:
        left, top, right, bottom = bounds
        return self.to_bgr(rows.reshape(len(rows), -1, self.pixel_bytes)[top:bottom:stride, left:right:stride])


@dataclass(frozen=True)
class Thermal:
    """16-bit grey. A thermal scene fills a sliver of that range, so `levels` are stretched to black and white."""

    dtype: str = "<u2"
    levels: tuple[float, float] = (0.0, 65535.0)
    pixel_bytes: ClassVar[int] = 2
    block: ClassVar[int] = 1

    def fitted(self, rows: Pixels, big_endian: bool) -> Thermal:
        """Take the levels from a sparse grid over the whole frame, so that every crop of it agrees."""
        dtype = ">u2" if big_endian else "<u2"
        counts = rows.view(dtype)
        stride = max(1, max(counts.shape) // 64)
        grid = np.sort(counts[::stride, ::stride].astype(np.uint16), axis=None)
        outliers = len(grid) // 500  # dead and stuck pixels
        low, high = float(grid[outliers]), float(grid[-1 - outliers])
        # The margin leaves shades for a target that is warmer than the scene and too small for the grid.
        margin = 0.1 * (high - low) + 8
        return Thermal(dtype, (low - margin, high + margin))

    def read(self, rows: Pixels, bounds: Bounds, stride: int) -> Pixels:
        left, top, right, bottom = bounds
        low, high = self.levels
        counts = rows.view(self.dtype)[top:bottom:stride, left:right:stride].astype(np.uint16)
        gain = 255 / (high - low)
        grey = cv2.addWeighted(counts, gain, counts, 0, -low * gain, dtype=cv2.CV_8U)  # saturates at both ends
        return cv2.cvtColor(grey, cv2.COLOR_GRAY2BGR)


@dataclass(frozen=True)
class Yuv422:
    """Two pixels in four bytes."""

    conversion: int
    pixel_bytes: ClassVar[int] = 2
    block: ClassVar[int] = 2

    def read(self, rows: Pixels, bounds: Bounds, stride: int) -> Pixels:
        kept = _thin(rows.view(np.uint32), bounds, stride, 2)
        return cv2.cvtColor(kept.reshape(len(kept), -1, 2), self.conversion)


@dataclass(frozen=True)
class Yuv420:
    """A plane of luma, then half as many rows of interleaved chroma."""

    conversion: int
    pixel_bytes: ClassVar[int] = 1
    block: ClassVar[int] = 2

    def read(self, rows: Pixels, bounds: Bounds, stride: int) -> Pixels:
        pairs, height = rows.view(np.uint16), len(rows) * 2 // 3
        luma, chroma = _thin(pairs[:height], bounds, stride, 2), _thin(pairs[height:], bounds, stride, 1)
        return cv2.cvtColorTwoPlane(luma, chroma.reshape(len(chroma), -1, 2), self.conversion)


@dataclass(frozen=True)
class Bayer:
    """One colour per pixel, in a pattern that repeats every two."""

    conversion: int
    pixel_bytes: ClassVar[int] = 1
    block: ClassVar[int] = 2

    def read(self, rows: Pixels, bounds: Bounds, stride: int) -> Pixels:
        return cv2.cvtColor(_thin(rows.view(np.uint16), bounds, stride, 2), self.conversion)


Encoding = Packed | Thermal | Yuv422 | Yuv420 | Bayer

# The names of sensor_msgs/image_encodings.hpp. OpenCV names a Bayer pattern by its second row, ROS by its first.
ENCODINGS: dict[str, Encoding] = {
    "bgr8": Packed(3, None),
    "rgb8": Packed(3, cv2.COLOR_RGB2BGR),
    "bgra8": Packed(4, cv2.COLOR_BGRA2BGR),
    "rgba8": Packed(4, cv2.COLOR_RGBA2BGR),
    "mono8": Packed(1, cv2.COLOR_GRAY2BGR),
    "mono16": Thermal(),
    "yuyv": Yuv422(cv2.COLOR_YUV2BGR_YUYV),
    "yuv422_yuy2": Yuv422(cv2.COLOR_YUV2BGR_YUYV),
    "uyvy": Yuv422(cv2.COLOR_YUV2BGR_UYVY),
    "yuv422": Yuv422(cv2.COLOR_YUV2BGR_UYVY),
    "nv12": Yuv420(cv2.COLOR_YUV2BGR_NV12),
    "nv21": Yuv420(cv2.COLOR_YUV2BGR_NV21),
    "bayer_rggb8": Bayer(cv2.COLOR_BayerBG2BGR),
    "bayer_bggr8": Bayer(cv2.COLOR_BayerRG2BGR),
    "bayer_gbrg8": Bayer(cv2.COLOR_BayerGR2BGR),
    "bayer_grbg8": Bayer(cv2.COLOR_BayerGB2BGR),
}
