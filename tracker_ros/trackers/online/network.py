"""The stored network of ATOM and DiMP, up to the features that the classifier reads."""

from __future__ import annotations

from abc import ABC, abstractmethod

import torch
from torch import Tensor, nn
from torchvision.models import ResNet

from tracker_ros.layers import trunk
from tracker_ros.layers.correlation import Correlation
from tracker_ros.layers.folding import fold_batch_norms
from tracker_ros.layers.iou_head import IouHead

UNUSED = tuple(f"feature_extractor.{pattern}" for pattern in trunk.UNUSED)


class OnlineNetwork(nn.Module, ABC):
    """Its attributes are named as in the authors' checkpoints. Maps are (B, H, W, C)."""

    channels: int  # of the classifier's features

    def __init__(self, resnet: ResNet) -> None:
        super().__init__()
        self.feature_extractor = trunk.Trunk(resnet)
        last = resnet.fc.in_features
        self.bb_regressor = IouHead(last // 4, last // 2)
        self.correlation = Correlation()

    def fold(self) -> None:
        """Make it ready to run, once the weights are in."""
        self.feature_extractor.fold()
        fold_batch_norms(self.bb_regressor)
        self.to(memory_format=torch.channels_last)

    @abstractmethod
    def features(self, coarse: Tensor) -> Tensor:
        """Return what the classifier reads, in float32."""

    def look(self, crops: Tensor, filters: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Return the scores (B, 19, 19), the backbone's two maps and the classifier's features."""
        fine, coarse = self.feature_extractor(crops)
        features = self.features(coarse)
        return self.correlation(features[:, None], filters)[:, 0], fine, coarse, features


def mean_square(maps: Tensor) -> Tensor:
    """Over each whole sample."""
    return maps.square().mean((1, 2, 3), keepdim=True)
