"""From a click to the box around the object under it."""

from __future__ import annotations

import cv2
import numpy as np

from tracker_ros.box import Box
from tracker_ros.errors import InputError
from tracker_ros.frame import Frame
from tracker_ros.runtime import Runtime
from tracker_ros.trackers.sam2.encoder import Encoder
from tracker_ros.trackers.sam2.network import IMAGE_PX, Network
from tracker_ros.weights.files import Weights

NEAR = 1 / 128  # of the image's side: a mask that misses the point by more is another object's


class PointSelector:
    """Use it from one thread at a time."""

    def __init__(self, weights: Weights, runtime: Runtime, image_px: int = IMAGE_PX) -> None:
        """Load sam2's weights and warm up. Raise InputError if transformers is not installed."""
        network = Network(weights, image_px)
        self._encode = Encoder(network, runtime)
        example = *self._encode.example, np.zeros((1, 2), np.float32)
        self._segment = runtime.compile(network.from_point, example, exportable=False)

    def box_at(self, frame: Frame, x: float, y: float) -> Box:
        """Raise InputError if the point, in pixels, is outside the image or on no object."""
        if not (0 <= x <= frame.width and 0 <= y <= frame.height):
            raise InputError(f"the point {x:g},{y:g} lies outside the {frame.width}x{frame.height} image")
        encoded = self._encode(frame)
        point = encoded.points(x, y)
        [(mask,)] = self._segment([(*encoded.maps, point)])
        # Only the piece at the point: a speck elsewhere would stretch the box.
        _, pieces = cv2.connectedComponents(mask.astype(np.uint8))
        (column, row), reach = point[0].astype(int), round(NEAR * len(mask))
        near = pieces[max(row - reach, 0) : row + reach + 1, max(column - reach, 0) : column + reach + 1]
        piece = mask & (pieces == np.bincount(near[near > 0], minlength=1).argmax())
        box = encoded.box(piece.any(0), piece.any(1))
        if box is None:
            raise InputError(f"no object was found at the point {x:g},{y:g}; select it by a box")
        return box
