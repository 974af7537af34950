"""The camera's topic, and from its messages to frames."""

from __future__ import annotations

from functools import cache
from typing import Any

import cv2
import numpy as np
from rclpy.node import Node
from sensor_msgs.msg import CompressedImage, Image

from tracker_ros.decoding import Decoder
from tracker_ros.encodings import ENCODINGS
from tracker_ros.errors import InputError
from tracker_ros.frame import Frame, check_size

SUFFIX = "/compressed"
_DEMOSAIC_AS = {f"bayer_{pattern}16": f"bayer_{pattern}8" for pattern in ("rggb", "bggr", "gbrg", "grbg")}


def image_topic(node: Node) -> str:
    """Return the camera's raw topic, resolved."""
    return str(node.resolve_topic_name("image")).removesuffix(SUFFIX)


def camera_topic(node: Node, compressed: bool) -> tuple[type, str]:
    """Return the type and name of the topic to use. One that is remapped to a compressed topic is compressed."""
    raw = image_topic(node)
    return (CompressedImage, raw + SUFFIX) if compressed or raw != node.resolve_topic_name("image") else (Image, raw)


def read_image(message: Image | CompressedImage, max_megapixels: float, decoder: Decoder | None = None) -> Frame:
    """Raise InputError if the message holds no image that we can read. Give a camera's messages the same `decoder`."""
    if isinstance(message, CompressedImage):
        return (decoder or Decoder()).decode(message.data, max_megapixels)
    width, height = message.width, message.height
    check_size(width, height, max_megapixels)
    if message.encoding.lower() in ENCODINGS:
        return Frame.from_buffer(
            message.data, width, height, message.step, message.encoding, bool(message.is_bigendian)
        )
    return _read_with_cv_bridge(message)


@cache
def _cv_bridge() -> Any:
    """Return a CvBridge, or why there is none."""
    try:
        from cv_bridge import CvBridge

        return CvBridge()
    except Exception as error:  # built for another NumPy or OpenCV, it fails in many ways
        return str(error)


def _read_with_cv_bridge(message: Image) -> Frame:
    encoding, bridge = message.encoding, _cv_bridge()
    unknown = f"the encoding {encoding[:40]!r} is not one of {', '.join(ENCODINGS)}, and cv_bridge"
    if isinstance(bridge, str):
        raise InputError(f"{unknown}, which reads others, cannot be loaded ({bridge})")
    try:
        pixels = bridge.imgmsg_to_cv2(message, "passthrough")  # its conversions crash under NumPy 2
    except Exception as error:
        raise InputError(f"{unknown} cannot read it ({error})") from None
    return frame_of_pixels(pixels, encoding)


def frame_of_pixels(pixels: np.ndarray, encoding: str) -> Frame:
    """Make a frame of an array of any depth. Channels count as BGR unless the encoding says otherwise."""
    if not pixels.size:
        raise InputError(f"the {encoding} image is empty")
    if pixels.dtype != np.uint8:
        grey = pixels.ndim == 2 and encoding not in _DEMOSAIC_AS
        values = np.nan_to_num(pixels.astype(np.float32), posinf=0, neginf=0)
        # Cameras fill 10, 12 or 14 of 16 bits, and floats have no range at all.
        stretched = cv2.normalize(values, values, 0, 65535 if grey else 255, cv2.NORM_MINMAX)
        pixels = stretched.round().astype(np.uint16 if grey else np.uint8)
    if encoding in _DEMOSAIC_AS:
        height, width = pixels.shape
        return Frame.from_buffer(pixels, width, height, width, _DEMOSAIC_AS[encoding])
    return Frame.from_array(pixels[..., 2::-1] if encoding.startswith("rgb") else pixels)
