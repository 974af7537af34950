"""What ATOM and DiMP know of a target: a classifier, and the weighted samples that it is trained on."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from tracker_ros.runtime import Row

FIRST_FRAME_SHARE = 0.25  # of all weight, at least


@dataclass(frozen=True)
class Samples:
    """A fixed number of slots, as a value. Each is a tensor of its own, so versions share what they have in common."""

    features: tuple[Tensor, ...]
    centres: NDArray[np.float32]  # (slots, 2) the target's x y in cells
    weights: NDArray[np.float64]  # (slots,) sum to 1; 0 for an empty slot
    permanent: int  # the first frame's slots, which come first
    newest: int | None = None  # the slot written last
    added: int = 0

    @classmethod
    def first(cls, features: Sequence[Tensor], centres: NDArray[np.float32], slots: int) -> Samples:
        count, spare = len(features), slots - len(features)
        return cls(
            (*features, *[features[0]] * spare),
            np.pad(centres, ((0, spare), (0, 0))),
            np.pad(np.full(count, 1 / count), (0, spare)),
            count,
        )

    def with_sample(self, features: Tensor, centre: ArrayLike, rate: float) -> Samples:
        """Replace the lightest sample by one that outweighs the one before it by the factor 1 / (1 - rate)."""
        permanent, weights, centres = self.permanent, self.weights.copy(), self.centres.copy()
        slot = permanent + int(weights[permanent:].argmin())
        if self.newest is None:
            weights /= 1 - rate
            weights[slot] = rate
        else:
            weights[slot] = weights[self.newest] / (1 - rate)
        weights /= weights.sum()
        if weights[:permanent].sum() < FIRST_FRAME_SHARE:
            weights /= FIRST_FRAME_SHARE + weights[permanent:].sum()
            weights[:permanent] = FIRST_FRAME_SHARE / permanent
        centres[slot] = centre
        kept = (*self.features[:slot], features, *self.features[slot + 1 :])
        return Samples(kept, centres, weights, permanent, slot, self.added + 1)

    def arguments(self) -> Row:
        """Return features, centres and weights as a step takes them. This alone copies the samples."""
        return torch.stack(self.features), self.centres, self.weights.astype(np.float32)


class Classifier(NamedTuple):
    filter: Tensor  # (16, channels), on the network's features
    factors: tuple[Tensor, ...] = ()  # if it is learned as their product


class Memory(NamedTuple):
    classifier: Classifier
    samples: Samples
    modulation: Tensor  # the IoU-Net's description of the first view
    trained_s: float = 0.0  # when the classifier last was, with motion on
