"""The public Tracker: targets, their states, one update per frame."""

from __future__ import annotations

import os
from collections.abc import Collection, Sequence
from typing import Any

from tracker_ros import trackers
from tracker_ros.box import Box
from tracker_ros.errors import InputError
from tracker_ros.frame import Frame
from tracker_ros.motion.plain import PlainTarget
from tracker_ros.runtime import Runtime
from tracker_ros.settings import LoadSettings, MotionSettings
from tracker_ros.track import Track
from tracker_ros.trajectory import Waypoint
from tracker_ros.weights.calibration import Calibration
from tracker_ros.weights.files import Weights, load_weights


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
        """Load and warm up a tracker. `load` takes the other fields of `LoadSettings`."""
        self.name = trackers.resolve(name)
        self.load = LoadSettings(**load)
        self.settings = settings or MotionSettings()
        self.runtime = Runtime(self.load.device, self.load.precision, self.load.threads)
        if not isinstance(weights, Weights):
            weights = load_weights(self.name, os.fspath(weights or ""))
        self.weights_path, self.weights_sha256 = weights.path, weights.sha256
        self.model = trackers.model_class(self.name)(weights, self.runtime)
        self.calibration = Calibration.load(weights.path, weights.sha256)
        self._scale = self.calibration or Calibration(self.model.seen_score, 3 / self.model.seen_score)
        self._targets: dict[str, PlainTarget] = {}
        self._times: dict[str, float | None] = {}
        self._unlearnt: Frame | None = None
        self._started = 0

    def __str__(self) -> str:
        return f"{self.name} on {self.runtime}"

    @property
    def tracks(self) -> list[Track]:
        """Every target's latest result, in the order in which they were started."""
        return [target.track for target in self._targets.values()]

    def start(self, image: Any, box: Sequence[float], time: float | None = None, id: str | None = None) -> str:
        """Add a target and return its id, which is new unless given. A known id starts afresh on this box."""
        frame = Frame.from_array(image)
        box = Box(*map(float, box)).selection(frame.width, frame.height)
        if id not in self._targets and len(self._targets) >= self.load.max_targets:
            raise InputError(f"there are already {self.load.max_targets} targets, which is max_targets")
        self.learn()
        while id is None:
            self._started += 1
            id = None if str(self._started) in self._targets else str(self._started)
        self._targets[id] = PlainTarget(id, self.model, self._scale, frame, box)
        self._times[id] = time
        return id

    def update(
        self, image: Any, time: float | None = None, *, ids: Collection[str] | None = None, learn: bool = True
    ) -> list[Track]:
        """Follow every target, or those in `ids`, into a frame taken at `time` seconds.

        With `learn=False` the result comes sooner. Call `learn` after using it, and leave the image as it is till then.
        """
        frame = Frame.from_array(image)
        self.learn()
        targets, queries = [], []
        for id, target in self._targets.items():
            if ids is None or id in ids:
                last, self._times[id] = self._times[id], time
                targets.append(target)
                queries.append(
                    target.query(time - last if time is not None and last is not None and time > last else 1 / 30)
                )
        found = self.model.look(frame, queries)
        tracks = [t.observe(frame, q, c, self.settings) for t, q, c in zip(targets, queries, found, strict=True)]
        self._unlearnt = frame
        if learn:
            self.learn()
        return tracks

    def learn(self) -> None:
        """Do the learning that the last update put off."""
        frame, self._unlearnt = self._unlearnt, None
        if frame:
            for target in self._targets.values():
                target.learn(frame)

    def predict(self, ahead_s: float) -> list[Track]:
        """Return the filtered boxes of the targets that are not lost, `ahead_s` after their last frame."""
        return [track for track in self.tracks if track.box]

    def trajectory(self, id: str) -> list[Waypoint]:
        """Return a target's recent past, oldest first, with times in seconds since it was started."""
        return list(self._targets[id].trajectory)

    def take_over(self, other: Tracker, image: Any) -> None:
        """Continue another tracker's targets under their ids. `image` is the last frame that it saw."""
        for track in other.tracks:
            if track.box:
                self.start(image, track.box, other._times[track.id], track.id)
        self._started = other._started

    def stop(self, id: str | None = None) -> None:
        """Forget one target, or all."""
        for key in list(self._targets) if id is None else [id]:
            self._targets.pop(key, None)
            self._times.pop(key, None)
