"""Between our values and ROS messages.

Every number goes through `float()`: an int or a NumPy scalar in a float field aborts the process when it is sent.
"""

from __future__ import annotations

from collections.abc import Mapping

import cv2
import numpy as np
from builtin_interfaces.msg import Time
from diagnostic_msgs.msg import DiagnosticStatus, KeyValue
from numpy.typing import NDArray
from sensor_msgs.msg import CompressedImage, Image
from std_msgs.msg import Header
from vision_msgs.msg import Detection2D

from tracker_ros.box import Box


def stamp_ns(stamp: Time) -> int:
    return int(stamp.sec * 10**9 + stamp.nanosec)


def stamp_seconds(stamp: Time) -> float:
    return stamp_ns(stamp) / 1e9


def stamp_from_ns(nanoseconds: int) -> Time:
    sec, nanosec = divmod(nanoseconds, 10**9)
    return Time(sec=sec, nanosec=nanosec)


def box_of(detection: Detection2D) -> Box:
    """Return a detection's box, or the upright box around it if it is turned."""
    bbox = detection.bbox
    width, height = bbox.size_x, bbox.size_y
    if bbox.center.theta and min(width, height) > 0:
        cos, sin = abs(np.cos(bbox.center.theta)), abs(np.sin(bbox.center.theta))
        width, height = width * cos + height * sin, width * sin + height * cos
    return Box.from_centre(bbox.center.position.x, bbox.center.position.y, width, height)


def detection_of(box: Box, header: Header | None = None, id: str = "") -> Detection2D:
    return with_box(Detection2D(header=header or Header(), id=id), box)


def with_box(detection: Detection2D, box: Box) -> Detection2D:
    """Set a detection's box in place, and return it."""
    bbox = detection.bbox
    bbox.center.position.x, bbox.center.position.y = map(float, box.centre)
    bbox.size_x, bbox.size_y = float(box.w), float(box.h)
    return detection


def image_of(bgr: NDArray[np.uint8], header: Header) -> Image:
    height, width = bgr.shape[:2]
    image = Image(header=header, height=height, width=width, encoding="bgr8", step=3 * width)
    image.data.frombytes(np.ascontiguousarray(bgr).data.cast("B"))  # assigning to `data` may check every byte
    return image


def jpeg_of(bgr: NDArray[np.uint8], header: Header, quality: int = 95) -> CompressedImage:
    image = CompressedImage(header=header, format="bgr8; jpeg compressed bgr8")
    image.data.frombytes(cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes())
    return image


def entry_of(name: str, level: bytes, message: str, values: Mapping[str, object]) -> DiagnosticStatus:
    pairs = [KeyValue(key=key, value=str(value)) for key, value in values.items()]
    return DiagnosticStatus(name=name, level=level, message=message, values=pairs)


def values_of(entry: DiagnosticStatus) -> dict[str, str]:
    return {pair.key: pair.value for pair in entry.values}
