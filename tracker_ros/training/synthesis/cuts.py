"""Where crops lie in their frames."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

MESH = 7  # points a side, between which a crop's ripple is interpolated
# Standard deviations at a warp of 1, without and with a mask: only a mask gives a warped object's true box.
STRETCH = 0.11  # in logs
TURN_RAD, RIPPLE = (0.06, 0.16), (0.015, 0.05)  # the ripple is in the object's sides
TUMBLING, TUMBLE = 0.1, 5  # this share of masked objects turns that many times as far


def normal(random: np.random.Generator, *shape: int) -> np.ndarray:
    """Draw from N(0, 1), without the far tails."""
    return random.standard_normal(shape).clip(-2.5, 2.5)


def crop_side(sizes: Any, context: Any, margin: float) -> Any:
    """Return the side of the crop around boxes of (N, 2) sizes, which are an array or a tensor."""
    padded = sizes + margin * sizes.sum(-1)[:, None]
    return context * (padded[:, 0] * padded[:, 1]) ** 0.5


class Cuts(NamedTuple):
    """A crop's point u, in -0.5..0.5, lies at middle + axes @ u in its frame, give or take the ripple."""

    middles: np.ndarray  # (N, 2)
    axes: np.ndarray  # (N, 2, 2)
    ripples: np.ndarray  # (N, 2, MESH, MESH)

    def mesh(self, size: int) -> np.ndarray:
        """Return (N, 2, MESH, MESH) points of the frames, from the centre of a crop's first pixel to its last."""
        axis = np.linspace(-1, 1, MESH) * (0.5 - 0.5 / size)
        points = np.einsum("nij,jyx->niyx", self.axes, np.stack(np.meshgrid(axis, axis)))
        return np.asarray(points + self.middles[:, :, None, None] + self.ripples)

    def place(self, boxes: np.ndarray) -> np.ndarray:
        """Turn (N, K, 4) x y w h of the frames into x1 y1 x2 y2 in 0..1 of the crops."""
        inverse = np.linalg.inv(self.axes)[:, None]
        centres = (inverse * (boxes[..., :2] + boxes[..., 2:] / 2 - self.middles[:, None])[:, :, None]).sum(-1) + 0.5
        # The extent of a turned box with rounded corners, |x|^3 + |y|^3 < 1: objects seldom fill theirs.
        halves = (np.abs(inverse * boxes[:, :, None, 2:] / 2) ** 1.5).sum(-1) ** (1 / 1.5)
        return np.concatenate([centres - halves, centres + halves], -1)


def cut(
    boxes: np.ndarray,
    sides: np.ndarray,
    shifts: np.ndarray,
    mirrored: np.ndarray,
    warps: np.ndarray,
    masked: np.ndarray,
    random: np.random.Generator,
) -> Cuts:
    """Cut crops of these sides, in which the boxes' centres lie `shifts` (N, 2) crop sides from the middle."""
    count, kind = len(boxes), masked.astype(int)
    stretch = np.exp(normal(random, count) * STRETCH * warps)
    angle = normal(random, count) * np.take(TURN_RAD, kind) * warps
    angle *= np.where(masked & (random.random(count) < TUMBLING), TUMBLE, 1)
    turn = np.stack([np.cos(angle), -np.sin(angle), np.sin(angle), np.cos(angle)], 1).reshape(count, 2, 2)
    axes = turn * np.stack([sides * stretch * np.where(mirrored, -1, 1), sides / stretch], 1)[:, None]
    ripple = np.take(RIPPLE, kind) * warps * np.sqrt(boxes[:, 2] * boxes[:, 3])
    middles = boxes[:, :2] + boxes[:, 2:] / 2 - (axes * shifts[:, None]).sum(-1)
    return Cuts(middles, axes, normal(random, count, 2, MESH, MESH) * ripple[:, None, None, None])


def cut_anywhere(windows: np.ndarray, zoom: float, random: np.random.Generator) -> Cuts:
    """Cut a random square from inside each (N, 4) window, of at most `zoom` times its shorter side."""
    count, sizes = len(windows), windows[:, 2:] - windows[:, :2]
    sides = sizes.min(1, keepdims=True) * random.uniform(0.45, 1, (count, 1)) * zoom
    middles = windows[:, :2] + sides / 2 + (sizes - sides) * random.random((count, 2))
    return Cuts(middles, sides[:, :, None] * np.eye(2), np.zeros((count, 2, MESH, MESH)))
