"""Where ATOM's steps differ from DiMP's."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from tracker_ros.layers.correlation import CELLS, TAPS
from tracker_ros.runtime import Runtime
from tracker_ros.trackers.atom.gauss_newton import GaussNewton
from tracker_ros.trackers.atom.network import Network
from tracker_ros.trackers.online.crops import CELL_PX, CROP_PX, PLAIN_VIEWS, View
from tracker_ros.trackers.online.memory import Classifier, Memory, Samples
from tracker_ros.trackers.online.model import OnlineModel

SLOTS, PROJECTED_CHANNELS, FIRST_STEPS = 250, 64, 6
_LAGS = np.arange(CROP_PX)[:, None] / CELL_PX - np.arange(CELLS)  # in cells
_FREQUENCIES = 2 * np.pi / CELLS * np.arange(-CELLS // 2, CELLS // 2 + 1)
# Fourier interpolation from cells to crop pixels, along one axis.
UPSAMPLING = (np.cos(_LAGS[..., None] * _FREQUENCIES).sum(-1) / CELLS).astype(np.float32)


class Atom(OnlineModel):
    # A target that is held scores about 0.6, not 0.85 as with the others. This makes that as sure, and asks 0.36 of a
    # find elsewhere: on the training clips, the score that parts the target from the best of an empty region.
    sharpness = 4.5
    build = Network
    views = (
        *PLAIN_VIEWS,
        *(View(blur=blur) for blur in ((0.2, 2), (2, 0.2), (1, 3), (3, 1), (2, 2))),
        *(View(degrees=degrees) for degrees in (5, -5, 10, -10, 20, -20, 30, -30, 45, -45, -60, 60)),
    )
    dropouts = 7
    train_every = 10
    assumes_window = trains_in_doubt = trusts_first_box = True

    def _compile_training(self, runtime: Runtime, network: Network) -> None:
        solver, count = GaussNewton(), len(self.views) + self.dropouts
        filter_, projection = (
            self._zeros(TAPS**2, PROJECTED_CHANNELS),
            self._zeros(PROJECTED_CHANNELS, Network.channels),
        )
        first = self._blank_samples(count, Network.channels)
        self._first_step = runtime.compile(
            solver.first, (*first, filter_, projection), to_host=False, reduced=False, exportable=False
        )
        later = self._blank_samples(SLOTS, PROJECTED_CHANNELS)
        self._later_step = runtime.compile(solver.later, (*later, filter_), to_host=False, reduced=False)

    def _train_first(
        self, features: Sequence[Tensor], boxes: NDArray[np.float32], centres: NDArray[np.float32]
    ) -> tuple[Classifier, Samples]:
        drawn = self.draws.normal("filter", (PROJECTED_CHANNELS, TAPS**2)).T
        filter_ = self._tensor(drawn / drawn.size).contiguous()
        drawn = self.draws.normal("projection", (PROJECTED_CHANNELS, Network.channels))
        projection = self._tensor(drawn / Network.channels**0.5)
        samples = Samples.first(features, centres, len(features)).arguments()
        for _ in range(FIRST_STEPS):
            [(filter_, projection)] = self._first_step([(*samples, filter_, projection)])
        classifier = _classifier(filter_, projection)
        return classifier, Samples.first([*self._sample(classifier, samples[0])], centres, SLOTS)

    def train(self, memory: Memory, hard: bool) -> Memory:
        filter_, projection = memory.classifier.factors
        [(filter_,)] = self._later_step([(*memory.samples.arguments(), filter_)])
        return memory._replace(classifier=_classifier(filter_, projection))

    def _sample(self, classifier: Classifier, features: Tensor) -> Tensor:
        return torch.nn.functional.linear(features, classifier.factors[1])

    def _upsampled(self, scores: NDArray[np.float32]) -> tuple[NDArray[np.float32], int]:
        return UPSAMPLING @ scores[:CELLS, :CELLS] @ UPSAMPLING.T, 1


def _classifier(filter_: Tensor, projection: Tensor) -> Classifier:
    return Classifier(filter_ @ projection, (filter_, projection))
