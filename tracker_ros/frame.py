"""A frame that stays in its camera's encoding and converts only what is asked of it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np

from tracker_ros.box import Box
from tracker_ros.encodings import ENCODINGS, Bounds, Encoding, Packed, Pixels, Thermal, Yuv420
from tracker_ros.errors import InputError

SMALLEST_SIDE_PX, LARGEST_SIDE_PX = 8, 16384
# OpenCV's flags that decode a JPEG at a fraction of its size. As when it is whole, EXIF does not turn it.
REDUCTIONS = {
    1: cv2.IMREAD_UNCHANGED,
    2: cv2.IMREAD_REDUCED_COLOR_2 | cv2.IMREAD_IGNORE_ORIENTATION,
    4: cv2.IMREAD_REDUCED_COLOR_4 | cv2.IMREAD_IGNORE_ORIENTATION,
}
_JPEG_START, _JPEG_SCAN, _JPEG_END = b"\xff\xd8", b"\xff\xda", b"\xff\xd9"
_ARRAY_ENCODINGS = {("u1", 1): "mono8", ("u1", 3): "bgr8", ("u1", 4): "bgra8", ("u2", 1): "mono16"}


def check_size(width: int, height: int, max_megapixels: float = math.inf) -> None:
    """Raise InputError if no frame may have this size."""
    if width * height > max_megapixels * 1e6:
        raise InputError(f"the image is {width}x{height}, which is over max_megapixels ({max_megapixels:g})")
    if not SMALLEST_SIDE_PX <= min(width, height) <= max(width, height) <= LARGEST_SIDE_PX:
        raise InputError(
            f"the image is {width}x{height}; each side must be {SMALLEST_SIDE_PX} to {LARGEST_SIDE_PX} pixels"
        )


def damaged(data: Any) -> InputError:
    return InputError(f"the compressed image ({len(data)} bytes) is truncated, or is not JPEG or PNG")


class Frame:
    """A view of a camera's buffer, which is never copied or written. All that it hands out is BGR uint8."""

    def __init__(self, rows: Pixels, width: int, height: int, encoding: Encoding) -> None:
        """rows: (rows, bytes) uint8, without padding. Use `from_buffer` or `from_array`."""
        self._rows, self._encoding = rows, encoding
        self.width, self.height = width, height

    @classmethod
    def from_buffer(
        cls, data: Any, width: int, height: int, step: int, encoding: str, big_endian: bool = False
    ) -> Frame:
        """View the fields of a sensor_msgs/Image. Raise InputError if they do not describe an image."""
        layout = ENCODINGS.get(encoding.lower())
        if layout is None:
            raise InputError(f"the encoding {encoding!r} is not one of {', '.join(ENCODINGS)}")
        check_size(width, height)
        if isinstance(layout, Yuv420) and (width % 2 or height % 2):
            raise InputError(f"an {encoding} image needs even sides, not {width}x{height}")
        buffer = np.frombuffer(data, np.uint8)
        count = height * 3 // 2 if isinstance(layout, Yuv420) else height
        if step < width * layout.pixel_bytes:
            raise InputError(f"a row of {width} {encoding} pixels does not fit in a step of {step} bytes")
        if len(buffer) < count * step:
            raise InputError(
                f"the {width}x{height} {encoding} image is truncated: it has {len(buffer)} of {count * step} bytes"
            )
        rows = buffer[: count * step].reshape(count, step)
        # A last odd row or column is no whole block, and is left out.
        width, spare = width - width % layout.block, height % layout.block
        rows = rows[: count - spare, : width * layout.pixel_bytes]
        return cls(
            rows, width, height - spare, layout.fitted(rows, big_endian) if isinstance(layout, Thermal) else layout
        )

    @classmethod
    def from_array(cls, image: Any) -> Frame:
        """View an image as OpenCV gives it: BGR, BGRA or grey uint8, or grey uint16. A Frame passes through."""
        if isinstance(image, Frame):
            return image
        if not isinstance(image, np.ndarray) or image.ndim not in (2, 3):
            got = f"an array of shape {image.shape}" if isinstance(image, np.ndarray) else type(image).__name__
            raise InputError(f"an image must be an array of (height, width) or (height, width, channels), not {got}")
        height, width, channels = np.atleast_3d(image).shape
        encoding = _ARRAY_ENCODINGS.get((image.dtype.str[1:], channels))
        if encoding is None:
            raise InputError(
                f"an image must be BGR, BGRA or grey uint8, or grey uint16, not {channels} channels of {image.dtype}"
            )
        check_size(width, height)
        step = width * channels * image.itemsize
        return cls.from_buffer(np.ascontiguousarray(image), width, height, step, encoding, image.dtype.str[0] == ">")

    @classmethod
    def decode(cls, data: Any, reduction: int = 1) -> Frame:
        """Decode a JPEG or PNG file's bytes, at 1 / `reduction` of its size. Raise InputError if they are damaged."""
        buffer = np.frombuffer(data, np.uint8)
        try:
            image = cv2.imdecode(buffer, REDUCTIONS[reduction])
        except cv2.error:
            image = None
        if image is None or _is_cut_jpeg(buffer):
            raise damaged(buffer)
        if image.dtype == np.uint16 and image.ndim == 3:
            image = (image // 256).astype(np.uint8)
        return cls.from_array(image)

    def pixels(self, bounds: Bounds | None = None) -> Pixels:
        """Return the exact pixels of a non-empty part of the image, or all. They may be a view: do not draw on it."""
        left, top, right, bottom = bounds or (0, 0, self.width, self.height)
        # Two columns at least: OpenCV 4.5.4 refuses a colour image of one pixel.
        x, y, *_ = wider = self._whole_blocks(
            (min(left, self.width - 2), top, max(right, min(left + 2, self.width)), bottom)
        )
        return self._encoding.read(self._rows, wider, 1)[top - y : bottom - y, left - x : right - x]

    def sample(self, window: Box, size: tuple[int, int], fill: Sequence[float] | None = None) -> Pixels:
        """Resample a window bilinearly to `size` (width, height), at a cost that does not grow with the window.

        The window may leave the image. What lies outside gets the BGR colour `fill`, or else the nearest edge's.
        """
        scale_x, scale_y = window.w / size[0], window.h / size[1]
        x, y = window.x + scale_x / 2, window.y + scale_y / 2  # the middle of the first output pixel
        encoding = self._encoding
        if isinstance(encoding, Packed):
            source = self._rows.reshape(self.height, self.width, -1)
            left, top, right, bottom = bounds = self._covering(window, 0)
            if bounds == window.corners and right - left > 1:  # for whole pixels inside it OpenCV has a quicker way
                return encoding.to_bgr(cv2.resize(source[top:bottom, left:right], size))
            crop = encoding.to_bgr(_warp(source, x, y, scale_x, scale_y, size))
        else:
            stride = max(1, round(min(scale_x, scale_y) / encoding.block))
            left, top, *_ = bounds = self._whole_blocks(self._covering(window, stride))
            # Thinned, each block stands for `stride` of them, in the middle of which it lies.
            shift = encoding.block * (stride - 1) / 2
            x, y = (x - left + shift) / stride, (y - top + shift) / stride
            crop = _warp(encoding.read(self._rows, bounds, stride), x, y, scale_x / stride, scale_y / stride, size)
        if fill is not None:
            columns = -window.x / scale_x, (self.width - window.x) / scale_x
            _fill_outside(crop, columns, (-window.y / scale_y, (self.height - window.y) / scale_y), fill)
        return crop

    def overview(self, size: tuple[int, int]) -> Pixels:
        """Return a copy of the whole frame at `size` (width, height)."""
        return self.sample(Box(0, 0, self.width, self.height), size)

    def shrunk(self, longest_side: int) -> Pixels:
        """Return a copy of the whole frame that is at most `longest_side` pixels wide and high."""
        scale = min(1.0, longest_side / max(self.width, self.height))
        size = max(SMALLEST_SIDE_PX, round(self.width * scale)), max(SMALLEST_SIDE_PX, round(self.height * scale))
        return self.overview(size)

    def _covering(self, window: Box, margin: int) -> Bounds:
        """Return non-empty bounds in the image that hold all that sampling the window reads."""
        x1, y1, x2, y2 = window.corners
        left, top = (
            min(max(math.floor(x1) - margin, 0), self.width - 1),
            min(max(math.floor(y1) - margin, 0), self.height - 1),
        )
        right, bottom = math.ceil(x2) + margin, math.ceil(y2) + margin
        return left, top, min(max(right, left + 1), self.width), min(max(bottom, top + 1), self.height)

    def _whole_blocks(self, bounds: Bounds) -> Bounds:
        """Widen bounds to whole blocks, and by one more, because demosaicing reads neighbours."""
        if self._encoding.block == 1:
            return bounds
        left, top, right, bottom = bounds
        return (
            max(left - left % 2 - 2, 0),
            max(top - top % 2 - 2, 0),
            min(right + right % 2 + 2, self.width),
            min(bottom + bottom % 2 + 2, self.height),
        )


def _is_cut_jpeg(buffer: Pixels) -> bool:
    """OpenCV 4.6 decodes a JPEG whose last scan has no end marker, and makes up the missing rows."""
    if buffer[:2].tobytes() != _JPEG_START or buffer[-2:].tobytes() == _JPEG_END:
        return False
    padded = buffer.tobytes()
    return padded.rfind(_JPEG_END) < padded.rfind(_JPEG_SCAN)


def _warp(source: Pixels, x: float, y: float, scale_x: float, scale_y: float, size: tuple[int, int]) -> Pixels:
    if source.shape[:2] == (1, 1):  # OpenCV 4.5.4 refuses a colour image of one pixel
        source = source.repeat(2, 0)
    # OpenCV puts pixel i's middle at i, and we at i + 0.5.
    matrix = np.array([[scale_x, 0, x - 0.5], [0, scale_y, y - 0.5]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(source, matrix, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)


def _fill_outside(crop: Pixels, columns: tuple[float, float], rows: tuple[float, float], fill: Sequence[float]) -> None:
    """Paint the pixels whose middles lie outside a range of columns or of rows."""
    height, width = crop.shape[:2]
    left, right = (min(max(math.ceil(edge - 0.5), 0), width) for edge in columns)
    top, bottom = (min(max(math.ceil(edge - 0.5), 0), height) for edge in rows)
    if (left, top, right, bottom) != (0, 0, width, height):
        row = np.empty((width, 3), np.uint8)  # NumPy copies rows many times as fast as it repeats one colour
        row[:] = fill
        crop[:top], crop[bottom:], crop[:, :left], crop[:, right:] = row, row, row[:left], row[right:]
