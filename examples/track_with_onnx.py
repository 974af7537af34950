"""Follow one target with Kestrel's exported files, and nothing of tracker_ros.

tracker-ros export --tracker kestrel-tiny
python track_with_onnx.py kestrel-tiny flight.mp4 420,250,44,68
"""

import sys

import cv2
import numpy as np
import onnxruntime

OUTSIDE = (104, 116, 124)  # BGR
HANN = np.hanning(18)[1:-1]
PRIOR = 0.2 + 0.8 * np.outer(HANN, HANN).ravel()  # prefers cells near the last box


def crop(image, centre, side, size):
    scale = side / size
    x, y = centre - side / 2 + scale / 2 - 0.5  # OpenCV puts a pixel's middle at a whole number
    matrix, flags = np.array([[scale, 0, x], [0, scale, y]]), cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(image, matrix, (size, size), flags=flags, borderValue=OUTSIDE)[None]


def template(encode, image, centre, size, column):
    """column: 0 for the first view, 2 for a recent one."""
    side = 2 * np.sqrt(size.prod())
    across, down = np.clip(4 * size[:, None] / side + 0.5 - np.abs(np.arange(8) - 3.5), 0, 1)
    covered = np.outer(down, across).ravel()
    roles = np.zeros((1, 64, 4), np.float32)
    roles[0, :, column], roles[0, :, column + 1] = 1 - covered, covered
    return encode.run(None, {"crops": crop(image, centre, side, 112), "roles": roles})[0]


def follow(name, images, box):
    """Yield x, y, w, h and the raw score for each image after the first."""
    encode, search = (onnxruntime.InferenceSession(f"{name}.{step}.onnx") for step in ("encode", "search"))
    size = np.array(box[2:])
    centre, image = box[:2] + size / 2, next(images)
    first, recent = (template(encode, image, centre, size, column) for column in (0, 2))
    for count, image in enumerate(images, 1):
        side = 4 * np.sqrt(size.prod())
        cells = search.run(None, {"crops": crop(image, centre, side, 224), "first": first, "recent": recent})[0][0]
        best = int(np.argmax(cells[:, 0] * PRIOR))
        score, before, after = cells[best, 0], cells[best, 1:3], cells[best, 3:]
        if score >= 0.1:
            cell = (np.array([best % 16, best // 16]) + 0.5) / 16
            centre, size = centre + side * (cell - 0.5 + (after - before) / 2), np.maximum(side * (before + after), 4)
        if score > 0.6 and count % 5 == 0:
            recent = template(encode, image, centre, size, 2)
        yield *(centre - size / 2), *size, score


def read(path):
    video = cv2.VideoCapture(path)
    while (image := video.read()[1]) is not None:
        yield image


if __name__ == "__main__":
    for row in follow(sys.argv[1], read(sys.argv[2]), [float(value) for value in sys.argv[3].split(",")]):
        print(",".join(f"{value:.2f}" for value in row))
