"""The per-frame steps of ATOM and DiMP, apart from how each trains its classifier."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from tracker_ros.box import Box
from tracker_ros.frame import Frame
from tracker_ros.layers.correlation import CELLS, TAPS
from tracker_ros.layers.folding import load_network, stored_shapes
from tracker_ros.layers.iou_head import Ascent
from tracker_ros.runtime import Row, Runtime
from tracker_ros.trackers.contract import Candidates, Model, Query, Sighting
from tracker_ros.trackers.online import proposals
from tracker_ros.trackers.online.crops import CELL_PX, CONTEXT, CROP_PX, View, Window, crop, position
from tracker_ros.trackers.online.draws import Draws
from tracker_ros.trackers.online.loop import OnlineLoop
from tracker_ros.trackers.online.memory import Classifier, Memory, Samples
from tracker_ros.trackers.online.network import UNUSED, OnlineNetwork
from tracker_ros.trackers.online.peaks import FOUND_SCORE, ScoreMap, distracts
from tracker_ros.weights.files import Weights

MOST_CANDIDATES = 8
RATE, HARD_NEGATIVE_RATE = 0.01, 0.02
DROPOUT = 0.2
SHIFT_RANGE_PX = 96
PAPER_FPS = 30  # of the footage that the authors' intervals were chosen on
# The authors leave a box's size free, so it can shrink or grow until it is no number.
SMALLEST_SIDE_PX, LARGEST_SIDE_IMAGES = 1.0, 4.0


class Evidence(NamedTuple):
    map: ScoreMap
    fine: Tensor
    coarse: Tensor
    features: Tensor


class OnlineModel(Model[Memory]):
    context = CONTEXT
    seen_score = FOUND_SCORE
    learn_every_s = 0.75 / PAPER_FPS  # every frame at that rate, and a faster camera does not forget faster

    build: ClassVar[Callable[[], OnlineNetwork]]
    views: ClassVar[Sequence[View]]
    dropouts: ClassVar[int]  # further first samples, each the plain view with channels left out
    train_every: ClassVar[int]  # frames

    # In the published loop:
    assumes_window: ClassVar[bool]  # every crop is taken to lie where it was asked for
    trains_in_doubt: ClassVar[bool]  # a scheduled update happens whatever the frame's flag
    trusts_first_box: ClassVar[bool]  # it falls back on that box when the IoU-Net has never given one

    def __init__(self, weights: Weights, runtime: Runtime) -> None:
        self.draws, self._device = Draws(), runtime.device
        network = load_network(type(self).build, weights, UNUSED)
        network.fold()
        head, ascent = network.bb_regressor, Ascent(network.bb_regressor)
        self._compile_training(runtime, network)

        self._blank_filter = self._zeros(TAPS**2, network.channels)
        example = np.zeros((CROP_PX, CROP_PX, 3), np.float32), self._blank_filter
        self._look = runtime.compile(
            network.look, example, batched=True, keep_float=network.feature_extractor.sensitive()
        )
        [(_, fine, coarse, _)] = self._look([example])
        boxes = np.full((1 + proposals.COPIES, 4), CROP_PX / 3, np.float32)
        self._modulate = runtime.compile(head.modulation, (fine, coarse, boxes[0]), to_host=False, exportable=False)
        [(modulation,)] = self._modulate([(fine, coarse, boxes[0])])
        # A step of its own, because a region that is only searched never needs it.
        self._rating_maps = runtime.compile(head.rating_maps, (fine, coarse, modulation), to_host=False)
        [maps] = self._rating_maps([(fine, coarse, modulation)])
        self._climb = runtime.compile(ascent.climb, (*maps, boxes), reduced=False)

    @classmethod
    def shapes(cls, tracker: str) -> dict[str, tuple[int, ...]]:
        return stored_shapes(cls.build)

    def remember(self, frame: Frame, box: Box, as_published: bool = False) -> Memory:
        """`as_published`: reckon with the window that was asked for, which is up to a pixel off the crop's own."""
        asked = Window.around(box)
        centre = position(box) if self.assumes_window else asked.centre
        wide, window = crop(frame, centre, 2 * CROP_PX * asked.scale, 2 * CROP_PX)
        window = asked if as_published else window
        drawn = self.draws.uniform("shift", (sum(view.shift is None for view in self.views), 2))
        at_random = iter(np.trunc(SHIFT_RANGE_PX * (drawn[:, ::-1] - 0.5)))
        shifts = np.array([view.shift or next(at_random) for view in self.views] + [(0, 0)] * self.dropouts)
        seen = self._look(
            [(view.of(wide, shift), self._blank_filter) for view, shift in zip(self.views, shifts, strict=False)]
        )
        _, fine, coarse, plain = seen[0]
        kept = self.draws.uniform("dropout", (self.dropouts, plain.shape[-1])) >= DROPOUT
        features = [*(row[-1] for row in seen), *(plain * self._tensor(kept[:, None, None] / (1 - DROPOUT)))]
        target = window.to_crop(box)
        boxes = (np.pad(shifts, ((0, 0), (0, 2))) + target).astype(np.float32)
        [(modulation,)] = self._modulate([(fine, coarse, boxes[0])])
        centres = ((shifts + target.centre) / CELL_PX).astype(np.float32)
        return Memory(*self._train_first(features, boxes, centres), modulation)

    def look(self, frame: Frame, queries: Sequence[Query[Memory]]) -> list[Candidates]:
        crops = [crop(frame, position(query.around), CONTEXT * query.around.side, CROP_PX) for query in queries]
        rows = [(pixels, query.memory.classifier.filter) for (pixels, _), query in zip(crops, queries, strict=True)]
        found = []
        for query, (_, window), (scores, *maps) in zip(queries, crops, self._look(rows), strict=True):
            refined, cell_px = self._upsampled(np.nan_to_num(scores, posinf=0, neginf=0))
            score_map = ScoreMap(refined, cell_px, window, position(query.around))
            cells, peaks = score_map.summits(MOST_CANDIDATES)
            size = np.broadcast_to(query.around[2:], cells.shape)
            boxes = np.hstack([score_map.place(score_map.between_cells(cells)) - (size - 1) / 2, size])
            found.append(Candidates(boxes, peaks, Evidence(score_map, *maps)))
        return found

    def refine(self, frame: Frame, query: Query[Memory], candidates: Candidates, index: int) -> Box:
        box = candidates.box(index)
        return self.fit(frame, query.memory, candidates.evidence, box) or box

    def fit(self, frame: Frame, memory: Memory, evidence: Evidence, box: Box) -> Box | None:
        """Let the IoU-Net move and reshape a box. Return None if nothing plausible comes of it."""
        window = evidence.map.window
        jitter = self.draws.uniform("jitter", (proposals.COPIES, 4), memory.samples.added)
        [maps] = self._rating_maps([(evidence.fine, evidence.coarse, memory.modulation)])
        [(rated,)] = self._climb([(*maps, proposals.scatter(window.to_crop(box), jitter))])
        merged = proposals.merge(rated)
        if merged is None:
            return None
        box = window.to_image(merged)
        largest = LARGEST_SIDE_IMAGES * max(frame.width, frame.height)
        return Box.from_centre(*box.centre, *(min(max(side, SMALLEST_SIDE_PX), largest) for side in box[2:]))

    def learn(self, frame: Frame, sighting: Sighting[Memory]) -> Memory:
        query, evidence = sighting.query, sighting.candidates.evidence
        other = evidence.map.highest_beside(evidence.map.cell(position(sighting.box)), query.around)
        hard = distracts(other, sighting.raw_score)
        memory = self.store(query.memory, evidence, sighting.box, hard)
        if hard or query.time - memory.trained_s > (self.train_every - 0.5) / PAPER_FPS:
            return self.train(memory, hard)._replace(trained_s=query.time)
        return memory

    def store(self, memory: Memory, evidence: Evidence, box: Box, hard: bool) -> Memory:
        """Add a look to the samples, with the target in this box. `hard`: it also holds a distractor."""
        centre = np.divide(evidence.map.window.to_crop(box).centre, CELL_PX)
        sample = self._sample(memory.classifier, evidence.features)
        return memory._replace(samples=memory.samples.with_sample(sample, centre, HARD_NEGATIVE_RATE if hard else RATE))

    def loop(self, frame: Frame, box: Box) -> OnlineLoop:
        return OnlineLoop(self, frame, box)

    @abstractmethod
    def train(self, memory: Memory, hard: bool) -> Memory:
        """Continue training the classifier on the samples. `hard`: because of a distractor, not of the schedule."""

    @abstractmethod
    def _compile_training(self, runtime: Runtime, network: Any) -> None:
        """Called while the network is still in float32."""

    @abstractmethod
    def _train_first(
        self, features: Sequence[Tensor], boxes: NDArray[np.float32], centres: NDArray[np.float32]
    ) -> tuple[Classifier, Samples]:
        """Learn from the first frame's samples, given the target's box in each, and its centre in cells."""

    def _upsampled(self, scores: NDArray[np.float32]) -> tuple[NDArray[np.float32], int]:
        """Return the map that peaks are sought in, and its cells' side in crop pixels."""
        return scores, CELL_PX

    def _sample(self, classifier: Classifier, features: Tensor) -> Tensor:
        """Return what is stored of features."""
        return features

    def _tensor(self, values: NDArray[np.float64]) -> Tensor:
        return torch.tensor(values, dtype=torch.float32, device=self._device)

    def _zeros(self, *shape: int) -> Tensor:
        return torch.zeros(shape, device=self._device)

    def _blank_samples(self, slots: int, channels: int) -> Row:
        return Samples.first([self._zeros(CELLS, CELLS, channels)], np.zeros((1, 2), np.float32), slots).arguments()
