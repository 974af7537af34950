"""Kestrel's recipe. A larger Kestrel can teach a smaller one, which then imitates its last tokens."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable

import torch
from torch import Tensor, nn

from tracker_ros.settings import Settings
from tracker_ros.trackers.kestrel.loss import imitation_loss, tracking_losses
from tracker_ros.trackers.kestrel.model import TEMPLATE_CONTEXT, WIDTHS, Kestrel, width_of
from tracker_ros.trackers.kestrel.network import SEARCH_PX, TEMPLATE_PX
from tracker_ros.trackers.kestrel.trainable import TrainableNetwork
from tracker_ros.training.recipe import Group, Recipe, Stage
from tracker_ros.training.samples import Batch, Crop, Sampling
from tracker_ros.weights.files import Weights

# With a recent template that is always right, the tracker follows its own mistakes at a high score.
FIRST = Crop(TEMPLATE_PX, TEMPLATE_CONTEXT, scale=0.05, shift=0.02, warp=1.4, turned=0.25, moved=0.6, stand_in=0.4)
RECENT = Crop(
    TEMPLATE_PX,
    TEMPLATE_CONTEXT,
    scale=0.07,
    shift=0.03,
    gap_s=0.5,
    warp=0.9,
    turned=0.1,
    moved=0.6,
    stand_in=0.18,
    slipped=0.3,
    astray=0.17,
    repeated=0.35,
)
SEARCH = Crop(SEARCH_PX, Kestrel.context, scale=0.34, shift=0.38, calm=0.45, moved=0.35)
SAMPLING = Sampling(
    (FIRST, RECENT),
    (SEARCH,),
    grey=0.08,
    parts=0.05,
    degraded=0.7,
    blurred=0.12,
    absent=0.04,
    distracted=0.7,
    occluded=0.3,
)
# The backbone, the rate of its top block, the factor on it for each block further down, and the top drop-path rate.
SIZES = {
    "kestrel": ("vit_small_patch14_dinov2.lvd142m", 1.3e-4, 0.88, 0.15),
    "kestrel-tiny": ("vit_tiny_patch16_224.augreg_in21k_ft_in1k", 5e-4, 0.92, 0.03),
}
NEW_RATE, BRIDGE_RATE, WEIGHT_DECAY = 6e-4, 1e-3, 0.05
IMITATION_WEIGHT = 2.0


class KestrelRecipe(Recipe):
    stages = (Stage("all", SAMPLING),)
    batch = 256

    def __init__(self, tracker: str, options: Settings, start: Weights | None) -> None:
        super().__init__(tracker, options, start)
        self.backbone, self._rate, self._rate_decay, drop_path = SIZES[tracker]
        self.teacher = "kestrel" if tracker != "kestrel" else ""
        self.network = TrainableNetwork(WIDTHS[tracker], drop_path)
        if start:
            self.network.load_weights(start)
        self.tutor: TrainableNetwork | None = None
        self.bridge = nn.Sequential()

    def load_backbone(self, tensors: dict[str, Tensor]) -> None:
        self.network.load_vit(tensors)

    def load_teacher(self, weights: Weights) -> None:
        width = width_of(weights, "kestrel")
        self.tutor = TrainableNetwork(width)
        self.tutor.load_weights(weights)
        self.bridge = nn.Sequential(
            nn.LayerNorm(WIDTHS[self.tracker]), linear := nn.Linear(WIDTHS[self.tracker], width)
        )
        nn.init.zeros_(linear.weight)  # or its first, random gradients would disturb a trained student

    def begin(self, stage: str) -> list[Group]:
        if self.tutor:
            self.tutor.eval()
        groups: dict[tuple[float, float], list[nn.Parameter]] = defaultdict(list)
        for name, parameter in self.network.named_parameters():
            layer = int(name.split(".")[1]) + 1 if name.startswith("blocks") else 0
            rate = self._rate * self._rate_decay ** (len(self.network.blocks) - layer)
            decay = WEIGHT_DECAY if layer and parameter.ndim == 2 else 0.0
            groups[NEW_RATE if name.startswith(("head", "role")) else rate, decay].append(parameter)
        return [Group(self.bridge.parameters(), BRIDGE_RATE), *(Group(each, *key) for key, each in groups.items())]

    def losses(self, batch: Batch, stage: str) -> dict[str, Tensor]:
        [search] = batch.searches
        templates = torch.stack([view.images for view in batch.templates], 1)
        given = torch.stack([view.given for view in batch.templates], 1)
        logits, tokens = self.network(templates, given, search.images)
        figures = tracking_losses(logits, search.boxes.clamp(0, 1), search.present)
        if self.tutor:
            with torch.no_grad():
                _, taught = self.tutor(templates, given, search.images)
            figures["imitation"] = imitation_loss(self.bridge(tokens), taught)
            figures["loss"] = figures["loss"] + IMITATION_WEIGHT * figures["imitation"]
        return figures

    def tensors(self) -> dict[str, Tensor]:
        return {key: value.half() for key, value in self.network.stored().items()}

    def repeated_blocks(self) -> Iterable[nn.Module]:
        return [*self.network.blocks, *(self.tutor.blocks if self.tutor else ())]
