"""Collect a model's raw scores on the target and off it, for calibration.

The truth steers every look. A tracking loop would not do: once it has learnt a wrong object, it
gives wrong boxes the scores of right ones.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from tracker_ros.box import Box, iou
from tracker_ros.data.clip import Clip
from tracker_ros.evaluation.composites import other_footage, seeded
from tracker_ros.evaluation.metrics import REGAINED_IOU
from tracker_ros.frame import Frame
from tracker_ros.trackers.contract import Model, Query, Sighting
from tracker_ros.trajectory import Trajectory, Waypoint

PROBES = 40  # frames per clip
JITTER = 0.3  # how far a look may be off the target along each axis, in sides: a prediction's error
PLACES_TRIED = 20


def probe(model: Model[Any], clip: Clip, clips: Sequence[Clip], seed: int = 0) -> Iterator[tuple[float, bool]]:
    """Yield (raw score, whether its box is on the target) from one clip. `clips` lend footage without the target."""
    shown = np.flatnonzero(clip.present)
    if len(shown) < 2:
        return
    random = seeded(seed, "probe", clip)
    indices = shown[np.unique(np.linspace(0, len(shown) - 1, PROBES + 1).round().astype(int))].tolist()
    frames = map(Frame.from_array, clip.read(indices))
    first = next(frames)
    box = Box(*clip.truth[indices[0]].tolist()).selection(first.width, first.height)
    memory, learnt_s, trajectory = model.remember(first, box), 0.0, Trajectory()
    trajectory.append(Waypoint(0.0, box, 1.0, True))
    foreign = Frame.from_array(next(other_footage(clip, clips, random).images()))
    for index, frame in zip(indices[1:], frames, strict=True):
        truth, time = Box(*clip.truth[index].tolist()), (index - indices[0]) / clip.fps

        places = (_anywhere(truth, frame, random) for _ in range(PLACES_TRIED if model.context < math.inf else 0))
        clear = next((place for place in places if iou(place.square(model.context), truth) == 0), None)
        empty = Query(memory, clear or _anywhere(truth, foreign, random), time, trajectory)
        yield float(model.look(frame if clear else foreign, [empty])[0].scores.max()), False

        x, y = truth.centre + truth.side * random.uniform(-JITTER, JITTER, 2)
        query = Query(memory, Box.from_centre(x, y, truth.w, truth.h), time, trajectory)
        (candidates,) = model.look(frame, [query])
        right = np.flatnonzero(iou(candidates.boxes, truth) >= REGAINED_IOU)
        if len(right):
            best = int(right[candidates.scores[right].argmax()])
            raw_score, box = float(candidates.scores[best]), model.refine(frame, query, candidates, best)
            yield raw_score, True
            if time - learnt_s >= model.learn_every_s:  # so that the memory is as fresh as in flight
                memory, learnt_s = model.learn(frame, Sighting(query, candidates, box, raw_score)), time
            trajectory.append(Waypoint(time, box, raw_score, True))


def _anywhere(box: Box, frame: Frame, random: np.random.Generator) -> Box:
    return Box.from_centre(random.uniform(0, frame.width), random.uniform(0, frame.height), box.w, box.h)
