"""SAM 2.1 as a tracker: the box around the mask that it follows."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from tracker_ros.box import Box
from tracker_ros.frame import Frame
from tracker_ros.layers.folding import stored_shapes
from tracker_ros.runtime import Row, Runtime
from tracker_ros.trackers.contract import Candidates, Loop, Model, Query, Sighting
from tracker_ros.trackers.sam2.attention import MASKS, POINTERS, age_codes
from tracker_ros.trackers.sam2.encoder import Encoded, Encoder
from tracker_ros.trackers.sam2.network import IMAGE_PX, Network, build
from tracker_ros.weights.files import Weights


class Memory(NamedTuple):
    """The first frame's mask and pointer, then the latest frames', newest first. It keeps only what is attended to."""

    masks: tuple[Tensor, ...]
    pointers: tuple[Tensor, ...]
    frames: int = 1  # taken in so far

    def with_frame(self, mask: Tensor, pointer: Tensor) -> Memory:
        masks = self.masks[0], mask, *self.masks[1 : MASKS - 1]
        return Memory(masks, (self.pointers[0], pointer, *self.pointers[1 : POINTERS - 1]), self.frames + 1)

    def arguments(self) -> Row:
        """Return it as `MemoryAttention` takes it."""
        slots = (self.masks, MASKS), (self.pointers, POINTERS)
        filled = np.concatenate([np.arange(count) < len(held) for held, count in slots])
        masks, pointers = (torch.stack([*held, *[held[0]] * (count - len(held))]) for held, count in slots)
        return masks, pointers, age_codes(self.frames), filled


class Evidence(NamedTuple):
    coarse: Tensor
    mask: Tensor
    pointer: Tensor
    presence: Tensor


class Sam2(Model[Memory]):
    context = math.inf
    seen_score = 0.5
    learn_every_s = 0.025  # every frame at 30 Hz, and a faster camera does not forget faster

    def __init__(self, weights: Weights, runtime: Runtime, image_px: int = IMAGE_PX) -> None:
        """image_px: a multiple of 32. The weights were trained at the default."""
        network = Network(weights, image_px)
        self.encode = Encoder(network, runtime)
        maps = self.encode.example
        example = *maps, np.zeros((2, 2), np.float32)
        self._from_box = runtime.compile(network.from_box, example, to_host=False, exportable=False)
        [(mask, pointer)] = self._from_box([example])
        example = *maps, *Memory((mask,), (pointer,)).arguments()
        self._follow = runtime.compile(network.follow, example)
        example = maps[-1], mask.new_zeros(1, image_px // 4, image_px // 4), mask.new_zeros(1)
        self._memorise = runtime.compile(network.memorise, example, to_host=False, exportable=False)

    @staticmethod
    def shapes(tracker: str) -> dict[str, tuple[int, ...]]:
        return stored_shapes(build)

    def remember(self, frame: Frame, box: Box) -> Memory:
        return self.prompt(self.encode(frame), box)

    def look(self, frame: Frame, queries: Sequence[Query[Memory]]) -> list[Candidates]:
        if not queries:
            return []
        encoded, answers = self.encode(frame), []
        for query in queries:  # in turns: one target's attention fills a GPU already
            box, score, evidence = self._find(encoded, query.memory)
            answers.append(Candidates(np.array([box or query.around], np.float64), np.array([score]), evidence))
        return answers

    def learn(self, frame: Frame, sighting: Sighting[Memory]) -> Memory:
        return self._with_evidence(sighting.query.memory, sighting.candidates.evidence)

    def prompt(self, frame: Encoded, box: Box) -> Memory:
        """`remember`, for a frame that is encoded already."""
        [(mask, pointer)] = self._from_box([(*frame.maps, frame.points(*box.corners))])
        return Memory((mask,), (pointer,))

    def advance(self, frame: Encoded, memory: Memory) -> tuple[Box | None, Memory]:
        """Take one step of the published loop. The box is None while the object is absent."""
        box, score, evidence = self._find(frame, memory)
        return box if score > self.seen_score else None, self._with_evidence(memory, evidence)

    def _find(self, frame: Encoded, memory: Memory) -> tuple[Box | None, float, Evidence]:
        [(outline, *found)] = self._follow([(*frame.maps, *memory.arguments())])
        box = frame.box(*np.split(outline[1:] > 0, 2))
        return box, 0.5 + 0.5 * math.tanh(outline[0] / 2) if box else 0.0, Evidence(frame.maps[-1], *found)

    def _with_evidence(self, memory: Memory, evidence: Evidence) -> Memory:
        [(mask,)] = self._memorise([(evidence.coarse, evidence.mask, evidence.presence)])
        return memory.with_frame(mask, evidence.pointer)

    def loop(self, frame: Frame, box: Box) -> StreamLoop:
        return StreamLoop(self, frame, box)


class StreamLoop(Loop[Memory]):
    """Remembers every frame, also one without the object, whose box then stays where it was."""

    def __init__(self, model: Sam2, frame: Frame, box: Box) -> None:
        self.memory, self.around, self._model = model.remember(frame, box), box, model

    def choose(self, frame: Frame, query: Query[Memory], candidates: Candidates) -> tuple[Box, float]:
        score = float(candidates.scores[0])
        if score > self._model.seen_score:
            self.around = candidates.box(0)
        return self.around, score

    def learn(self, frame: Frame, sighting: Sighting[Memory]) -> None:
        self.memory = self._model.learn(frame, sighting)
