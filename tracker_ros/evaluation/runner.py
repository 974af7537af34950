"""Play a clip to a tracker and record what it says."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from time import perf_counter
from typing import Any, Protocol

import numpy as np

from tracker_ros.box import Box
from tracker_ros.data.clip import Clip
from tracker_ros.errors import InputError
from tracker_ros.track import State, Track


class Follower(Protocol):
    """What is measured: a `Tracker`, or a baseline with the same methods."""

    def start(self, image: Any, box: Box, time: float | None = None) -> str: ...

    def update(self, image: Any, time: float, *, learn: bool = True) -> list[Track]: ...

    def learn(self) -> None: ...

    def stop(self) -> object: ...


@dataclass(frozen=True, eq=False)
class Run:
    """A tracker's answers on one clip, a row per frame. The first row is the box that it was given."""

    clip: Clip
    size: tuple[int, int]  # width, height
    boxes: np.ndarray  # (frames, 4), NaN while lost
    tracking: np.ndarray  # bool: seen, rather than coasting or lost
    scores: np.ndarray
    raw_scores: np.ndarray
    seconds: np.ndarray  # spent on each frame; NaN where it was dropped

    def known(self) -> Run:
        """Return the run without the frames whose label is doubtful."""
        kept = np.flatnonzero(self.clip.known)
        rows = (each[kept] for each in (self.boxes, self.tracking, self.scores, self.raw_scores, self.seconds))
        return Run(self.clip.select(kept.tolist()), self.size, *rows)


def passes(clip: Clip, starts: int = 1, reverse: bool = False, every: int = 1) -> list[Clip]:
    """Return the ways to play a clip, each beginning on a frame that shows the target.

    They begin at `starts` evenly spaced frames and run to the end; with `reverse`, as many run from
    the other end. `every` keeps one frame in so many.
    """
    played = []
    for whole in (clip, clip[::-1]) if reverse else (clip,):
        shown = np.flatnonzero(whole.present)
        if not len(shown):
            raise InputError(f"the clip {clip.name} never shows its target")
        firsts = sorted({int(shown[len(shown) * number // starts]) for number in range(starts)})
        played += [whole[first::every] for first in firsts]
    return played


def run(
    tracker: Follower,
    clip: Clip,
    real_time: bool = False,
    latency_s: float | None = None,
    on_frame: Callable[[], object] = lambda: None,
) -> Run:
    """Start the tracker on the clip's first box, and feed it the other frames.

    With `real_time`, frames arrive at the clip's rate and a busy tracker goes on with the newest
    one. Each frame is then answered by the last result that is ready before the next frame arrives.
    `latency_s` replaces the measured time of an update, to stand in for another computer.
    """
    images, times = clip.images(), clip.times.tolist()
    first = next(images)
    tracker.stop()
    began = perf_counter()
    try:
        target = tracker.start(first, Box(*clip.truth[0].tolist()), time=times[0])
    except InputError as error:
        raise InputError(f"cannot start on the clip {clip.name}: {error}") from None
    seconds = np.full(len(clip), np.nan)
    seconds[0] = perf_counter() - began
    tracks = [Track(target, Box(*clip.truth[0].tolist()), 1.0, State.TRACKING, 1.0)]
    ready = [0.0]  # when each of `tracks` came out, on the clip's clock
    on_frame()
    for index, image in enumerate(images, 1):
        superseded = real_time and index + 1 < len(clip) and ready[-1] >= times[index + 1]
        if not superseded:
            began = perf_counter()
            (track,) = tracker.update(image, times[index])
            seconds[index] = perf_counter() - began
            tracks.append(track)
            ready.append(max(ready[-1], times[index]) + (seconds[index] if latency_s is None else latency_s))
        on_frame()
    if real_time:
        tracks = [tracks[newest] for newest in np.searchsorted(ready, clip.times + 1 / clip.fps) - 1]
    return Run(
        clip,
        size=(first.shape[1], first.shape[0]),
        boxes=np.array([track.box or (np.nan,) * 4 for track in tracks], float),
        tracking=np.array([track.state == State.TRACKING for track in tracks]),
        scores=np.array([track.score for track in tracks], float),
        raw_scores=np.array([track.raw_score for track in tracks], float),
        seconds=seconds,
    )
