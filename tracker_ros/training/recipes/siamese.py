"""What the recipes of SwinTrack, HiFT and CTTrack have in common."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from torch import Tensor, nn

from tracker_ros.settings import Settings, setting
from tracker_ros.training.recipe import Group, Recipe
from tracker_ros.training.samples import Crop, Sampling, View
from tracker_ros.weights.files import Weights


@dataclass(frozen=True)
class SiameseOptions(Settings):
    frozen_backbone: bool = setting(False, "Train only what follows the backbone: quicker, but less accurate.")


class SiameseRecipe(Recipe):
    """Trains `network`, which is the flying one before it is folded."""

    network: nn.Module

    def start_from(self, start: Weights, ignore: Sequence[str]) -> None:
        """ignore: patterns of keys to take neither from the file nor into the network."""
        shapes = {key: tuple(value.shape) for key, value in self.network.state_dict().items()}
        self.network.load_state_dict(start.require(shapes, ignore), strict=False)

    def tensors(self) -> dict[str, Tensor]:
        # Vectors take no room, and a batch norm's variance can be beyond float16.
        return {key: value.half() if value.ndim > 1 else value for key, value in self.network.state_dict().items()}


def sampling(templates: tuple[Crop, ...], search: Crop) -> Sampling:
    """The papers' samples, made harder: stills are easier than video, and a lost target must score low."""
    return Sampling(
        templates, (search,), parts=0.03, degraded=0.3, blurred=0.1, absent=0.05, distracted=0.5, occluded=0.2
    )


def groups(parameters: Iterable[nn.Parameter], rate: float, weight_decay: float) -> list[Group]:
    """Keep weight decay from biases and norms."""
    listed = list(parameters)
    matrices, vectors = [each for each in listed if each.ndim > 1], [each for each in listed if each.ndim <= 1]
    return [group for group in (Group(matrices, rate, weight_decay), Group(vectors, rate)) if group.parameters]


def as_crops(view: View) -> Tensor:
    """Return the images as a frame hands them to a network: (B, S, S, 3) BGR in 0..255."""
    return (255 * view.images.flip(1)).permute(0, 2, 3, 1).contiguous()
