"""DiMP-50's network: a ResNet-50, the IoU-Net, and what it has learned about learning a classifier."""

from __future__ import annotations

from torch import Tensor, nn
from torchvision.models import resnet50

from tracker_ros.layers.correlation import CELLS, TAPS
from tracker_ros.layers.iou_head import COARSE_STRIDE, convolve
from tracker_ros.layers.pooling import pool
from tracker_ros.trackers.dimp.optimiser import Optimiser
from tracker_ros.trackers.online.network import OnlineNetwork, mean_square

CHANNELS = 512


class ModelPredictor(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.feature_extractor = nn.Sequential(nn.Conv2d(1024, CHANNELS, 3, padding=1, bias=False))
        self.filter_initializer = nn.ModuleDict({"filter_conv": nn.Conv2d(CHANNELS, CHANNELS, 3, padding=1)})
        self.filter_optimizer = Optimiser()


class Network(OnlineNetwork):
    channels = CHANNELS

    def __init__(self) -> None:
        super().__init__(resnet50())
        self.classifier = ModelPredictor()

    def features(self, coarse: Tensor) -> Tensor:
        maps = convolve(coarse, self.classifier.feature_extractor).float()
        # Scaled so that a patch of the filter's size has a length of about 1.
        return maps * ((mean_square(maps) + 1e-5 / (CHANNELS * CELLS**2)) * (CHANNELS * TAPS**2)).rsqrt()

    def initial_filter(self, features: Tensor, box: Tensor) -> Tensor:
        """Return the filter (B, 16, C) that one sample suggests, with the target in box (B, 4)."""
        convolution = self.classifier.filter_initializer["filter_conv"]
        maps = convolve(features.to(self.feature_extractor.gain.dtype), convolution)
        return pool(maps, box[:, None], TAPS, COARSE_STRIDE).flatten(1, 3).float()
