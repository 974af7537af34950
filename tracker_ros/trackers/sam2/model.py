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
from tracker_ros.trackers.sam2.encoder import Encoder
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
        self._encode = Encoder(network, runtime)
        maps = self._encode.example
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
        [(mask, pointer)] = self._from_box([(*self._encode(frame), self._encode.points(frame, *box.corners))])
        return Memory((mask,), (pointer,))

    def look(self, frame: Frame, queries: Sequence[Query[Memory]]) -> list[Candidates]:
        maps = self._encode(frame) if queries else ()
        # In turns: one target's attention fills a GPU already.
        return [self._find(frame, maps, query) for query in queries]

    def _find(self, frame: Frame, maps: Row, query: Query[Memory]) -> Candidates:
        [(outline, *found)] = self._follow([(*maps, *query.memory.arguments())])
        box = self._encode.box(frame, *np.split(outline[1:] > 0, 2))
        score = 0.5 + 0.5 * math.tanh(outline[0] / 2) if box else 0.0
        return Candidates(np.array([box or query.around], np.float64), np.array([score]), Evidence(maps[-1], *found))

    def learn(self, frame: Frame, sighting: Sighting[Memory]) -> Memory:
        coarse, mask, pointer, presence = sighting.candidates.evidence
        [(encoded,)] = self._memorise([(coarse, mask, presence)])
        return sighting.query.memory.with_frame(encoded, pointer)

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
