"""ATOM's IoU-Net, which DiMP shares: it rates a box against the first view of the target, and boxes climb that rating.

Two levels of the backbone are read: `fine` (stride 8), which the stored names call 3, and `coarse` (stride 16), 4.
Maps are (B, H, W, C), and boxes x y w h in crop pixels.
"""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_linear_bn_weights

from tracker_ros.layers.pooling import PrecisePooling, pool

WIDTH = 256
FINE_STRIDE, COARSE_STRIDE = 8, 16
FINE_BINS, COARSE_BINS = 5, 3
ASCENT_STEPS = 5


def _convolution(inputs: int, outputs: int, size: int = 3, padding: int = 1) -> nn.Sequential:
    return nn.Sequential(nn.Conv2d(inputs, outputs, size, padding=padding), nn.BatchNorm2d(outputs), nn.ReLU())


def _linear(bins: int) -> nn.ModuleDict:
    return nn.ModuleDict({"linear": nn.Linear(WIDTH * bins**2, WIDTH), "bn": nn.BatchNorm1d(WIDTH)})


def convolve(maps: Tensor, *layers: nn.Module) -> Tensor:
    """Apply layers that take channels first to maps that have them last."""
    maps = maps.permute(0, 3, 1, 2)
    for layer in layers:
        maps = layer(maps)
    return maps.permute(0, 2, 3, 1)


class IouHead(nn.Module):
    def __init__(self, fine_channels: int, coarse_channels: int) -> None:
        super().__init__()
        self.conv3_1r, self.conv4_1r = _convolution(fine_channels, 128), _convolution(coarse_channels, WIDTH)
        self.fc3_1r = _convolution(128, WIDTH, padding=0)
        self.fc34_3r, self.fc34_4r = _convolution(2 * WIDTH, WIDTH, 1, 0), _convolution(2 * WIDTH, WIDTH, 1, 0)
        self.conv3_1t, self.conv3_2t = _convolution(fine_channels, WIDTH), _convolution(WIDTH, WIDTH)
        self.conv4_1t, self.conv4_2t = _convolution(coarse_channels, WIDTH), _convolution(WIDTH, WIDTH)
        self.fc3_rt, self.fc4_rt = _linear(FINE_BINS), _linear(COARSE_BINS)
        self.iou_predictor = nn.Linear(2 * WIDTH, 1)

    def modulation(self, fine: Tensor, coarse: Tensor, box: Tensor) -> Tensor:
        """Describe the target in box (B, 4) as a factor for each channel of each level: (B, 2, WIDTH)."""
        pooled_fine = pool(convolve(fine, self.conv3_1r), box[:, None], 3, FINE_STRIDE)[:, 0]
        pooled_coarse = pool(convolve(coarse, self.conv4_1r), box[:, None], 1, COARSE_STRIDE)[:, 0]
        joined = torch.cat([convolve(pooled_fine, self.fc3_1r), pooled_coarse], -1)
        return torch.cat([convolve(joined, self.fc34_3r), convolve(joined, self.fc34_4r)], 1)[:, :, 0]

    def rating_maps(self, fine: Tensor, coarse: Tensor, modulation: Tensor) -> tuple[Tensor, Tensor]:
        """Return the two maps from which boxes are rated."""
        return (
            convolve(fine, self.conv3_1t, self.conv3_2t) * modulation[:, None, :1],
            convolve(coarse, self.conv4_1t, self.conv4_2t) * modulation[:, None, 1:],
        )

    def rate(self, fine: Tensor, coarse: Tensor, boxes: Tensor) -> Tensor:
        """Return the ratings (B, K) of boxes (B, K, 4) on the rating maps, for training. `Ascent` does it in flight."""
        hidden = [
            layers["bn"](layers["linear"](pooled.movedim(-1, 2).flatten(2).flatten(0, 1))).relu()
            for layers, pooled in (
                (self.fc3_rt, pool(fine, boxes, FINE_BINS, FINE_STRIDE)),
                (self.fc4_rt, pool(coarse, boxes, COARSE_BINS, COARSE_STRIDE)),
            )
        ]
        # Not the layer's own product, whose result mixed precision would round to two or three digits.
        ratings = (torch.cat(hidden, 1) * self.iou_predictor.weight).sum(1) + self.iou_predictor.bias
        return ratings.reshape(boxes.shape[:2])


class _Level(nn.Module):
    """One level's hidden layer and its half of the output layer."""

    def __init__(self, stored: Any, output: Tensor) -> None:
        super().__init__()
        linear, norm = stored["linear"], stored["bn"]
        weight, self.bias = fuse_linear_bn_weights(
            linear.weight, linear.bias, norm.running_mean, norm.running_var, norm.eps, norm.weight, norm.bias
        )
        self.weight = nn.Parameter(weight.unflatten(1, (WIDTH, -1)).transpose(1, 2).flatten(1))  # channels last
        self.output = nn.Parameter(output.clone())

    def forward(self, pooling: PrecisePooling, boxes: Tensor) -> tuple[Tensor, Tensor]:
        pooled, gradient = pooling.with_gradient(boxes)
        hidden = nn.functional.linear(pooled.flatten(2), self.weight, self.bias)
        slope = (hidden > 0) * self.output  # of the rating in `hidden`, through the ReLU
        return (hidden * slope).sum(-1), gradient((slope @ self.weight).reshape(pooled.shape))


class Ascent(nn.Module):
    """The end of a trained head, with its gradient written out. It has its own copy of the weights, to stay float32."""

    def __init__(self, head: IouHead) -> None:
        super().__init__()
        fine, coarse = head.iou_predictor.weight[0].split(WIDTH)
        self.fine = _Level(head.fc3_rt, fine)
        self.coarse = _Level(head.fc4_rt, coarse)
        self.bias = nn.Parameter(head.iou_predictor.bias.clone())

    def poolings(self, fine: Tensor, coarse: Tensor) -> tuple[PrecisePooling, PrecisePooling]:
        return PrecisePooling(fine, FINE_BINS, FINE_STRIDE), PrecisePooling(coarse, COARSE_BINS, COARSE_STRIDE)

    def rate(self, fine: PrecisePooling, coarse: PrecisePooling, boxes: Tensor) -> tuple[Tensor, Tensor]:
        """boxes: (B, K, 4). Returns their ratings (B, K), which estimate 2 IoU - 1, and the gradient in the boxes."""
        (first, first_gradient), (second, second_gradient) = self.fine(fine, boxes), self.coarse(coarse, boxes)
        return first + second + self.bias, first_gradient + second_gradient

    def climb(self, fine: Tensor, coarse: Tensor, boxes: Tensor) -> Tensor:
        """Return (B, K, 5): the boxes after every step, and their ratings before the last."""
        poolings = self.poolings(fine, coarse)
        for _ in range(ASCENT_STEPS):
            ratings, gradient = self.rate(*poolings, boxes)
            boxes = torch.addcmul(boxes, gradient, boxes[..., 2:].repeat(1, 1, 2))
        return torch.cat([boxes, ratings[..., None]], -1)
