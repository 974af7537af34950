"""A torchvision ResNet up to its third stage, under torchvision's names."""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval
from torchvision.models.resnet import BasicBlock, ResNet

from tracker_ros.layers.folding import MEAN, STD, fold_batch_norms

UNUSED = ("layer4.*", "fc.*")  # stored with it, and never run


class Trunk(nn.Module):
    gain: Tensor
    offset: Tensor

    def __init__(self, resnet: ResNet) -> None:
        super().__init__()
        self.conv1, self.bn1, self.maxpool = resnet.conv1, resnet.bn1, resnet.maxpool
        self.layer1, self.layer2, self.layer3 = resnet.layer1, resnet.layer2, resnet.layer3
        # Not folded in: the convolution pads with zeros after them. No file holds them, so they need real memory.
        mean, deviation = (torch.tensor(levels[::-1], device="cpu")[:, None, None] for levels in (MEAN, STD))
        self.register_buffer("gain", 1 / (255 * deviation), persistent=False)
        self.register_buffer("offset", -mean / deviation, persistent=False)
        self._reads_rgb = True

    def fold(self) -> None:
        """Make it ready to run, once the weights are in: without batch norms, and for BGR."""
        fold_batch_norms(self)
        for block in list(self.modules()):
            for index in (1, 2, 3):
                if norm := getattr(block, f"bn{index}", None):
                    setattr(block, f"conv{index}", fuse_conv_bn_eval(getattr(block, f"conv{index}"), norm))
                    setattr(block, f"bn{index}", nn.Identity())
        self.conv1.weight = nn.Parameter(self.conv1.weight.flip(1), requires_grad=False)
        self._reads_rgb = False

    def sensitive(self) -> list[nn.Module]:
        """The layers that take small differences of large values. In int8 they would cause most of the maps' error."""
        first = self.layer1[0]
        return [first.conv1] if isinstance(first, BasicBlock) else [first]

    def forward(self, crops: Tensor) -> tuple[Tensor, Tensor]:
        """crops: (B, S, S, 3) BGR in 0..255. Returns the maps of stride 8 and 16, channels last."""
        images = torch.addcmul(self.offset, crops.to(self.gain.dtype).permute(0, 3, 1, 2), self.gain)
        stem = self.bn1(self.conv1(images.flip(1) if self._reads_rgb else images))
        # The ReLU commutes with the pooling, after which it has a quarter of the work.
        fine = self.layer2(self.layer1(self.maxpool(stem).relu()))
        return fine.permute(0, 2, 3, 1), self.layer3(fine).permute(0, 2, 3, 1)
