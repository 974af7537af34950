"""Trains SwinTrack, with its motion token or without."""

from __future__ import annotations

from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn

from tracker_ros.layers.grid import cell_centres
from tracker_ros.settings import setting
from tracker_ros.trackers.swintrack import loss
from tracker_ros.trackers.swintrack.crop import PAST_AGES_S, table_rows
from tracker_ros.trackers.swintrack.model import DERIVED, TEMPLATE_CONTEXT, VARIANTS, SwinTrack, variant_of
from tracker_ros.trackers.swintrack.network import SEARCH, Network
from tracker_ros.training.recipe import Group, Stage
from tracker_ros.training.recipes.siamese import SiameseOptions, SiameseRecipe, as_crops, groups, sampling
from tracker_ros.training.samples import Batch, Crop
from tracker_ros.weights.files import Weights

# The backbone, and the batch.
SIZES = {
    "swintrack-t": ("swin_tiny_patch4_window7_224.ms_in1k", 96),
    "swintrack-b": ("swin_base_patch4_window12_384.ms_in22k", 32),
}
RATE, BACKBONE_RATE, WEIGHT_DECAY = 5e-4, 5e-5, 1e-4


@dataclass(frozen=True)
class SwinTrackOptions(SiameseOptions):
    motion_token: bool = setting(True, "Give the decoder the target's past boxes.")


class SwinTrackRecipe(SiameseRecipe):
    Options = SwinTrackOptions
    network: Network
    clip_norm = 0.1

    def __init__(self, tracker: str, options: SwinTrackOptions, start: Weights | None) -> None:
        super().__init__(tracker, options, start)
        self.backbone, self.batch = SIZES[tracker]
        stored = variant_of(start) if start else VARIANTS[tracker]._replace(anchors=True)
        self.network = Network(stored._replace(motion_token=options.motion_token))
        _initialise(self.network)
        if start:
            self.start_from(start, DERIVED if stored.motion_token == options.motion_token else (*DERIVED, "motion.*"))

        template_px, search_px = stored.crop_sides
        template = Crop(template_px, 1, (TEMPLATE_CONTEXT - 1) / 2, scale=0.03, padding="mean", turned=0.2, moved=0.6)
        search = Crop(search_px, 1, (SwinTrack.context - 1) / 2, scale=0.25, shift=0.375, calm=0.3, padding="mean")
        # The past is drawn with the token off too, so that one seed gives both the same samples.
        self.stages = [Stage("tracking", replace(sampling((template,), search), past_s=PAST_AGES_S))]

    def load_backbone(self, tensors: dict[str, Tensor]) -> None:
        stages = self.network.backbone.stages

        def timm_key(key: str) -> str:
            return f"layers.{key}".replace("layers.0.pre_stage", "patch_embed").replace("pre_stage", "downsample")

        stages.load_state_dict({key: tensors[timm_key(key)] for key in stages.state_dict()})

    def begin(self, stage: str) -> list[Group]:
        pretrained = self.network.backbone.stages
        new = [value for key, value in self.network.named_parameters() if not key.startswith("backbone.stages.")]
        tuned = () if self.options.frozen_backbone else pretrained.parameters()
        return groups(new, RATE, WEIGHT_DECAY) + groups(tuned, BACKBONE_RATE, WEIGHT_DECAY)

    def forward(self, batch: Batch) -> Tensor:
        [template], [search] = batch.templates, batch.searches
        past = table_rows(batch.past, self.network.variant.grids[SEARCH]) if self.network.motion else None
        return self.network.logits(as_crops(search), self.network.encode(as_crops(template)), past)

    def losses(self, batch: Batch, stage: str) -> dict[str, Tensor]:
        [search] = batch.searches
        return loss.losses(self(batch), search.boxes, search.present)


@torch.no_grad()
def _initialise(network: Network) -> None:
    for key, value in network.named_parameters():
        if value.ndim > 1:
            value.normal_(std=0.02)
        elif key.endswith("bias"):
            nn.init.zeros_(value)
    if network.anchors is not None:
        # Tokens hold no position, so a head that must name the box in the whole crop has first to infer where it is.
        # Each cell starts with a box on itself, of the size that the crop gives the target.
        centres = cell_centres(network.variant.grids[SEARCH], network.anchors.device)
        network.anchors.copy_(torch.cat([centres, torch.full_like(centres, 1 / SwinTrack.context)], 1).logit())
