"""Decode a camera's JPEG or PNG frames, no finer than they are looked at."""

from __future__ import annotations

import io
import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import PIL.Image

from tracker_ros.box import Box
from tracker_ros.encodings import Bounds, Pixels
from tracker_ros.errors import InputError
from tracker_ros.frame import REDUCTIONS, SMALLEST_SIDE_PX, Frame, check_size, damaged

OVERVIEW_PX = 960  # a reduced frame keeps this longest side, for debug images and the search for lost targets


class Decoder:
    """Decodes the frames of one camera.

    A network sees a large target at a fraction of its size, and a JPEG can be decoded at a half or a quarter for
    much less. How much of that a frame can bear is learnt from the one before. A wrong guess costs time, not detail.
    """

    def __init__(self) -> None:
        self._last: _Jpeg | None = None

    def decode(self, data: Any, max_megapixels: float = math.inf) -> Frame:
        """Raise InputError if the file's bytes are damaged, or the image too large. They must stay as they are."""
        try:  # the header alone, since a small file can unpack to gigabytes
            header = PIL.Image.open(io.BytesIO(data), formats=["JPEG", "PNG"])
        except PIL.Image.DecompressionBombError:
            raise InputError("the compressed image is far over max_megapixels") from None
        except (OSError, ValueError):
            raise damaged(data) from None
        check_size(*header.size, max_megapixels)
        most = min(max(header.size) / OVERVIEW_PX, min(header.size) / SMALLEST_SIDE_PX)
        if header.format == "PNG" or most < 2:
            return Frame.decode(data)
        most = min(most, self._last.finest_step if self._last else 1)
        frame = self._last = _Jpeg(data, *header.size, max(each for each in REDUCTIONS if each <= max(most, 1)))
        return frame


class _Jpeg(Frame):
    """A frame that is held at 1 / `reduction` of its size, and decoded again in full if more detail is asked for."""

    def __init__(self, data: Any, width: int, height: int, reduction: int) -> None:
        self.width, self.height = width, height
        self._data, self._reduction, self._reduced = data, reduction, Frame.decode(data, reduction)
        self.finest_step = math.inf  # px between neighbouring samples, in the most detailed request so far

    @cached_property
    def _whole(self) -> Frame:
        return self._reduced if self._reduction == 1 else Frame.decode(self._data)

    def pixels(self, bounds: Bounds | None = None) -> Pixels:
        self.finest_step = 1
        return self._whole.pixels(bounds)

    def sample(self, window: Box, size: tuple[int, int], fill: Sequence[float] | None = None) -> Pixels:
        step = min(window.w / size[0], window.h / size[1])
        self.finest_step = min(self.finest_step, step)
        if step < self._reduction:
            return self._whole.sample(window, size, fill)
        return self._sample_reduced(window, size, fill)

    def overview(self, size: tuple[int, int]) -> Pixels:
        """Not worth a second decoding: one that is larger than what is held comes out softer."""
        return self._sample_reduced(Box(0, 0, self.width, self.height), size, None)

    def _sample_reduced(self, window: Box, size: tuple[int, int], fill: Sequence[float] | None) -> Pixels:
        return self._reduced.sample(window.stretched(1 / self._reduction, 1 / self._reduction), size, fill)
