"""Which frames of the footage are kept in memory, and which part of each."""

from __future__ import annotations

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from tracker_ros.data.reels import Reel
from tracker_ros.errors import InputError

OBJECT_PX = 80.0  # a frame with larger objects is scaled down; crops show them at 56 to 96 px
REACH = 3.0, 4.0  # how much is kept beyond the objects, in their sides; at random, lest the edge give them away
SMALLEST_SIDE_PX = 2.0
MOST_FPS = 10.0  # closer frames add little
BURST, BURST_STEP = 4, 3  # frames are kept or dropped together, so that each has neighbours within a second
BYTES_PER_PIXEL = 4


class Stock(NamedTuple):
    """The footage as tables. Frames are numbered through all reels, and each subject has a row per frame."""

    reels: Sequence[Reel]
    sizes: np.ndarray  # (reels, 2) width and height
    starts: np.ndarray  # (reels + 1,) each one's first frame
    windows: np.ndarray  # (frames, 4) x1 y1 x2 y2: the part that is kept
    stored: np.ndarray  # (frames, 2) the width and height that it is kept at; 0 for a frame that is not
    boxes: np.ndarray  # (rows, 4) x y w h inside the frame; NaN without the subject
    frames: np.ndarray  # (rows,)


def take_stock(sets: Sequence[Sequence[Reel]], limit_bytes: float, random: np.random.Generator) -> Stock:
    """Choose frames that fit in the limit, of which each set gets an equal part unless it needs less."""
    reels = [reel for each in sets for reel in each]
    with ThreadPoolExecutor() as pool:
        probed = pool.map(_probe, [reel for reel in reels if not reel.size])
        sizes = np.array([reel.size or next(probed) for reel in reels])
    lengths = np.array([len(reel) for reel in reels])
    starts = np.concatenate([[0], lengths.cumsum()])
    reel_of = np.repeat(np.arange(len(reels)), lengths)  # by frame
    frames = np.concatenate(
        [np.arange(starts[n], starts[n + 1]) for n, reel in enumerate(reels) for _ in reel.subjects]
    )
    boxes = np.concatenate([subject.boxes for reel in reels for subject in reel.subjects], dtype=np.float32)
    boxes = _inside(boxes, sizes[reel_of[frames]])
    windows, stored = _windows(boxes, frames, sizes[reel_of], random)
    packed = np.array([reel.packed for reel in reels])[reel_of] & stored.all(1)
    windows[packed, :2], windows[packed, 2:], stored[packed] = 0, sizes[reel_of[packed]], sizes[reel_of[packed]]

    # Counting only frames with a subject keeps one that is seen rarely, or only in odd frames.
    seen = np.flatnonzero(stored.all(1))
    step = np.array([1 if reel.packed else max(round(reel.fps / MOST_FPS), 1) for reel in reels])[reel_of[seen]]
    place, between = np.divmod(np.arange(len(seen)) - np.searchsorted(seen, starts[reel_of[seen]]), step)
    seen, place = seen[between == 0], place[between == 0]
    order = seen[_turns(reel_of[seen], place, random)]
    set_of = np.repeat(np.arange(len(sets)), [len(each) for each in sets])[reel_of[order]]
    costs = stored[order].prod(1) * BYTES_PER_PIXEL
    kept = np.zeros(len(stored), bool)
    for done, number in enumerate(np.argsort(np.bincount(set_of, costs, len(sets)))):
        members = np.flatnonzero(set_of == number)
        members = members[costs[members].cumsum() <= limit_bytes / (len(sets) - done)]
        kept[order[members]] = True
        limit_bytes -= costs[members].sum()
    return Stock(reels, sizes, starts, windows, stored * kept[:, None], boxes, frames)


def _probe(reel: Reel) -> tuple[int, int]:
    [image] = reel.read([0])
    if min(image.shape[:2]) < SMALLEST_SIDE_PX:
        raise InputError(f"{reel.name} is only {image.shape[1]}x{image.shape[0]} pixels")
    return image.shape[1], image.shape[0]


def _inside(boxes: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Clip boxes to their frames. Those of which next to nothing is left become NaN."""
    with np.errstate(invalid="ignore", over="ignore"):
        low, high = np.clip(boxes[:, :2], 0, sizes), np.clip(boxes[:, :2] + boxes[:, 2:], 0, sizes)
    usable = (high - low >= SMALLEST_SIDE_PX).all(1) & np.isfinite(boxes).all(1)
    return np.where(usable[:, None], np.hstack([low, high - low]), np.nan).astype(np.float32)


def _windows(
    boxes: np.ndarray, frames: np.ndarray, sizes: np.ndarray, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return the part of each frame around its subjects, and the size to keep it at."""
    seen = ~np.isnan(boxes[:, 0])
    boxes, frames = boxes[seen], frames[seen]
    sides, counts = np.sqrt(boxes[:, 2] * boxes[:, 3]), np.bincount(frames, minlength=len(sizes))
    reach = sides[:, None] * random.uniform(*REACH, (len(boxes), 4))
    low, high = sizes.astype(float), np.zeros(sizes.shape)
    np.minimum.at(low, frames, np.maximum(boxes[:, :2] - reach[:, :2], 0))
    np.maximum.at(high, frames, np.minimum(boxes[:, :2] + boxes[:, 2:] + reach[:, 2:], sizes[frames]))
    low, high = np.floor(low), np.ceil(high)
    typical = np.exp(np.bincount(frames, np.log(sides), len(sizes)) / np.maximum(counts, 1))
    stored = np.ceil((high - low) * np.minimum(OBJECT_PX / typical, 1)[:, None]) * (counts > 0)[:, None]
    return np.hstack([low, high]).astype(int), stored.astype(int)


def _turns(reels: np.ndarray, places: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Order frames by bursts, at random, so that every reel has had one before any has two."""
    bursts = places // (BURST * BURST_STEP) * BURST_STEP + places % BURST_STEP
    _, first, burst_of = np.unique(reels * (bursts.max(initial=0) + 1) + bursts, return_index=True, return_inverse=True)
    owners = reels[first]  # sorted
    shuffled = np.lexsort((random.random(len(first)), owners))
    turns = np.empty(len(first))
    turns[shuffled] = np.arange(len(first)) - np.searchsorted(owners, owners) + random.random(len(first))
    return np.argsort(turns[burst_of], kind="stable")
