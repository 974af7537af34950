import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from test.trackers.reference import golden, recorded_track, small_frame
from tracker_ros.frame import Frame
from tracker_ros.trackers.online.crops import crop

IMAGE = small_frame(recorded_track("atom_r18")["mid"], 0)


def test_it_is_the_authors_crop():
    vectors = golden("atom_r18")
    for (row, column, side), pixels, geometry in zip(
        vectors["crop_args"], vectors["crop_out"], vectors["crop_geometry"], strict=True
    ):
        cropped, window = crop(Frame.from_array(IMAGE), np.array([column, row]), side, 32)
        assert_allclose(cropped[..., ::-1].transpose(2, 0, 1), pixels, atol=2e-3)
        assert_allclose([*window.centre[::-1], window.scale], geometry)


@given(st.floats(-700, 900), st.floats(-700, 900), st.floats(0.01, 2000))
def test_it_equals_thinning_the_whole_image_wherever_it_lies(x, y, side):
    stride = max(1, int(side / 16 - 0.1))
    count = max(2, round(side / stride))
    thinned = IMAGE[int(y) % stride :: stride, int(x) % stride :: stride]
    rows, columns = (int(at) // stride - (count - 1) // 2 + np.arange(count) for at in (y, x))
    square = thinned.take(rows, 0, mode="clip").take(columns, 1, mode="clip")
    cropped, _ = crop(Frame.from_array(IMAGE), np.array([x, y]), side, 16)
    assert_allclose(cropped, cv2.resize(square.astype(np.float32), (16, 16)), atol=1e-3)


@pytest.mark.parametrize("side", [40, 250, 700])
def test_a_subsampled_encoding_gives_the_same_picture(side):
    grey = cv2.cvtColor(IMAGE, cv2.COLOR_BGR2GRAY)
    nv12 = np.vstack([grey, np.full((120, 320), 128, np.uint8)])
    frames = (
        Frame.from_buffer(nv12, 320, 240, 320, "nv12"),
        Frame.from_array(cv2.cvtColor(nv12, cv2.COLOR_YUV2BGR_NV12)),
    )
    first, second = (crop(frame, np.array([150.0, 110.0]), side, 96)[0] for frame in frames)
    assert np.abs(first - second).mean() < 3
