"""A BGR picture as the message of a camera with another encoding."""

import cv2
import numpy as np
from sensor_msgs.msg import CompressedImage, Image

CONVERSIONS = {
    "rgb8": cv2.COLOR_BGR2RGB,
    "rgba8": cv2.COLOR_BGR2RGBA,
    "bgra8": cv2.COLOR_BGR2BGRA,
    "mono8": cv2.COLOR_BGR2GRAY,
}


def rows_of(bgr, encoding):
    height, width = bgr.shape[:2]
    if encoding == "bgr8":
        return bgr
    if encoding in CONVERSIONS:
        return cv2.cvtColor(bgr, CONVERSIONS[encoding])
    if encoding == "mono16":  # as narrow a range as a thermal camera's
        return (29000 + 2 * rows_of(bgr, "mono8").astype(int)).astype("<u2")
    if encoding.startswith("bayer_"):
        mosaic = np.empty((height, width), np.uint8)
        for place, colour in enumerate(encoding[6:10]):
            mosaic[place // 2 :: 2, place % 2 :: 2] = bgr[place // 2 :: 2, place % 2 :: 2, "bgr".index(colour)]
        return mosaic
    planes = cv2.cvtColor(bgr, cv2.COLOR_BGR2YUV_I420)
    y, (u, v) = planes[:height], planes[height:].reshape(2, height // 2, width // 2)
    chroma = np.dstack((v, u) if encoding == "nv21" else (u, v)).reshape(height // 2, width)
    if encoding.startswith("nv"):
        return np.vstack([y, chroma])
    pair = y, chroma.repeat(2, axis=0)
    return np.dstack(pair if encoding in ("yuyv", "yuv422_yuy2") else pair[::-1])


def raw(pixels, encoding, height=None, padding=0):
    rows = np.pad(pixels.reshape(len(pixels), -1).view(np.uint8), [(0, 0), (0, padding)])
    message = Image(height=height or len(rows), width=pixels.shape[1], encoding=encoding, step=rows.shape[1])
    message.data.frombytes(rows.tobytes())
    return message


def encoded(bgr, encoding, padding=0):
    return raw(rows_of(bgr, encoding), encoding, len(bgr), padding)


def compressed(bgr, kind="jpeg"):
    message = CompressedImage(format=kind)
    message.data.frombytes(cv2.imencode(f".{kind}", bgr)[1].tobytes())
    return message
