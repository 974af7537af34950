"""Seeded edits of real clips that make a target vanish, return elsewhere, or meet its twin.

Benchmarks have few such moments, and they are the ones in which a tracker misleads a controller.
"""

from __future__ import annotations

import math
import re
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import cv2
import numpy as np

from tracker_ros.data.clip import Clip, Reader
from tracker_ros.data.rendered import Scene

LEAD_S = 1.0  # of untouched footage, before anything happens
GONE_S = 1.0  # of other footage or black
HIDDEN_S, SHOWN_S = 2.0, 1.5
CROSSING_S = 3.0
TWIN_DISTANCE = 3.0  # target sizes away, at the start and end of the crossing
MARGIN = 0.2  # around a box, as a share of its size: covered with it, and faded out when it is pasted
COVER_PX = 32  # a cover is computed at this size, whatever the target's


def composites(clips: Sequence[Clip], kind: str, seed: int = 0) -> list[Clip]:
    """Make one case of a kind (cut, black, hidden or twins) from each clip that shows its target."""
    return [_MAKERS[kind](clip, clips, seeded(seed, kind, clip)) for clip in clips if clip.present.any()]


def seeded(seed: int, purpose: str, clip: Clip) -> np.random.Generator:
    """Return random numbers for a clip that depend on its name, and not on its place in a list."""
    return np.random.default_rng([seed, zlib.crc32(f"{purpose} {clip.name}".encode())])


def other_footage(clip: Clip, clips: Sequence[Clip], random: np.random.Generator) -> Clip:
    """Choose a clip that does not show this one's target; the rendered scene, if there is no other."""
    # Clips whose names differ only by a number, such as Jogging.1 and Jogging.2, may show the same target.
    others = [other for other in clips if _family(other) != _family(clip)] or [Scene(seed=1).clip()]
    return others[random.integers(len(others))]


def _opening(clip: Clip, seconds: float) -> Clip:
    """Take the first stretch that shows the target, played to and fro if it is too short.

    A later start could fall on a labelled but half-hidden target, which no user would select.
    """
    first, end = np.flatnonzero(np.diff(clip.present, prepend=False, append=False))[:2].tolist()
    to_and_fro = [*range(first, end), *range(end - 2, first, -1)]
    return clip.select([to_and_fro[index % len(to_and_fro)] for index in range(_frames(clip, seconds))])


def _frames(clip: Clip, seconds: float) -> int:
    return math.ceil(seconds * clip.fps)


def _size(clip: Clip) -> np.ndarray:
    return np.array(next(clip.images()).shape[1::-1])


def _vanishing(clip: Clip, other: Clip | None) -> Clip:
    lead = _opening(clip, LEAD_S)
    gone = _frames(clip, GONE_S)
    truth = np.vstack([lead.truth, np.full((gone, 4), np.nan)])
    after = other and other.select([index % len(other) for index in range(gone)])
    return replace(lead, truth=truth, read=partial(_read_spliced, lead, after))


def _read_spliced(lead: Clip, after: Clip | None, indices: Sequence[int]) -> Iterator[np.ndarray]:
    width, height = _size(lead).tolist()
    own = lead.read([index for index in indices if index < len(lead)])
    foreign = after and after.read([index - len(lead) for index in indices if index >= len(lead)])
    for index in indices:
        if index < len(lead):
            yield next(own)
        else:
            yield cv2.resize(next(foreign), (width, height)) if foreign else np.zeros((height, width, 3), np.uint8)


def _cut(clip: Clip, clips: Sequence[Clip], random: np.random.Generator) -> Clip:
    return _vanishing(clip, other_footage(clip, clips, random))


def _family(clip: Clip) -> str:
    return re.sub(r"[-_.\d]+$", "", clip.name)


def _black(clip: Clip, clips: Sequence[Clip], random: np.random.Generator) -> Clip:
    return _vanishing(clip, None)


def _hidden(clip: Clip, clips: Sequence[Clip], random: np.random.Generator) -> Clip:
    source, size = _opening(clip, LEAD_S + HIDDEN_S + SHOWN_S), _size(clip)
    gone, back = _frames(clip, LEAD_S), _frames(clip, LEAD_S + HIDDEN_S)
    truth = source.truth.copy()
    # Anywhere that is clear of where it vanished and where it would have been; failing that, the clearest place.
    places = random.uniform(0, 1, (100, 2)) * np.maximum(size - truth[back, 2:], 0)
    gaps = np.abs(places[:, None] - truth[[gone - 1, back], :2]) / truth[back, 2:]
    place = places[gaps.max(2).min(1).clip(max=2).argmax()]
    truth[back:, :2] = _moved_inside(truth[back:], place - truth[back, :2], size)
    truth[gone:back] = np.nan
    return replace(source, truth=truth, read=_edited(source, partial(_hide, source.truth, truth, gone)))


