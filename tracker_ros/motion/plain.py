"""A target with motion off: the tracker's published loop decides everything."""

from __future__ import annotations

from typing import Any

from tracker_ros.box import Box
from tracker_ros.frame import Frame
from tracker_ros.settings import MotionSettings
from tracker_ros.track import State, Track
from tracker_ros.trackers.contract import Candidates, Model, Query, Sighting
from tracker_ros.trajectory import Trajectory, Waypoint
from tracker_ros.weights.calibration import Calibration


class PlainTarget:
    """Has a box in every frame, and is never `lost`. A box with a low score is `coasting`, so it is no detection."""

    def __init__(self, id: str, model: Model[Any], calibration: Calibration, frame: Frame, box: Box) -> None:
        self._loop, self._calibration = model.loop(frame, box), calibration
        self.track = Track(id, box, 1.0, State.TRACKING, 1.0)
        self.trajectory = Trajectory()
        self.trajectory.append(Waypoint(0.0, box, 1.0, True))
        self._sighting: Sighting[Any] | None = None

    def query(self, elapsed_s: float) -> Query[Any]:
        return Query(self._loop.memory, self._loop.around, self.trajectory[-1].time + elapsed_s, self.trajectory)

    def observe(self, frame: Frame, query: Query[Any], candidates: Candidates, settings: MotionSettings) -> Track:
        box, raw = self._loop.choose(frame, query, candidates)
        score = float(self._calibration(raw))
        seen = score >= settings.tracking_score
        unseen_s = 0.0 if seen else self.track.unseen_s + query.time - self.trajectory[-1].time
        self.track = Track(self.track.id, box, score, State.TRACKING if seen else State.COASTING, raw, unseen_s)
        self.trajectory.append(Waypoint(query.time, box, raw, seen))
        self._sighting = Sighting(query, candidates, box, raw)
        return self.track

    def learn(self, frame: Frame) -> None:
        if self._sighting:
            self._loop.learn(frame, self._sighting)
            self._sighting = None
