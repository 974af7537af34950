"""A target with motion off: the tracker's published loop decides everything."""

from __future__ import annotations

from typing import Any

from tracker_ros.box import Box
from tracker_ros.motion.base import Looking, Target
from tracker_ros.motion.camera import Shot
from tracker_ros.settings import MotionSettings
from tracker_ros.track import State
from tracker_ros.trackers.contract import Model, Sighting
from tracker_ros.weights.calibration import Calibration, chance


class PlainTarget(Target):
    """Has a box in every frame, and is never `lost`. A box with a low score is `coasting`, so it is no detection."""

    def __init__(self, id: str, model: Model[Any], calibration: Calibration, shot: Shot, box: Box) -> None:
        super().__init__(id, model, calibration, shot, box)
        self._loop = model.loop(shot.frame, box)
        self._sighting: Sighting[Any] | None = None

    def follow(self, shot: Shot, settings: MotionSettings, regions: int) -> Looking[None]:
        query = self.query(self._loop.memory, self._loop.around)
        (candidates,) = yield [query]
        box, raw_score = self._loop.choose(shot.frame, query, candidates)
        score = chance(self.calibration.log_odds(raw_score))
        self.report(box, score, State.TRACKING if score >= settings.tracking_score else State.COASTING, raw_score)
        self._sighting = Sighting(query, candidates, box, raw_score)

    def learn(self, shot: Shot) -> Looking[None]:
        sighting, self._sighting = self._sighting, None
        if sighting:
            self._loop.learn(shot.frame, sighting)
        yield from ()

    def predict(self, ahead_s: float) -> Box:
        return self.trajectory[-1].box

    def resume(self, old: Target, shot: Shot) -> None:
        super().resume(old, shot)
        self._loop.around = self.trajectory[-1].box
