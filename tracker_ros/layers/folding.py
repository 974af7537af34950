"""From a network as it is stored to one that is ready to run: what is constant moves into the weights."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeVar

import torch
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from tracker_ros.weights.files import Weights

Network = TypeVar("Network", bound=nn.Module)
MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)  # ImageNet's, RGB


def stored_shapes(build: Callable[[], nn.Module]) -> dict[str, tuple[int, ...]]:
    """Return the tensors that a network needs, without making them."""
    with torch.device("meta"):
        return {key: tuple(value.shape) for key, value in build().state_dict().items()}


def load_network(build: Callable[[], Network], weights: Weights, ignore: Sequence[str] = ()) -> Network:
    """Build a network on a file's tensors, which it shares. Raise InputError unless they are exactly its own."""
    tensors = weights.require(stored_shapes(build), ignore)
    with torch.device("meta"):
        network = build()
    network.load_state_dict(tensors, assign=True)
    return network.eval().requires_grad_(False)


def fold_batch_norms(network: nn.Module) -> None:
    """Merge each batch norm that follows a convolution in a Sequential into that convolution."""
    for layers in [part for part in network.modules() if isinstance(part, nn.Sequential)]:
        for index in range(1, len(layers)):
            convolution, norm = layers[index - 1], layers[index]
            if isinstance(convolution, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d):
                layers[index - 1], layers[index] = fuse_conv_bn_eval(convolution, norm), nn.Identity()


def normalised(crops: Tensor) -> Tensor:
    """Turn (..., 3) BGR in 0..255 into RGB as ImageNet's networks take it."""
    colours = zip(reversed(crops.unbind(-1)), MEAN, STD, strict=True)
    return torch.stack([(levels / 255 - mean) / std for levels, mean, std in colours], -1)


class PatchConvolution(nn.Conv2d):
    """What `PatchEmbedding` is made from, for training. It takes and returns the same."""

    def __init__(self, width: int, patch: int) -> None:
        super().__init__(3, width, patch, patch)

    def forward(self, crops: Tensor) -> Tensor:
        return super().forward(normalised(crops).permute(0, 3, 1, 2)).permute(0, 2, 3, 1)


class PatchEmbedding(nn.Module):
    """A patch convolution on ImageNet-normalised RGB, as one matrix product on a crop as a frame hands it out."""

    def __init__(self, convolution: nn.Conv2d) -> None:
        super().__init__()
        self.patch = convolution.kernel_size[0]
        kernel = convolution.weight.permute(0, 2, 3, 1) / torch.tensor(STD)
        # Levels are centred on 128, or the weights' rounding errors would add up over a bright patch.
        offset = (kernel * (128 / 255 - torch.tensor(MEAN))).sum((1, 2, 3))
        self.weight = nn.Parameter((kernel / 255).flip(-1).flatten(1), requires_grad=False)
        self.bias = nn.Parameter(offset + convolution.get_parameter("bias"), requires_grad=False)

    def forward(self, crops: Tensor) -> Tensor:
        """crops: (B, S, S, 3) BGR in 0..255. Returns (B, S / patch, S / patch, C)."""
        batch, cells = crops.shape[0], crops.shape[1] // self.patch
        patches = crops.reshape(batch, cells, self.patch, cells, -1).transpose(2, 3).flatten(3)
        return nn.functional.linear(patches.to(self.weight.dtype) - 128, self.weight, self.bias)
