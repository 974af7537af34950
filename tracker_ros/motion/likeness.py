"""Cheap measures of resemblance, by colour and coarse pattern, that need no network."""

from __future__ import annotations

import math
from collections.abc import Sequence

import cv2
import numpy as np

from tracker_ros.box import Box
from tracker_ros.encodings import Pixels
from tracker_ros.frame import Frame

TARGET_PX, WIDEST_PX = 10, 640  # a frame is shrunk until the target or the frame is this small
PATCH_PX, MARGIN_PX = 16, 3  # a box as a small square picture, and the surroundings that a portrait adds
MAP_BINS = 16  # per channel
RARITY = 50  # a colour counts half once it is this much more common in the target than in the frame
LAB_WEIGHTS = np.array([1, 2, 2], np.float32)  # light and shade change lightness most
ALIKE = 12.0  # the distance within which colours pass for each other
_SURROUNDINGS = np.pad(np.zeros((PATCH_PX + 2,) * 2, bool), MARGIN_PX - 1, constant_values=True)
_MIDDLE = np.outer(*[np.exp(-2 * np.linspace(-1, 1, PATCH_PX) ** 2)] * 2).ravel()


def portrait(frame: Frame, box: Box) -> Pixels:
    """Return a small square picture of a box, with a margin to match a slightly shifted one in."""
    size = PATCH_PX + 2 * MARGIN_PX
    return shrunk(frame, box.scaled(size / PATCH_PX), (size, size))


def tint(portrait: Pixels) -> Pixels:
    """Return the mean of the colours that set a thing off from its surroundings, in weighted Lab.

    Half of a box is background, which a histogram of it would mostly describe.
    """
    colours = cv2.cvtColor(portrait, cv2.COLOR_BGR2Lab) * LAB_WEIGHTS
    inside = colours[MARGIN_PX:-MARGIN_PX, MARGIN_PX:-MARGIN_PX].reshape(-1, 3)
    own, around = _density(inside, inside[::3]), _density(inside, colours[_SURROUNDINGS][::2])
    weights = _MIDDLE * (np.maximum(own - around, 0) / (own + around) + 0.01)  # never all zero
    return np.asarray(weights @ inside / weights.sum())


def _density(colours: Pixels, among: Pixels) -> Pixels:
    """Return how common each of (N, 3) colours is among others."""
    squared = (among**2).sum(1)[:, None] + (colours**2).sum(1) - 2 * among @ colours.T
    return np.asarray(np.exp(np.maximum(squared / (-2 * ALIKE**2), -30)).mean(0))  # underflow is slow


def likeness_map(frame: Frame, portraits: Sequence[Pixels], w: float, h: float) -> Pixels:
    """Return a coarse map of the frame: how much a box of this size there resembles a portrait. The best is about 2."""
    scale = min(TARGET_PX / math.sqrt(w * h), WIDEST_PX / max(frame.width, frame.height), 1.0)
    size = max(2, round(frame.width * scale)), max(2, round(frame.height * scale))
    scene = shrunk(frame, Box(0, 0, frame.width, frame.height), size)
    columns, rows = min(max(round(w * scale), 2), size[0]), min(max(round(h * scale), 2), size[1])

    pictures = [portrait[MARGIN_PX:-MARGIN_PX, MARGIN_PX:-MARGIN_PX] for portrait in portraits]
    # The middle has less background in it, so it counts twice.
    own = np.mean([_colours(part, MAP_BINS) for whole in pictures for part in (whole, whole[3:-3, 3:-3])], 0)
    telling = own / (own + RARITY * _colours(scene, MAP_BINS) + 1e-6)
    blue, green, red = cv2.split(scene // (256 // MAP_BINS))
    marked = telling.take((blue.astype(np.uint16) * MAP_BINS + green) * MAP_BINS + red)
    colour = cv2.blur(marked, (columns, rows)) - cv2.blur(marked, (2 * columns + 1, 2 * rows + 1))

    template = cv2.resize(pictures[0], (columns, rows), interpolation=cv2.INTER_AREA)
    pattern = cv2.matchTemplate(scene, template, cv2.TM_CCOEFF_NORMED)
    pattern = cv2.copyMakeBorder(
        pattern, rows // 2, (rows - 1) // 2, columns // 2, (columns - 1) // 2, cv2.BORDER_REPLICATE
    )
    return np.asarray(sum((cue - cue.mean()) / (cue.max() - cue.mean() + 1e-6) for cue in (colour, pattern)))


def shrunk(frame: Frame, window: Box, size: tuple[int, int]) -> Pixels:
    """Average four samples a pixel: one alone would make a small target flicker in and out."""
    return cv2.resize(frame.sample(window, (2 * size[0], 2 * size[1])), size, interpolation=cv2.INTER_AREA)


def _colours(picture: Pixels, bins: int) -> Pixels:
    counts = cv2.calcHist([picture], [0, 1, 2], None, [bins] * 3, [0, 256] * 3).ravel()
    return np.asarray(counts / counts.sum())
