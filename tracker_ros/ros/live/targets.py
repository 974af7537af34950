"""The node's targets: which is primary, and which are still catching up with the camera."""

from __future__ import annotations

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from tracker_ros.box import Box
from tracker_ros.frame import Frame
from tracker_ros.ros.live.history import Shot
from tracker_ros.track import State, Track

if TYPE_CHECKING:
    from tracker_ros.tracker import Tracker

# Catching up replays the past at these multiples of the camera's pace, skipping frames as needed. The faster one holds
# as long as it skips no more than a tracker bears well; the slower one is kept whatever it takes.
FAST_PACE, SLOW_PACE, SAFE_SKIP_S = 4.0, 2.0, 0.1
GRID = 256  # corners on a grid of 1/GRID px stay inside the image when turned into centre and size and back


@dataclass(frozen=True)
class Start:
    """A checked selection."""

    id: str
    shot: Shot
    box: Box
    replaces_primary: bool
    label: str = ""


@dataclass
class _Replay:
    """Times on the frames' clock."""

    first: float  # of the frame that the box was drawn on
    began: float  # of the newest frame at that moment
    reached: float


class Targets:
    """Owns the Tracker. Use it from one thread."""

    def __init__(self, tracker: Tracker) -> None:
        self.tracker = tracker
        self.primary = ""
        self.labels: dict[str, str] = {}  # every target's class_id, by its id
        self.behind: dict[str, _Replay] = {}
        self.unproven: dict[str, float] = {}  # late starts with no live frame yet, and their time.monotonic()

    def start(self, start: Start, current: Shot) -> None:
        """Start a target on a frame up to `current`, the last one that the others saw."""
        frame, first = start.shot.read(), not self.labels
        if start.replaces_primary and len(self.labels) >= self.tracker.load.max_targets:
            self.remove(self.primary)
        self.tracker.start(frame, start.box, start.shot.time, start.id)
        if start.replaces_primary:
            self.remove(self.primary)
        if start.replaces_primary or first:
            self.primary = start.id
        self.labels[start.id] = start.label or self.labels.get(start.id, "")
        self._forget_replay(start.id)
        if start.shot is not current:
            self.behind[start.id] = _Replay(start.shot.time, current.time, start.shot.time)
            self.unproven[start.id] = time.monotonic()

    def remove(self, id: str) -> None:
        if id in self.labels:
            self.tracker.stop(id)
            del self.labels[id]
            self._forget_replay(id)
        if id == self.primary:
            self.primary = ""

    def _forget_replay(self, id: str) -> None:
        self.behind.pop(id, None)
        self.unproven.pop(id, None)

    def clear(self) -> None:
        for id in list(self.labels):
            self.remove(id)

    @property
    def live(self) -> list[str]:
        return [id for id in self.labels if id not in self.behind]

    def follow(self, frame: Frame, at: float) -> None:
        """Move the live targets into the newest frame. Call `tracker.learn()` once the result is out."""
        live = self.live
        for id in live:
            self.unproven.pop(id, None)
        self.tracker.update(frame, at, ids=live, learn=False)

    def next_replay(self, shots: Sequence[Shot]) -> tuple[str, Shot]:
        """Choose the next step of catching up, among frames that end with the current one, and count it as done."""
        id, replay = next(iter(self.behind.items()))
        elapsed = shots[-1].time - replay.began
        fast = min(replay.first + FAST_PACE * elapsed, replay.reached + SAFE_SKIP_S + 1e-3)
        goal = max(fast, replay.first + SLOW_PACE * elapsed)
        ahead = [shot for shot in shots if shot.time > replay.reached]
        shot = next((shot for shot in reversed(ahead) if shot.time <= goal), ahead[0])
        replay.reached = shot.time
        del self.behind[id]
        if shot is not shots[-1]:
            self.behind[id] = replay  # at the back, so that several take turns
        return id, shot

    def hand_over(self, successor: Tracker, frame: Frame | None) -> None:
        """Go on with another tracker. No target may be behind. If this raises, nothing has changed."""
        if frame and self.labels:
            successor.take_over(self.tracker, frame)
        self.tracker = successor
        for id in self.labels.keys() - {track.id for track in successor.tracks}:
            self.remove(id)

    def tracks(self, frame: Frame) -> list[Track]:
        """Return every target as it may be published."""
        return [unseen(track) if track.id in self.behind else _inside(track, frame) for track in self.tracker.tracks]

    def predict(self, ahead_s: float, frame: Frame) -> list[Track]:
        tracks = (_inside(track, frame) for track in self.tracker.predict(ahead_s) if track.id not in self.behind)
        return [track for track in tracks if track.box]


def unseen(track: Track, state: State = State.COASTING) -> Track:
    """Return a track of which nothing current is known."""
    return replace(track, box=None, state=State.LOST if track.state == State.LOST else state)


def _inside(track: Track, frame: Frame) -> Track:
    if track.box is None or not all(map(math.isfinite, (*track.box, track.score))):
        return unseen(replace(track, score=track.score if math.isfinite(track.score) else 0.0))
    box = track.box.clipped(frame.width, frame.height)
    box = box and Box.from_corners(*(round(edge * GRID) / GRID for edge in box.corners))
    return replace(track, box=box) if box and box.w and box.h else unseen(track)
