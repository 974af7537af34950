"""The published loop of ATOM and DiMP."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from tracker_ros.box import Box
from tracker_ros.frame import Frame
from tracker_ros.trackers.contract import Candidates, Loop, Query, Sighting
from tracker_ros.trackers.online.crops import Window, box_at
from tracker_ros.trackers.online.memory import Memory
from tracker_ros.trackers.online.peaks import Flag

if TYPE_CHECKING:
    from tracker_ros.trackers.online.model import Evidence, OnlineModel

OVERHANG = 0.3  # how far the target's middle may leave the image, in its own sizes


class OnlineLoop(Loop[Memory]):
    """Takes the peak that the flag allows, fits the box to it, and learns unless in doubt."""

    def __init__(self, model: OnlineModel, frame: Frame, box: Box) -> None:
        self.memory, self.around, self.flag = model.remember(frame, box, as_published=True), box, Flag.NORMAL
        self._model, self._frames = model, 0
        self._measured = box  # this frame's box for learning
        self._fitted = box if model.trusts_first_box else None

    def choose(self, frame: Frame, query: Query[Memory], candidates: Candidates) -> tuple[Box, float]:
        evidence = self._as_published(candidates, self.around)
        score_map, size = evidence.map, np.array(self.around[2:])
        self.flag, peak = score_map.judge(self.around)
        if self.flag is not Flag.NOT_FOUND:
            reach = OVERHANG * size
            box = box_at(np.clip(score_map.place(peak.at), -reach, np.add(reach, (frame.width, frame.height))), *size)
            fitted = self._model.fit(frame, self.memory, evidence, box)
            self._measured, self._fitted = fitted or box, fitted or self._fitted
            self.around = self._fitted or box
        return self.around, peak.score

    def learn(self, frame: Frame, sighting: Sighting[Memory]) -> None:
        self._frames += 1
        hard = self.flag is Flag.HARD_NEGATIVE
        found = hard or self.flag is Flag.NORMAL
        if found:
            evidence = self._as_published(sighting.candidates, sighting.query.around)
            self.memory = self._model.store(self.memory, evidence, self._measured, hard)
        if hard or (self._frames % self._model.train_every == 0 and (found or self._model.trains_in_doubt)):
            self.memory = self._model.train(self.memory, hard)

    def _as_published(self, candidates: Candidates, around: Box) -> Evidence:
        evidence: Evidence = candidates.evidence
        if not self._model.assumes_window:
            return evidence
        asked = Window.around(around)
        return evidence._replace(map=evidence.map._replace(window=asked, origin=asked.centre))
