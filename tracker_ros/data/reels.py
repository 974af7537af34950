"""Labelled footage to train on, whatever its layout on disk."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tracker_ros.data.clip import Reader

LAST_MASK_ID = 254  # a byte, with one value kept for what lies outside the picture


class Subject(NamedTuple):
    """One object of a reel."""

    category: str
    boxes: np.ndarray  # (frames, 4) x y w h; NaN where it is not known to be in view
    mask_id: int = 0  # what its pixels hold in a frame's fourth channel; 0 if it has no mask


@dataclass(frozen=True, eq=False)
class Reel:
    """A clip or a still, with any number of objects."""

    name: str  # for messages
    dataset: str
    subjects: list[Subject]
    read: Reader  # gives BGR, and a fourth channel if there are masks
    fps: float = 1.0
    size: tuple[int, int] | None = None  # width and height, if they are known without decoding
    packed: bool = False  # already scaled for training, checked, and quick to read in any order
    model_labelled: bool = False

    def __len__(self) -> int:
        return len(self.subjects[0].boxes)
