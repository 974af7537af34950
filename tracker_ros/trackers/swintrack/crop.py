"""SwinTrack's crops, and the past boxes as the motion token sees them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from tracker_ros.box import Box
from tracker_ros.frame import Frame
from tracker_ros.layers.crops import padded_side
from tracker_ros.trackers.swintrack.network import PAST_BOXES
from tracker_ros.trajectory import Trajectory

# The paper's step is 15 frames at 30 Hz, which it scales with the frame rate.
PAST_AGES_S = tuple(0.5 * step for step in range(1, PAST_BOXES + 1))
VALID_SCORE = 0.3  # the paper's threshold, under which a past box is unknown
STAMP_ROUNDING_S = 1e-4


def window_around(box: Box, context: float) -> Box:
    side = padded_side(box.w, box.h, context)
    return Box.from_centre(*box.centre, side, side)


def crop(frame: Frame, window: Box, size: int, fill: Sequence[float], exact: bool) -> NDArray[Any]:
    """Stretch the whole pixels in the window over the whole pixels of the crop that show the image.

    Returns (size, size, 3) BGR: float32 as the authors have it if `exact`, or else sampled at the same places as uint8.
    """
    canvas = np.empty((size, size * 3), np.float32 if exact else np.uint8)
    canvas[:] = np.tile(fill if exact else np.round(fill), size).astype(canvas.dtype)  # by rows, which is far quicker
    pixels = canvas.reshape(size, size, 3)
    scale = size / window.w
    columns, left, right = _span(window.centre[0], scale, size, frame.width)
    rows, top, bottom = _span(window.centre[1], scale, size, frame.height)
    width, height = columns.stop - columns.start, rows.stop - rows.start
    if width < 2 or height < 2:
        return pixels
    if exact:
        source = torch.from_numpy(frame.pixels((left, top, right + 1, bottom + 1)).astype(np.float32))
        stretched = F.interpolate(source.permute(2, 0, 1)[None], (height, width), mode="bilinear", align_corners=True)
        pixels[rows, columns] = stretched[0].permute(1, 2, 0).numpy()
    else:
        step_x, step_y = (right - left) / (width - 1), (bottom - top) / (height - 1)
        covered = Box(left + (1 - step_x) / 2, top + (1 - step_y) / 2, step_x * width, step_y * height)
        pixels[rows, columns] = frame.sample(covered, (width, height))
    return pixels


def _span(centre: float, scale: float, size: int, length: int) -> tuple[slice, int, int]:
    """On one axis, return the crop's pixels that show the image, and the first and last image pixel that they show."""
    start, end = max(size / 2 - centre * scale, 0.5), min(size / 2 + (length - centre) * scale, size - 0.5)
    first, last = (min(int((edge - size / 2) / scale + centre), length - 1) for edge in (start, end))
    return slice(int(start), int(end) + 1), first, last


def past_rows(trajectory: Trajectory, time: float, window: Box, bins: int) -> NDArray[np.int64]:
    """Return (PAST_BOXES, 4) rows of the motion token's table: where in the window each past corner lies."""
    past = [trajectory.at(time - age + STAMP_ROUNDING_S) for age in PAST_AGES_S]
    places = (np.array([waypoint.box.corners for waypoint in past]) - window[:2] * 2) / window.w
    places[[not (waypoint.seen and waypoint.raw_score >= VALID_SCORE) for waypoint in past]] = np.nan
    return table_rows(torch.from_numpy(places), bins).numpy()


def table_rows(places: Tensor, bins: int) -> Tensor:
    """places: (..., 4) corners in 0..1 of the crop, or NaN. Those outside it are unknown too."""
    binned = torch.where((places >= 0) & (places < 1), places * bins, bins).long()
    return binned + torch.arange(0, 4 * (bins + 1), bins + 1, device=places.device)
