"""The public Tracker: targets, their states, one update per frame."""

from __future__ import annotations

import math
import os
from collections.abc import Collection, Sequence
from dataclasses import replace
from time import perf_counter
from typing import Any

from tracker_ros import trackers
from tracker_ros.box import Box
from tracker_ros.errors import InputError
from tracker_ros.frame import Frame
from tracker_ros.motion.base import Target, look_together
from tracker_ros.motion.camera import Shot
from tracker_ros.motion.plain import PlainTarget
from tracker_ros.motion.target import MotionTarget
from tracker_ros.runtime import Runtime
from tracker_ros.settings import LoadSettings, MotionSettings
from tracker_ros.track import Track
from tracker_ros.trajectory import Waypoint
from tracker_ros.weights.calibration import Calibration
from tracker_ros.weights.files import Weights, load_weights

FEWEST_REGIONS, MOST_REGIONS = 2, 15  # searched in one frame, whatever the budget


class Tracker:
    """Follows targets through the frames of one camera. Use it from one thread at a time.

    An image is a `Frame`, or an array as OpenCV gives it. Bad input raises InputError and changes nothing.
    """

    def __init__(
        self,
        name: str = "auto",
        *,
        weights: str | os.PathLike[str] | Weights | None = None,
        settings: MotionSettings | None = None,
        **load: Any,
    ) -> None:
        """Load and warm up a tracker. `load` takes the other fields of `LoadSettings`.

        With `weights`, `auto` is the tracker that the file names.
        """
        self.name = trackers.resolve(name, weights)
        self.load = LoadSettings(**load)
        if self.load.provider != "auto":
            trackers.require_onnx(self.name)
        self.settings = settings or MotionSettings()
        self.runtime = Runtime(self.load.device, self.load.precision, self.load.threads, provider=self.load.provider)
        if not isinstance(weights, Weights):
            weights = load_weights(self.name, os.fspath(weights or ""))
        self.weights_path, self.weights_sha256 = weights.path, weights.sha256
        self.model = trackers.model_class(self.name)(weights, self.runtime)
        self.calibration = Calibration.load(weights.path, weights.sha256)
        self._scale = self.calibration or Calibration.around(self.model.seen_score, self.model.sharpness)
        self._targets: dict[str, Target] = {}
        self._unlearnt: Shot | None = None
        self._started = self._searches = 0
        self._region_s = math.inf  # what one look has lately cost

    def __str__(self) -> str:
        return f"{self.name} on {self.runtime}"

    @property
    def tracks(self) -> list[Track]:
        """Every target's latest result, in the order in which they were started."""
        return [target.track for target in self._targets.values()]

    def start(self, image: Any, box: Sequence[float], time: float | None = None, id: str | None = None) -> str:
        """Add a target and return its id, which is new unless given. A known id starts afresh on this box."""
        shot = _shot(image, time)
        if len(box) != len(Box._fields):
            raise InputError(f"a box is four numbers, x, y, w and h, not {box!r}")
        box = Box(*map(float, box)).selection(*shot.size)
        if id not in self._targets and len(self._targets) >= self.load.max_targets:
            raise InputError(f"there are already {self.load.max_targets} targets, which is max_targets")
        self.learn()
        while id is None:
            self._started += 1
            id = None if str(self._started) in self._targets else str(self._started)
        self._targets[id] = self._target(id, shot, box)
        self._targets[id].stamp = time
        return id

    def update(
        self, image: Any, time: float | None = None, *, ids: Collection[str] | None = None, learn: bool = True
    ) -> list[Track]:
        """Follow every target, or those in `ids`, into a frame taken at `time` seconds.

        With `learn=False` the result comes sooner. Call `learn` after using it, and leave the image as it is till then.
        """
        shot = _shot(image, time)
        self.learn()
        targets = [self._resized(id, shot) for id in self._targets if ids is None or id in ids]
        # Unseen targets take turns with the whole budget, so that the cost does not grow with their number.
        unseen = [target for target in targets if target.track.unseen_s]
        self._searches += bool(unseen)
        searcher = unseen[self._searches % len(unseen)] if unseen else None
        regions = min(max(int(self.settings.search_budget_ms / 1000 / self._region_s), FEWEST_REGIONS), MOST_REGIONS)
        for target in targets:
            target.tick(time)
        began = perf_counter()
        jobs = [target.follow(shot, self.settings, regions if target is searcher else 0) for target in targets]
        if looks := look_together(self.model, shot.frame, jobs):
            self._region_s = (perf_counter() - began) / looks
        self._unlearnt = shot
        if learn:
            self.learn()
        return [target.track for target in targets]

    def learn(self) -> None:
        """Do the learning that the last update put off."""
        shot, self._unlearnt = self._unlearnt, None
        if shot:
            look_together(self.model, shot.frame, [target.learn(shot) for target in self._targets.values()])

    def predict(self, ahead_s: float = 0.0) -> list[Track]:
        """Return the targets that are not lost, with filtered boxes for `ahead_s` after their last frame.

        Unlike those of `update`, these boxes keep the target's whole size where the frame's edge cuts it.
        """
        targets = (target for target in self._targets.values() if target.track.box)
        return [replace(target.track, box=target.predict(max(ahead_s, 0.0))) for target in targets]

    def trajectory(self, id: str) -> list[Waypoint]:
        """Return a target's recent past, oldest first, with times in seconds since it was started."""
        return list(self._targets[id].trajectory)

    def take_over(self, other: Tracker, image: Any) -> None:
        """Continue another tracker's targets under their ids. `image` is the last frame that it saw."""
        shot = Shot(Frame.from_array(image))
        self._targets = {id: self._successor(target, shot) for id, target in other._targets.items()}
        self._started, self._unlearnt = other._started, None

    def stop(self, id: str | None = None) -> None:
        """Forget one target, or all."""
        self._targets = {key: target for key, target in self._targets.items() if id not in (None, key)}

    def _target(self, id: str, shot: Shot, box: Box) -> Target:
        return (MotionTarget if self.load.motion else PlainTarget)(id, self.model, self._scale, shot, box)

    def _resized(self, id: str, shot: Shot) -> Target:
        if self._targets[id].size != shot.size:
            self._targets[id] = self._successor(self._targets[id], shot)
        return self._targets[id]

    def _successor(self, old: Target, shot: Shot) -> Target:
        """Start a target anew on this model and at this shot's resolution, from its last good view."""
        frame, box = old.last_view() or (shot.frame, old.predict(0.0))
        source = old.size if frame is shot.frame else (frame.width, frame.height)
        if (frame.width, frame.height) != shot.size:
            frame = Frame.from_array(frame.sample(Box(0, 0, *source), shot.size))
        new = self._target(old.track.id, Shot(frame), box.stretched(shot.size[0] / source[0], shot.size[1] / source[1]))
        new.resume(old, shot)
        return new


def _shot(image: Any, time: float | None) -> Shot:
    if time is not None and not math.isfinite(time):
        raise InputError(f"time must be a finite number of seconds, not {time}")
    return Shot(Frame.from_array(image))
