"""ATOM's network: a ResNet-18 and the IoU-Net. Its classifier is learned online, and not stored."""

from __future__ import annotations

from torch import Tensor
from torchvision.models import resnet18

from tracker_ros.trackers.online.network import OnlineNetwork, mean_square


class Network(OnlineNetwork):
    channels = 256

    def __init__(self) -> None:
        super().__init__(resnet18())

    def features(self, coarse: Tensor) -> Tensor:
        maps = coarse.float()
        return maps * (mean_square(maps) + 1e-10).rsqrt()
