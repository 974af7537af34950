"""What a target has looked like, kept so that learning can be undone."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from tracker_ros.box import Box
from tracker_ros.encodings import Pixels
from tracker_ros.frame import Frame
from tracker_ros.motion.filter import BoxFilter
from tracker_ros.motion.likeness import tint

KEPT_S = 1.0


@dataclass(frozen=True)
class Checkpoint:
    """All that was known at a moment when the track was reliable."""

    time: float
    memory: Any
    portrait: Pixels
    filter: BoxFilter
    camera_offset: complex
    snapshot: Frame

    @cached_property
    def tint(self) -> Pixels:
        return tint(self.portrait)

    def in_snapshot(self, box: Box, frame_width: int) -> Box:
        scale = self.snapshot.width / frame_width
        return box.stretched(scale, scale)


class History:
    """The first checkpoint, the last one that the first view vouched for, and those of the last reliable second."""

    def __init__(self, first: Checkpoint) -> None:
        self.first = self.vouched = first
        self.memory = first.memory  # in use now
        self._recent = [first]

    @property
    def newest(self) -> Checkpoint:
        return self._recent[-1]

    def before(self, time: float) -> Checkpoint:
        """Return the newest checkpoint that is not later than `time`, or else the oldest of the recent ones."""
        return next((kept for kept in reversed(self._recent) if kept.time <= time), self._recent[0])

    def add(self, checkpoint: Checkpoint, vouched: bool) -> None:
        oldest = self.before(checkpoint.time - KEPT_S)
        self._recent = [*(kept for kept in self._recent if kept.time >= oldest.time), checkpoint]
        if vouched:
            self.vouched = checkpoint

    def roll_back(self, checkpoint: Checkpoint) -> None:
        """Forget all that was learnt after a checkpoint."""
        self._recent = [*(kept for kept in self._recent if kept.time < checkpoint.time), checkpoint]
        self.memory = checkpoint.memory
        if self.vouched.time > checkpoint.time:
            self.vouched = checkpoint
