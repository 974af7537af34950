"""Carry a box forwards through a clip, and trust it only as far as tracking back leads to where it came from.

That both directions agree on a frame proves little: after a jump to another object, both follow that one. So the
backward pass must also arrive on the *anchor*, the last box that is trusted, which at first is the given one.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

from tracker_ros.box import Box, iou
from tracker_ros.data.labelled import ABSENT, AGREED, DOUBTFUL, GIVEN, Label

WINDOW = 60  # frames whose maps are held for both directions: 17 MB each at 1024 px in float32
ARRIVAL_IOU = 0.5  # loose, because a given box may be
ATTEMPTS = 2  # backward passes in a window
PATIENCE = 2  # windows in a row whose first pass fails, after which the track counts as gone astray
WHOLE_SHARE, WHOLE_FRAMES = 0.5, 15  # a view is whole with this share of the largest area in so many sightings


class Carrier(Protocol):
    """What is needed of `Sam2`, on encoded frames."""

    def prompt(self, frame: Any, box: Box) -> Any: ...

    def advance(self, frame: Any, memory: Any) -> tuple[Box | None, Any]: ...


@dataclass
class Progress:
    """All that the next window needs of the earlier ones."""

    labels: list[Label]
    memory: Any  # of the forward pass
    failures: int = 0

    @property
    def anchor(self) -> int:
        return next(index for index in reversed(range(len(self.labels))) if self.labels[index].state in (GIVEN, AGREED))


class Checker:
    """Labels a clip a window at a time. `encode` gives a frame's maps by its index."""

    def __init__(self, carrier: Carrier, encode: Callable[[int], Any], agreement_iou: float) -> None:
        self._carrier, self._encode, self._agreement_iou = carrier, encode, agreement_iou
        self._held: dict[int, Any] = {}

    def begin(self, box: Box) -> Progress:
        self._held = {0: self._encode(0)}
        return Progress([Label(box, GIVEN)], self._carrier.prompt(self._held[0], box))

    def extend(self, progress: Progress, frames: int, on_frame: Callable[[], object]) -> None:
        """Label the next window of a clip of `frames`. Earlier doubtful frames may be cleared too."""
        labels, anchor = progress.labels, progress.anchor
        self._held = {index: maps for index, maps in self._held.items() if index == anchor}
        window = range(len(labels), min(len(labels) + WINDOW, frames))
        for index in window:
            self._held[index] = self._encode(index)
            box, progress.memory = self._carrier.advance(self._held[index], progress.memory)
            labels.append(Label(box, DOUBTFUL))
            on_frame()
        if progress.failures < PATIENCE and any(labels[index].box for index in window):
            progress.failures = 0 if self._check(labels, anchor) else progress.failures + 1

    def _check(self, labels: list[Label], anchor: int) -> bool:
        """Clear the frames that tracking back confirms. Return whether the first attempt arrived."""
        end = len(labels)
        for attempt in range(ATTEMPTS):
            seen = {index: box for index in range(anchor + 1, end) if (box := labels[index].box)}
            if not seen:
                break
            start = _last_whole(seen)
            back = self._track_back(start, seen[start], anchor)
            agreed = {index for index, box in back.items() if _agree(box, labels[index].box, self._agreement_iou)}
            if _agree(back[anchor], labels[anchor].box, ARRIVAL_IOU):
                for index in agreed - {anchor}:
                    labels[index] = Label(seen.get(index), AGREED if index in seen else ABSENT)
                return not attempt
            # The jump lies where the two passes part, and what came before it may still be right.
            end = max(back.keys() - agreed, default=anchor) + 1
        return False

    def _track_back(self, start: int, box: Box, anchor: int) -> dict[int, Box | None]:
        back: dict[int, Box | None] = {start: box}
        memory = self._carrier.prompt(self._maps(start), box)
        for index in reversed(range(anchor, start)):
            back[index], memory = self._carrier.advance(self._maps(index), memory)
        return back

    def _maps(self, index: int) -> Any:
        return self._held[index] if index in self._held else self._encode(index)


def _last_whole(seen: dict[int, Box]) -> int:
    """Return the frame to track back from. On the sliver of a target that is going out of sight, one would fail."""
    areas = {index: box.w * box.h for index, box in list(seen.items())[-WHOLE_FRAMES:]}
    return max(index for index, area in areas.items() if area >= WHOLE_SHARE * max(areas.values()))


def _agree(first: Box | None, second: Box | None, least_iou: float) -> bool:
    return bool(iou(first, second) >= least_iou) if first and second else first is second
