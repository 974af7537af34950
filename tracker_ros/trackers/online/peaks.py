"""Reading a score map: its peaks, and the authors' verdict on the two highest."""

from __future__ import annotations

import math
from enum import Enum
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from tracker_ros.box import Box
from tracker_ros.trackers.online.crops import CROP_PX, Pair, Window

FOUND_SCORE = 0.25
RIVAL_SHARE, DISTRACTOR_SHARE = 0.8, 0.5  # of the highest peak's score
NEIGHBOURHOOD = 2.2  # target sizes around a peak, in which no second one counts
FAR = 0.4  # of the map's side
_NEIGHBOURS = np.multiply.outer((-1, 0, 1), np.eye(2, dtype=int))  # (step, axis, x y)


class Flag(Enum):
    NORMAL = "normal"
    HARD_NEGATIVE = "hard_negative"  # found, beside something alike that the classifier should learn to reject
    UNCERTAIN = "uncertain"
    NOT_FOUND = "not_found"


class Peak(NamedTuple):
    score: float
    at: Pair  # x y in the map's cells


class ScoreMap(NamedTuple):
    scores: NDArray[np.float32]  # square; cell i stands for crop pixel i x `cell_px`
    cell_px: int
    window: Window
    origin: Pair  # the place in the image from which the peaks' distances are measured

    def place(self, at: Pair) -> Pair:
        """Return where cells (..., 2) lie in the image."""
        return self.window.centre + self.window.scale * (at * self.cell_px - CROP_PX / 2)

    def cell(self, place: Pair) -> Pair:
        return ((place - self.window.centre) / self.window.scale + CROP_PX / 2) / self.cell_px

    def summits(self, most: int) -> tuple[Pair, NDArray[np.float64]]:
        """Return the cells (N, 2) and scores of the highest local maxima, best first."""
        found = np.flatnonzero(self.scores >= cv2.dilate(self.scores, np.ones((3, 3), np.uint8)))
        found = found[np.argsort(-self.scores.flat[found], kind="stable")[:most]]
        rows, columns = np.divmod(found, len(self.scores))
        return np.stack([columns, rows], 1).astype(np.float64), self.scores.flat[found].astype(np.float64)

    def between_cells(self, summits: Pair) -> Pair:
        """Move summits (N, 2) to the top of a parabola through their neighbours, along each axis.

        A cell of DiMP's is over a quarter of the target, which is further than the IoU-Net reliably moves a box.
        """
        last = len(self.scores) - 1
        around = np.clip(summits.astype(int)[:, None] + _NEIGHBOURS[:, None], 0, last)
        before, top, after = self.scores[around[..., 1], around[..., 0]].astype(np.float64)
        offsets = (after - before) / np.maximum(2 * (2 * top - before - after), 1e-12)
        return np.asarray(summits + offsets * ((summits > 0) & (summits < last)))

    def highest_beside(self, at: Pair, target: Box) -> Peak:
        """Return the highest peak once the neighbourhood of a target at this cell is set to zero."""
        reach = NEIGHBOURHOOD / 2 * np.array(target[2:]) / (self.window.scale * self.cell_px)
        (left, top), (right, bottom) = np.maximum(np.round([at - reach, at + reach + 1]), 0).astype(int)
        rest = self.scores.copy()
        rest[top:bottom, left:right] = 0
        return _highest(rest)

    def judge(self, target: Box) -> tuple[Flag, Peak]:
        """Choose between the two highest peaks, for a target of this size."""
        first = _highest(self.scores)
        if first.score < FOUND_SCORE:
            return Flag.NOT_FOUND, first
        second = self.highest_beside(first.at, target)
        if second.score > RIVAL_SHARE * first.score:
            expected = self.cell(self.origin)
            nearer, further = sorted((first, second), key=lambda peak: math.dist(peak.at, expected))
            if math.dist(nearer.at, expected) < FAR * len(self.scores) < math.dist(further.at, expected):
                return Flag.HARD_NEGATIVE, nearer
            return Flag.UNCERTAIN, first
        return Flag.HARD_NEGATIVE if distracts(second, first.score) else Flag.NORMAL, first


def distracts(other: Peak, score: float) -> bool:
    """Whether another peak is a threat to a target of this score."""
    return other.score > max(DISTRACTOR_SHARE * score, FOUND_SCORE)


def _highest(scores: NDArray[np.float32]) -> Peak:
    row, column = divmod(int(scores.argmax()), len(scores))
    return Peak(float(scores[row, column]), np.array([column, row], np.float64))
