"""Turn a BGR image into the bytes that a camera would send."""

import cv2
import numpy as np

from tracker_ros.errors import InputError

_CONVERSIONS = {
    "rgb8": cv2.COLOR_BGR2RGB,
    "bgra8": cv2.COLOR_BGR2BGRA,
    "rgba8": cv2.COLOR_BGR2RGBA,
    "mono8": cv2.COLOR_BGR2GRAY,
}


def encode(image: np.ndarray, encoding: str) -> np.ndarray:
    """Return (rows, step) bytes in a ROS encoding, or for "jpeg" and "png" a file's bytes. Sides must be even."""
    height, width = image.shape[:2]
    if encoding in ("jpeg", "png"):
        return cv2.imencode(f".{encoding}", image)[1].ravel()
    if encoding == "bgr8":
        pixels = image
    elif encoding in _CONVERSIONS:
        pixels = cv2.cvtColor(image, _CONVERSIONS[encoding])
    elif encoding == "mono16":  # a sliver of the range, as from a thermal camera
        pixels = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY).astype("<u2") * 4 + 7000
    elif encoding in ("bayer_rggb8", "bayer_bggr8", "bayer_gbrg8", "bayer_grbg8"):
        pixels = np.empty((height, width), np.uint8)
        for (row, column), colour in zip(np.ndindex(2, 2), encoding[6:10], strict=True):
            pixels[row::2, column::2] = image[row::2, column::2, "bgr".index(colour)]
    elif encoding in ("nv12", "nv21", "yuyv", "uyvy"):
        planes = cv2.cvtColor(image, cv2.COLOR_BGR2YUV_I420)
        luma, (u, v) = planes[:height], planes[height:].reshape(2, height // 2, width // 2)
        chroma = np.dstack([v, u] if encoding == "nv21" else [u, v]).reshape(-1, width)
        if encoding.startswith("nv"):
            return np.vstack([luma, chroma])
        chroma = chroma.repeat(2, axis=0)
        pixels = np.dstack([luma, chroma] if encoding == "yuyv" else [chroma, luma])
    else:
        raise InputError(f"cannot make frames in the encoding {encoding!r}")
    return np.ascontiguousarray(pixels).reshape(height, -1).view(np.uint8)
