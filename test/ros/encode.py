"""A BGR picture as the message of a camera with another encoding."""

import numpy as np
from sensor_msgs.msg import CompressedImage, Image

from tracker_ros.data.camera_buffers import encode

OLDER_NAMES = {"yuv422_yuy2": "yuyv", "yuv422": "uyvy"}


def rows_of(bgr, encoding):
    rows = encode(bgr, OLDER_NAMES.get(encoding, encoding))
    return rows.reshape(len(rows), bgr.shape[1], -1).squeeze()


def raw(pixels, encoding, height=None, padding=0):
    rows = np.pad(pixels.reshape(len(pixels), -1).view(np.uint8), [(0, 0), (0, padding)])
    message = Image(height=height or len(rows), width=pixels.shape[1], encoding=encoding, step=rows.shape[1])
    message.data.frombytes(rows.tobytes())
    return message


def encoded(bgr, encoding, padding=0):
    return raw(rows_of(bgr, encoding), encoding, len(bgr), padding)


def compressed(bgr, kind="jpeg"):
    message = CompressedImage(format=kind)
    message.data.frombytes(encode(bgr, kind).tobytes())
    return message
