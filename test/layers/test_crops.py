import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from test.trackers import reference
from tracker_ros.box import Box
from tracker_ros.frame import Frame
from tracker_ros.layers.crops import Cropper, mean_colour, square_crop

CASES = reference.recorded_track("hift")["cases"]
IMAGE = reference.large_frame(CASES["mid"], 0)
FILL = (10, 120, 250)


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize("exact", [True, False])
def test_crop_is_hifts_bit_for_bit(name, exact):
    case, first = CASES[name], CASES[name]["frames"][0]
    frames = [Frame.from_array(reference.large_frame(case, t)) for t in (0, 1)]
    left, top = np.floor(np.array(first["crop_centre"]) - first["crop_side"] / 2).astype(int)
    fill = tuple(map(int, mean_colour(frames[0])))
    crop = square_crop(frames[1], left, top, first["crop_side"], 287, fill, exact=exact)
    assert (crop[::3, ::3].transpose(2, 0, 1) == reference.golden("hift")[f"crop_{name}_search"]).all()


@given(st.integers(-600, 600), st.integers(-600, 600), st.integers(2, 600))
def test_crop_is_a_square_of_the_padded_image(left, top, side):
    padded = cv2.copyMakeBorder(IMAGE, *[900] * 4, cv2.BORDER_CONSTANT, value=FILL)
    expected = cv2.resize(padded[900 + top :, 900 + left :][:side, :side], (48, 48))
    exact, fast = (square_crop(Frame.from_array(IMAGE), left, top, side, 48, FILL, exact=e) for e in (True, False))
    assert (exact == expected).all()
    # A sampled crop does not blend the image's edge with the padding: one line on each side may differ.
    assert (np.abs(fast.astype(int) - exact).max(2) > 1).sum() <= 4 * 48


def test_a_single_pixel_can_be_a_crop():
    crop = square_crop(Frame.from_array(IMAGE), 40, 30, 1, 49, FILL, exact=True)
    assert (crop[24, 24] == IMAGE[30, 40]).all()


def test_a_huge_square_is_not_copied():
    crop = square_crop(Frame.from_array(IMAGE), -(10**6), -(10**6), 2 * 10**6, 64, FILL, exact=True)
    assert (crop == FILL).all()


def test_the_mean_of_a_plain_frame_is_its_colour():
    assert mean_colour(Frame.from_array(np.full((49, 103, 3), FILL, np.uint8))) == FILL


def test_the_fast_crop_copies_no_more_of_a_larger_frame(monkeypatch):
    frame, copied = Frame.from_array(np.zeros((2160, 3840, 3), np.uint8)), []
    monkeypatch.setattr(frame, "pixels", lambda bounds: copied.append(bounds) or Frame.pixels(frame, bounds))
    for side in (300, 640, 641, 2000, 6000):
        assert square_crop(frame, -5, -5, side, 320, FILL, exact=False).shape == (320, 320, 3)
    assert copied == [(0, 0, 295, 295), (0, 0, 635, 635)]


@given(count=st.integers(0, 20), threads=st.integers(1, 5))
def test_crops_made_on_several_threads_keep_their_order(count, threads):
    frame, windows = Frame.from_array(IMAGE), [Box(7 * index - 20, 5 * index, 40, 40) for index in range(count)]
    crops = Cropper(16, FILL, threads)(frame, windows)
    assert np.array_equal(crops, [frame.sample(window, (16, 16), FILL) for window in windows])
