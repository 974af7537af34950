import cv2
import numpy as np
import pytest

from tracker_ros.data.camera_buffers import encode
from tracker_ros.evaluation import TIMED_ENCODINGS
from tracker_ros.frame import Frame


@pytest.mark.parametrize("encoding", TIMED_ENCODINGS)
def test_a_frame_reads_back_the_picture(encoding):
    corners = np.array([[(220, 40, 30), (30, 200, 40)], [(20, 40, 230), (200, 200, 200)]], np.uint8)
    image = cv2.resize(corners, (64, 48))
    buffer = encode(image, encoding)
    frame = Frame.decode(buffer) if buffer.ndim == 1 else Frame.from_buffer(buffer, 64, 48, buffer.shape[1], encoding)
    if encoding.startswith("mono"):
        assert np.corrcoef(frame.pixels()[..., 0].ravel(), cv2.cvtColor(image, cv2.COLOR_BGR2GRAY).ravel())[0, 1] > 0.99
    else:
        assert cv2.absdiff(frame.pixels(), image).mean() < 4
