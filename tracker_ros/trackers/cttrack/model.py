"""CTTrack's per-frame steps, and its published loop."""

from __future__ import annotations

import logging
import math
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from tracker_ros.box import Box
from tracker_ros.encodings import Pixels
from tracker_ros.frame import Frame
from tracker_ros.layers.crops import square_crop
from tracker_ros.layers.folding import load_network, stored_shapes
from tracker_ros.runtime import Runtime
from tracker_ros.trackers.contract import Candidates, Loop, Model, Query, Sighting
from tracker_ros.trackers.cttrack.network import (
    BASE,
    LARGE,
    PATCH,
    TEMPLATE_CONTEXT,
    TEMPLATE_PX,
    TINY,
    Network,
    Variant,
)
from tracker_ros.weights.files import Weights

VARIANTS = {"cttrack-t": TINY, "cttrack-b": BASE, "cttrack-l": LARGE}
TRAINING_ONLY = ("decoder.*", "cross_decoder.*")
EARLY_GRID = 24  # the authors' L first had a search region of 384 pixels
REFRESH_FRAMES, REFRESH_SCORE = 45, 0.9  # the authors' for UAV123, which runs at 30 Hz
_log = logging.getLogger(__name__)


class Templates(NamedTuple):
    first: Pixels  # the crop itself: it sees the recent template, so it is encoded again with each new one
    cache: Tensor  # keys and values of both


def variant_of(weights: Weights) -> Variant:
    variant = VARIANTS[weights.tracker]
    positions = weights.tensors.get("backbone.search_pos_embed")
    if positions is not None and positions.shape[1:2] == (EARLY_GRID**2,):
        variant = variant._replace(grid=EARLY_GRID)
    return variant._replace(score_head=any(key.startswith("score_head.") for key in weights.tensors))


def _window(box: Box, context: float) -> Box:
    side = math.ceil(context * box.side)
    return Box.from_centre(*box.centre, side, side)


class CTTrack(Model[Templates]):
    context = 5.0
    seen_score = 0.5  # the score head is a classifier, trained on as many absent targets as present ones
    learn_every_s = REFRESH_FRAMES / 30

    def __init__(self, weights: Weights, runtime: Runtime) -> None:
        self.variant = variant_of(weights)
        self._search_px, self._exact = self.variant.grid * PATCH, runtime.precision != "fast"
        network = load_network(lambda: Network(self.variant), weights, TRAINING_ONLY).fold()
        if not self.variant.score_head:
            _log.warning("%s has no score head: every box scores 1, so a lost target is never reported", weights.path)
        # The gate takes features into the thousands, which float16 cannot sum.
        gated = bool(weights.built_with.get("class_gate"))
        compile_step = partial(runtime.compile, reduced=not gated, keep_float=network.delicate())
        template, search = (np.zeros((side, side, 3), np.uint8) for side in (TEMPLATE_PX, self._search_px))
        self._encode = compile_step(network.encode, (template, template), to_host=False)
        [(cache,)] = self._encode([(template, template)])
        step = network.gated_search if gated else network.search
        self._search = compile_step(step, (search, cache), batched=True)

    @staticmethod
    def shapes(tracker: str) -> dict[str, tuple[int, ...]]:
        return stored_shapes(lambda: Network(VARIANTS[tracker]))

    def remember(self, frame: Frame, box: Box) -> Templates:
        first = self._crop(frame, _window(box, TEMPLATE_CONTEXT), TEMPLATE_PX)
        return self._templates(first, first)

    def look(self, frame: Frame, queries: Sequence[Query[Templates]]) -> list[Candidates]:
        windows = [_window(query.around, self.context) for query in queries]
        crops = [self._crop(frame, window, self._search_px) for window in windows]
        results = self._search([(crop, query.memory.cache) for crop, query in zip(crops, queries, strict=True)])
        return [self._decode(logits, window) for window, (logits,) in zip(windows, results, strict=True)]

    def learn(self, frame: Frame, sighting: Sighting[Templates]) -> Templates:
        memory = sighting.query.memory
        if not self.variant.score_head or sighting.raw_score <= REFRESH_SCORE:
            return memory
        return self._templates(memory.first, self._crop(frame, _window(sighting.box, TEMPLATE_CONTEXT), TEMPLATE_PX))

    def loop(self, frame: Frame, box: Box) -> PublishedLoop:
        return PublishedLoop(self, frame, box)

    def _crop(self, frame: Frame, window: Box, size: int) -> Pixels:
        left, top = round(window.x), round(window.y)
        return square_crop(frame, left, top, int(window.w), size, (0, 0, 0), exact=self._exact, rim=1)

    def _templates(self, first: Pixels, recent: Pixels) -> Templates:
        [(cache,)] = self._encode([(first, recent)])
        return Templates(first, cache)

    def _decode(self, logits: NDArray[np.float32], window: Box) -> Candidates:
        """One candidate, between the expected corners. They may cross, so the evidence has them as they are."""
        grid = self.variant.grid
        maps = logits[: 2 * grid**2].reshape(2, grid, grid).astype(np.float64)
        chances = np.exp(maps - maps.max((1, 2), keepdims=True))
        marginals = np.stack([chances.sum(1), chances.sum(2)], 1)  # corner, axis, cell
        corners = marginals @ np.arange(grid) / (grid * marginals.sum(2)) * window.w + window[:2]
        score = 0.5 + 0.5 * math.tanh(logits[-1] / 2) if self.variant.score_head else 1.0
        box = np.hstack([corners[0], np.maximum(corners[1] - corners[0], 1)])
        return Candidates(box[None], np.array([score]), corners)


class PublishedLoop(Loop[Templates]):
    """Takes every box, whatever its score, and renews the online template at fixed intervals."""

    SMALLEST_SIDE_PX = 10

    def __init__(self, model: CTTrack, frame: Frame, box: Box) -> None:
        self.memory, self.around = model.remember(frame, box), box
        self._model, self._frames = model, 0

    def choose(self, frame: Frame, query: Query[Templates], candidates: Candidates) -> tuple[Box, float]:
        image, (start, end) = np.array([frame.width, frame.height]), candidates.evidence
        start = np.clip(start, 0, image - self.SMALLEST_SIDE_PX)
        size = np.maximum(np.clip(end, self.SMALLEST_SIDE_PX, image) - start, self.SMALLEST_SIDE_PX)
        self.around = Box(*start.tolist(), *size.tolist())
        return self.around, float(candidates.scores[0])

    def learn(self, frame: Frame, sighting: Sighting[Templates]) -> None:
        self._frames += 1
        if self._frames % REFRESH_FRAMES == 0:
            self.memory = self._model.learn(frame, sighting)
