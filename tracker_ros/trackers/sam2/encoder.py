"""The step that the tracker and the point selector share: a whole frame, squeezed into a square, to feature maps."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tracker_ros.box import Box
from tracker_ros.frame import Frame
from tracker_ros.runtime import Row, Runtime
from tracker_ros.trackers.sam2.network import Network


class Encoded(NamedTuple):
    """A frame's maps, its own size, and the side of the square."""

    maps: Row
    width: int
    height: int
    side: int

    def points(self, *coordinates: float) -> NDArray[np.float32]:
        """Return x y x y ... in the frame as (N, 2) in the square."""
        return (np.reshape(coordinates, (-1, 2)) * self.side / (self.width, self.height)).astype(np.float32)

    def box(self, columns: NDArray[Any], rows: NDArray[Any]) -> Box | None:
        """Return the frame's box around the square's columns and rows that are true, if any are."""
        if not (columns.any() and rows.any()):
            return None
        x, y = (np.flatnonzero(held) for held in (columns, rows))
        across, down = self.width / self.side, self.height / self.side
        return Box.from_corners(x[0] * across, y[0] * down, (x[-1] + 1) * across, (y[-1] + 1) * down)


class Encoder:
    def __init__(self, network: Network, runtime: Runtime) -> None:
        self._side = network.image_px
        blank = np.zeros((self._side, self._side, 3), np.uint8)
        self._step = runtime.compile(network.encode, (blank,), to_host=False)
        self.example = tuple(
            network.gain.new_zeros(channels, self._side // stride, self._side // stride)
            for channels, stride in ((32, 4), (64, 8), (256, 16))
        )

    def __call__(self, frame: Frame) -> Encoded:
        [maps] = self._step([(frame.sample(Box(0, 0, frame.width, frame.height), (self._side, self._side)),)])
        return Encoded(maps, frame.width, frame.height, self._side)
