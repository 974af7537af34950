"""Footage whose frames show their own number, in stripes that survive compression."""

import numpy as np

from tracker_ros.data.video import VideoWriter


def picture(index):
    return np.tile((255 * (index >> np.arange(8) & 1)).astype(np.uint8).repeat(16)[:, None], (64, 1, 3))


def number(image):
    return int((image[32, 8::16, 0] > 128) @ (1 << np.arange(8)))


def write_video(path, numbers, fps=10):
    path.parent.mkdir(parents=True, exist_ok=True)
    with VideoWriter(path, fps) as video:
        for index in numbers:
            video.write(picture(index))
    return path
