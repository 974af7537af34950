"""The objects in the kept frames: how often each is drawn, where it is seen, and what looks like it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tracker_ros.training.synthesis.stock import Stock

# Powers of a count that damp crowded pictures and common classes, so that rare objects get their turn.
CROWD_POWER, CLASS_POWER = -0.6, -0.25
DATASET_POWER = 0.5  # within a set, a data set's share grows as this power of its frames
GROUND_PX = 280  # smaller pictures are seldom used as surroundings


class Seen(NamedTuple):
    """Subjects, each in one frame."""

    frames: np.ndarray
    boxes: np.ndarray  # x y w h
    mask_ids: np.ndarray

    def take(self, which: np.ndarray) -> Seen:
        return Seen(*(column[which] for column in self))


class Subjects:
    """Arrays with an entry for each subject that is in a kept frame. A row is one of `Stock.boxes`."""

    def __init__(self, stock: Stock, set_of_reel: np.ndarray, shares: Sequence[float]) -> None:
        self.stock = stock
        listed = [(number, each) for number, reel in enumerate(stock.reels) for each in reel.subjects]
        lengths = np.array([len(each.boxes) for _, each in listed])
        ends = lengths.cumsum()
        self._rows = np.flatnonzero(~np.isnan(stock.boxes[:, 0]) & (stock.stored[stock.frames, 0] > 0))
        views = np.searchsorted(self._rows, ends) - np.searchsorted(self._rows, ends - lengths)
        listed = [entry for entry, count in zip(listed, views, strict=True) if count]
        self.first, self.last = (ends - lengths)[views > 0], ends[views > 0] - 1
        self.still = self.first == self.last
        self.reel = np.array([number for number, _ in listed])
        self.mask_id = np.array([each.mask_id for _, each in listed], np.uint8)
        self.fps = np.array([reel.fps for reel in stock.reels])[self.reel]

        dataset = _numbered([(set_of_reel[number], stock.reels[number].dataset) for number, _ in listed])
        self._class = _numbered(list(zip(dataset.tolist(), (each.category for _, each in listed), strict=True)))
        self._class_sizes, self._by_class = np.bincount(self._class), np.argsort(self._class, kind="stable")
        crowd = np.bincount(self.reel)[self.reel]
        weight = crowd**CROWD_POWER * self._class_sizes[self._class] ** CLASS_POWER
        frames = np.bincount(dataset, views[views > 0] / crowd)
        weight *= (frames**DATASET_POWER / np.bincount(dataset, weight))[dataset]
        in_set = set_of_reel[self.reel]
        weight *= np.asarray(shares)[in_set] / np.bincount(in_set, weight)[in_set]
        self._any = weight.cumsum()
        # Without masks anywhere, rounded boxes are pasted.
        self._pasteable = (weight * (self.mask_id > 0)).cumsum() if self.mask_id.any() else self._any
        self._grounds = (np.minimum(stock.stored.min(1), GROUND_PX).astype(float) ** 4).cumsum()

    def draw(self, count: int, random: np.random.Generator) -> np.ndarray:
        return _weighted(self._any, count, random)

    def grounds(self, count: int, random: np.random.Generator) -> np.ndarray:
        """Draw frames to take surroundings from."""
        return _weighted(self._grounds, count, random)

    def lookalikes(self, subjects: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """Draw a subject of each one's class, which may be itself."""
        kinds = self._class[subjects]
        places = self._class_sizes.cumsum()[kinds] - 1 - random.integers(self._class_sizes[kinds])
        return np.asarray(self._by_class[places])

    def strangers(self, subjects: np.ndarray, random: np.random.Generator, alike: float, masked: bool) -> np.ndarray:
        """Draw subjects of other reels, a share of them of the same class. Where that fails, the reel is the same."""
        found = self.lookalikes(subjects, random)
        again = (random.random(len(found)) >= alike) | (masked & (self.mask_id[found] == 0))
        for _ in range(4):
            again |= self.reel[found] == self.reel[subjects]
            found = np.where(again, _weighted(self._pasteable if masked else self._any, len(found), random), found)
            again[:] = False
        return found

    def rows(
        self, subjects: np.ndarray, random: np.random.Generator, near: np.ndarray | None = None, gap_s: float = np.inf
    ) -> np.ndarray:
        """Draw a row of each subject: any, or one within `gap_s` of the row `near`."""
        low, high = self.first[subjects], self.last[subjects]
        if near is not None:
            gap = np.ceil(gap_s * self.fps[subjects])
            low, high = np.maximum(low, near - gap).astype(int), np.minimum(high, near + gap).astype(int)
        places = random.integers(np.searchsorted(self._rows, low), np.searchsorted(self._rows, high, "right"))
        return np.asarray(self._rows[places])

    def seen(self, subjects: np.ndarray, rows: np.ndarray) -> Seen:
        return Seen(self.stock.frames[rows], self.stock.boxes[rows], self.mask_id[subjects])


def _numbered(keys: list[tuple[int, str]]) -> np.ndarray:
    numbers: dict[tuple[int, str], int] = {}
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys])


def _weighted(cumulative: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
    return np.searchsorted(cumulative, random.random(count) * cumulative[-1], "right")
