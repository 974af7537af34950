"""What a recipe asks of its samples, and the batches that it gets."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Literal, NamedTuple

from torch import Tensor

# What lies outside the picture: ImageNet's mean colour, the picture's own, black, or its edge repeated.
Padding = Literal["imagenet", "mean", "black", "edge"]


@dataclass(frozen=True)
class Crop:
    """One square crop of every sample. It is cut around a disturbed copy of the true box."""

    size_px: int
    context: float  # its side is context x sqrt((w + p)(h + p)) of the disturbed box, where p = margin x (w + h)
    margin: float = 0.0
    scale: float = 0.0  # each side of the box is multiplied by exp(scale x N(0, 1))
    shift: float = 0.0  # the target lies evenly within this many crop sides of the middle, on each axis
    calm: float = 0.0  # share of samples with a third of that shift, as when tracking goes well
    padding: Padding = "imagenet"
    gap_s: float = math.inf  # in a clip, its frame is at most this far from that of the first search crop
    warp: float = 1.0  # factor on the rotation, stretch and ripple that stand in for a change of pose
    turned: float = 0.0  # share mirrored against the sample's other crops
    moved: float = 0.0  # share with other surroundings, which on a still would otherwise give the target away
    # For templates alone:
    stand_in: float = 0.0  # share of masked stills that show another object of the class, in the target's colours
    slipped: float = 0.0  # share cut around a box that is off by about a fifth of its size
    astray: float = 0.0  # share cut beside the target, as by a tracker that has lost it
    repeated: float = 0.0  # share that are a copy of the first template, as before the first update


@dataclass(frozen=True)
class Sampling:
    """A sample shows one object in each of these crops. Shares are of all samples."""

    templates: tuple[Crop, ...]
    searches: tuple[Crop, ...]
    mirrored: float = 0.5
    grey: float = 0.05
    lighting: float = 1.0  # factor on the changes of brightness, contrast and colour in each crop
    parts: float = 0.0  # share of large objects in stills of which only a piece is the target
    degraded: float = 0.0  # share with low resolution or sensor noise
    # For search crops alone:
    blurred: float = 0.0  # share with motion blur
    absent: float = 0.0  # share that show another object, from another picture
    distracted: float = 0.0  # share of masked targets with a look-alike pasted behind them
    occluded: float = 0.0  # share with an object pasted in front
    past_s: tuple[float, ...] = ()  # how long before the first search crop each box of `Batch.past` was


class View(NamedTuple):
    """One `Crop` of each sample. Boxes are x1 y1 x2 y2 in 0..1 of the crop, not clipped to it."""

    images: Tensor  # (B, 3, S, S) float32 RGB in 0..1
    boxes: Tensor  # (B, 4) the true box; always of positive size, but meaningless unless `present`
    given: Tensor  # (B, 4) the box that the crop was cut around, which is all that a tracker would know
    present: Tensor  # (B,) bool: the target is there, and not all but hidden


class Batch(NamedTuple):
    templates: tuple[View, ...]
    searches: tuple[View, ...]
    # (B, len(past_s), 4) earlier boxes in the first search crop's coordinates; NaN where the target was not seen.
    # They are real for clips and synthesised for stills. Before a clip's start, its first box is repeated.
    past: Tensor
