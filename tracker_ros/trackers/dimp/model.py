"""Where DiMP's steps differ from ATOM's."""

from __future__ import annotations

from collections.abc import Sequence
from copy import deepcopy

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from tracker_ros.errors import InputError
from tracker_ros.layers.correlation import CELLS, TAPS
from tracker_ros.runtime import Runtime
from tracker_ros.trackers.dimp.network import CHANNELS, Network
from tracker_ros.trackers.dimp.optimiser import KNOT_SPACING_CELLS, KNOTS
from tracker_ros.trackers.online.crops import PLAIN_VIEWS, View
from tracker_ros.trackers.online.memory import Classifier, Memory, Samples
from tracker_ros.trackers.online.model import OnlineModel
from tracker_ros.weights.files import Weights

SLOTS = 50
FIRST_STEPS, SCHEDULED_STEPS, HARD_NEGATIVE_STEPS = 10, 2, 1
# What the authors' checkpoints record of how they were built, and the tensors' shapes do not show.
BUILT_WITH = {
    "filter_size": TAPS,
    "num_dist_bins": KNOTS,
    "bin_displacement": KNOT_SPACING_CELLS,
    "score_act": "relu",
    "target_mask_act": "sigmoid",
    "clf_feat_norm": True,
    "init_filter_norm": False,
}


def check_variant(weights: Weights) -> None:
    for name, needed in BUILT_WITH.items():
        if (found := weights.built_with.get(name, needed)) != needed:
            raise InputError(f"{weights.path} is another variant of DiMP: its {name} is {found!r}, not {needed!r}")


class Dimp(OnlineModel):
    build = Network
    views = (
        *PLAIN_VIEWS,
        *(View(blur=blur) for blur in ((1, 3), (3, 1), (2, 2))),
        *(View(degrees=degrees) for degrees in (10, -10, 45, -45)),
    )
    dropouts = 2
    train_every = 20
    assumes_window = trains_in_doubt = trusts_first_box = False

    def __init__(self, weights: Weights, runtime: Runtime) -> None:
        check_variant(weights)
        super().__init__(weights, runtime)

    def _compile_training(self, runtime: Runtime, network: Network) -> None:
        optimiser = deepcopy(network.classifier.filter_optimizer)  # to stay float32
        example = *self._blank_samples(SLOTS, CHANNELS), self._zeros(TAPS**2, CHANNELS)
        self._descend = runtime.compile(optimiser.descend, example, to_host=False, reduced=False)
        example = self._zeros(CELLS, CELLS, CHANNELS), np.ones(4, np.float32)
        self._initial_filter = runtime.compile(network.initial_filter, example, to_host=False)

    def _train_first(
        self, features: Sequence[Tensor], boxes: NDArray[np.float32], centres: NDArray[np.float32]
    ) -> tuple[Classifier, Samples]:
        suggested = [filter_ for (filter_,) in self._initial_filter(list(zip(features, boxes, strict=True)))]
        samples = Samples.first(features, centres, SLOTS)
        return self._optimise(torch.stack(suggested).mean(0), samples, FIRST_STEPS), samples

    def train(self, memory: Memory, hard: bool) -> Memory:
        steps = HARD_NEGATIVE_STEPS if hard else SCHEDULED_STEPS
        return memory._replace(classifier=self._optimise(memory.classifier.filter, memory.samples, steps))

    def _optimise(self, filter_: Tensor, samples: Samples, steps: int) -> Classifier:
        arguments = samples.arguments()
        for _ in range(steps):
            [(filter_,)] = self._descend([(*arguments, filter_)])
        return Classifier(filter_)
