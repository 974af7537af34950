"""Trains HiFT."""

from __future__ import annotations

import math

import torch
from torch import Tensor

from tracker_ros.trackers.hift import loss
from tracker_ros.trackers.hift.model import UNUSED
from tracker_ros.trackers.hift.network import FULL_REACH_PX, SEARCH_PX, TEMPLATE_PX, Network
from tracker_ros.training.recipe import Group, Stage
from tracker_ros.training.recipes.siamese import SiameseOptions, SiameseRecipe, as_crops, groups, sampling
from tracker_ros.training.samples import Batch, Crop
from tracker_ros.weights.files import Weights

TEMPLATE = Crop(TEMPLATE_PX, 1, 0.5, scale=0.03, shift=4 / TEMPLATE_PX, padding="mean", turned=0.2, moved=0.6)
SEARCH = Crop(SEARCH_PX, SEARCH_PX / TEMPLATE_PX, 0.5, scale=0.15, shift=64 / SEARCH_PX, padding="mean")
RATE, WEIGHT_DECAY = 4e-4, 0.01


class HiFTRecipe(SiameseRecipe):
    Options = SiameseOptions
    network: Network
    stages = (Stage("tracking", sampling((TEMPLATE,), SEARCH)),)
    backbone = "torchvision/alexnet"
    batch = 128
    clip_norm = 10.0

    def __init__(self, tracker: str, options: SiameseOptions, start: Weights | None) -> None:
        super().__init__(tracker, options, start)
        self.network = Network()
        _initialise(self.network)
        if start:
            self.start_from(start, UNUSED)

    @torch.no_grad()
    def load_backbone(self, tensors: dict[str, Tensor]) -> None:
        """torchvision's AlexNet is narrower, so it fills each layer's first channels, and the others stay random.

        The batch norm after each layer makes up for the levels, which that network expects normalised.
        """
        for layer, index in zip(self.network.backbone.children(), (0, 3, 6, 8, 10), strict=True):
            kernels = tensors[f"features.{index}.weight"]
            outputs, inputs = kernels.shape[:2]
            layer.get_parameter("0.weight")[:outputs, :inputs] = kernels if index else kernels.flip(1)  # to BGR

    def begin(self, stage: str) -> list[Group]:
        learning = self.network.grader if self.options.frozen_backbone else self.network
        return groups(learning.parameters(), RATE, WEIGHT_DECAY)

    def forward(self, batch: Batch) -> Tensor:
        [template], [search] = batch.templates, batch.searches
        return self.network.search(as_crops(search), *self.network.backbone(as_crops(template)))

    def losses(self, batch: Batch, stage: str) -> dict[str, Tensor]:
        [search] = batch.searches
        return loss.losses(self(batch), search.boxes, search.present)


@torch.no_grad()
def _initialise(network: Network) -> None:
    grader = network.grader
    # IoU has no gradient for a box whose sides cross, so each cell starts with one of a template's target's size.
    grader.convloc[-1].get_parameter("weight").mul_(0.01)
    grader.convloc[-1].get_parameter("bias").fill_(math.tanh(TEMPLATE_PX / 4 / FULL_REACH_PX))
    grader.cls2.get_parameter("bias").fill_(-2.5)  # the cone covers about a tenth of the cells
