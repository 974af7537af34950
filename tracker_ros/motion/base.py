"""What the Tracker asks of a target, with motion on or off."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Generator, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from tracker_ros.box import Box
from tracker_ros.frame import Frame
from tracker_ros.motion.camera import Shot
from tracker_ros.settings import MotionSettings
from tracker_ros.track import State, Track
from tracker_ros.trackers.contract import Candidates, Model, Query
from tracker_ros.trajectory import Trajectory, Waypoint
from tracker_ros.weights.calibration import Calibration

Result = TypeVar("Result")
# Work that needs the network. It yields queries and is sent their answers, so that all targets can share a batch.
Looking = Generator[list[Query[Any]], list[Candidates], Result]

USUAL_FRAME_S = 1 / 30  # assumed until stamps tell better


def look_together(model: Model[Any], frame: Frame, jobs: Sequence[Looking[None]]) -> int:
    """Run jobs to their ends, with one batch for each round of their queries. Return how many queries there were."""
    waiting = [(job, queries) for job in jobs if (queries := next(job, None)) is not None]
    count = 0
    while waiting:
        answers = iter(model.look(frame, [query for _, queries in waiting for query in queries]))
        answered, waiting = waiting, []
        for job, queries in answered:
            count += len(queries)
            try:
                waiting.append((job, job.send([next(answers) for _ in queries])))
            except StopIteration:
                continue
    return count


class Target(ABC):
    """One object. Its clock starts at zero and only runs forwards, whatever the stamps do."""

    def __init__(self, id: str, model: Model[Any], calibration: Calibration, shot: Shot, box: Box) -> None:
        self.model, self.calibration, self.size = model, calibration, shot.size
        self.track = Track(id, box, 1.0, State.TRACKING, 1.0)
        self.trajectory = Trajectory()
        self.trajectory.append(Waypoint(0.0, box, 1.0, True))
        self.stamp: float | None = None
        self.time, self.frame_s = 0.0, USUAL_FRAME_S

    def tick(self, stamp: float | None) -> None:
        """Move the clock to a new frame. One whose stamp is missing or not later takes as long as the last."""
        if stamp is not None and self.stamp is not None and stamp > self.stamp:
            self.frame_s = min(max(stamp - self.stamp, 1e-4), 60.0)  # keeps rates and variances finite
        self.stamp = stamp
        self.time += self.frame_s

    def query(self, memory: Any, around: Box) -> Query[Any]:
        return Query(memory, around, self.time, self.trajectory)

    def report(self, box: Box | None, score: float, state: State, raw_score: float) -> None:
        seen = state == State.TRACKING
        unseen_s = 0.0 if seen else self.track.unseen_s + self.frame_s
        self.track = Track(self.track.id, box, score, state, raw_score, unseen_s)
        self.trajectory.append(Waypoint(self.time, box or self.trajectory[-1].box, raw_score, seen))

    def last_view(self) -> tuple[Frame, Box] | None:
        """Return a picture from when the track was last reliable and the target's box in it, if one is kept."""
        return None

    def resume(self, old: Target, shot: Shot) -> None:
        """Take up another target's clock, state and past. `shot` shows about what its last frame did."""
        x, y = self.size[0] / old.size[0], self.size[1] / old.size[1]
        self.stamp, self.time, self.frame_s = old.stamp, old.time, old.frame_s
        self.track = replace(old.track, box=old.track.box and old.track.box.stretched(x, y))
        self.trajectory.clear()
        self.trajectory.extend(point._replace(box=point.box.stretched(x, y)) for point in old.trajectory)

    @abstractmethod
    def follow(self, shot: Shot, settings: MotionSettings, regions: int) -> Looking[None]:
        """Find the target in a frame and `report`. `regions` may be spent on searching for it."""

    @abstractmethod
    def learn(self, shot: Shot) -> Looking[None]:
        """Do what can wait until the result for this frame has gone out."""

    @abstractmethod
    def predict(self, ahead_s: float) -> Box:
        """Return where the whole target is expected this long after the last frame."""