def _hide(before: np.ndarray, after: np.ndarray, gone: int, index: int, image: np.ndarray) -> np.ndarray:
    if index < gone:
        return image
    edited = image.copy()
    _cover(edited, before[index])
    if not np.isnan(after[index, 0]):
        _paste(edited, image, before[index], after[index, :2])
    return edited


def _twins(clip: Clip, clips: Sequence[Clip], random: np.random.Generator) -> Clip:
    source = _opening(clip, LEAD_S + CROSSING_S)
    angle = random.uniform(0, 2 * math.pi)
    progress = 2 * (source.times[:, None] - LEAD_S) / CROSSING_S - 1  # -1 to 1 during the crossing
    shift = progress * TWIN_DISTANCE * source.truth[:, 2:] * (math.cos(angle), math.sin(angle))
    corners = source.truth[:, :2] + shift.round()
    return replace(source, read=_edited(source, partial(_add_twin, source.truth, corners, _frames(clip, LEAD_S))))


def _add_twin(truth: np.ndarray, corners: np.ndarray, first: int, index: int, image: np.ndarray) -> np.ndarray:
    if index < first:
        return image
    edited = image.copy()
    _paste(edited, image, truth[index], corners[index])
    _paste(edited, image, truth[index], truth[index, :2])  # the twin passes behind, so the truth stays visible
    return edited


def _edited(source: Clip, edit: Callable[[int, np.ndarray], np.ndarray]) -> Reader:
    return partial(_read_edited, source.read, edit)


def _read_edited(
    read: Reader, edit: Callable[[int, np.ndarray], np.ndarray], indices: Sequence[int]
) -> Iterator[np.ndarray]:
    return map(edit, indices, read(indices))


def _moved_inside(boxes: np.ndarray, shift: np.ndarray, size: np.ndarray) -> np.ndarray:
    """Return the boxes' corners moved by whole pixels, no further than the image's edges."""
    wanted = (boxes[:, :2] + shift).clip(0, np.maximum(size - boxes[:, 2:], 0))
    return np.asarray(boxes[:, :2] + (wanted - boxes[:, :2]).round())


def _around(box: np.ndarray, margin: float) -> tuple[np.ndarray, np.ndarray]:
    border = np.ceil(margin * box[2:]) + 1
    return np.floor(box[:2] - border).astype(int), np.ceil(box[:2] + box[2:] + border).astype(int)


def _cover(image: np.ndarray, box: np.ndarray) -> None:
    """Paint over a box with the colours around it."""
    size = image.shape[1::-1]
    (left, top), (right, bottom) = np.clip(_around(box, 2 * MARGIN), 0, size)
    (x1, y1), (x2, y2) = np.clip(_around(box, MARGIN), 0, size) - (left, top)
    region = image[top:bottom, left:right]
    if region.size:
        hole = np.zeros(region.shape[:2], np.uint8)
        hole[y1:y2, x1:x2] = 255
        small, small_hole = (cv2.resize(each, (COVER_PX, COVER_PX)).astype(np.float32) for each in (region, hole))
        known = small_hole[..., None] == 0
        # Diffusion, because OpenCV's inpainting leaves wedges that a tracker takes for an object.
        smooth: np.ndarray = np.full_like(small, small[known[..., 0]].mean(0) if known.any() else 128)
        for _ in range(COVER_PX):
            smooth = cv2.blur(np.where(known, small, smooth), (5, 5))
        filled = cv2.resize(smooth, region.shape[1::-1]).round()
        region[y1:y2, x1:x2] = filled[y1:y2, x1:x2]


def _paste(image: np.ndarray, source: np.ndarray, box: np.ndarray, corner: np.ndarray) -> None:
    """Copy a box of the source to another corner of the image, fading out over its margin."""
    size, shift = np.array(image.shape[1::-1]), np.rint(corner - box[:2]).astype(int)
    outer_low, outer_high = _around(box, MARGIN)
    low, high = np.maximum(outer_low, -shift).clip(0), np.min([outer_high, size - shift, size], 0)
    if (high > low).all():
        knots = np.array([outer_low, box[:2], box[:2] + box[2:], outer_high])
        fade_x, fade_y = (np.interp(np.arange(low[i], high[i]) + 0.5, knots[:, i], (0, 1, 1, 0)) for i in (0, 1))
        alpha = np.outer(fade_y, fade_x)[..., None]
        patch = source[low[1] : high[1], low[0] : high[0]]
        region = image[low[1] + shift[1] : high[1] + shift[1], low[0] + shift[0] : high[0] + shift[0]]
        region[:] = np.rint(alpha * patch + (1 - alpha) * region)


_MAKERS = {"cut": _cut, "black": _black, "hidden": _hidden, "twins": _twins}
