import io

import cv2
import numpy as np
import PIL.Image
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from tracker_ros import Box, Frame, InputError
from tracker_ros.decoding import Decoder

WIDTH, HEIGHT = 3843, 301  # neither divides by the reduction
X, Y = np.meshgrid(np.arange(WIDTH), np.arange(HEIGHT))
PICTURE = (128 + 100 * np.sin(np.dstack([X / 25, Y / 25, (X + Y) / 40]))).astype(np.uint8)
JPEG = cv2.imencode(".jpg", PICTURE)[1].tobytes()
WHOLE = Frame.decode(JPEG)


@pytest.fixture
def decoded(monkeypatch):
    """The width of each picture that OpenCV decodes."""
    widths, imdecode = [], cv2.imdecode

    def recording(*arguments):
        image = imdecode(*arguments)
        widths.append(image.shape[1])
        return image

    monkeypatch.setattr(cv2, "imdecode", recording)
    return widths


def after_a_look(step, data=JPEG):
    """Return a frame that follows one of which every `step`-th pixel was sampled."""
    decoder = Decoder()
    decoder.decode(JPEG).sample(Box(0, 0, 8 * step, 8 * step), (8, 8))
    return decoder.decode(data)


@pytest.mark.parametrize(("step", "width"), [(0.5, 3843), (1.9, 3843), (2, 1922), (4.1, 961), (30, 961)])
def test_a_frame_is_decoded_as_finely_as_the_last_was_looked_at(decoded, step, width):
    frame = after_a_look(step)
    frame.sample(Box(100, 50, 8 * step, 8 * step), (8, 8))
    assert max(frame.shrunk(1280).shape) == 1280
    assert (frame.width, frame.height, decoded) == (WIDTH, HEIGHT, [WIDTH, width])


def test_more_detail_is_exact_and_decoded_once(decoded):
    frame, window = after_a_look(4), Box(900.5, 100, 60, 60)
    assert_array_equal(frame.sample(window, (32, 32)), WHOLE.sample(window, (32, 32)))
    assert_array_equal(frame.pixels((5, 6, 70, 80)), WHOLE.pixels((5, 6, 70, 80)))
    assert decoded == [WIDTH, 961, WIDTH]


REDUCED = after_a_look(2), after_a_look(4)


@given(st.sampled_from(REDUCED), st.floats(-100, WIDTH - 100), st.floats(-100, 100), st.floats(130, 600))
def test_a_reduced_frame_shows_the_same_place(frame, x, y, side):
    ours, exact = (each.sample(Box(x, y, side, side), (32, 32), (1, 2, 3)).astype(int) for each in (frame, WHOLE))
    assert np.median(np.abs(ours - exact)) <= 1  # a shift of one pixel makes 2 or more


def test_exif_turns_no_frame():
    exif, file = PIL.Image.Exif(), io.BytesIO()
    exif[0x0112] = 3  # upside down
    PIL.Image.fromarray(PICTURE[..., ::-1]).save(file, "JPEG", exif=exif)
    assert np.abs(after_a_look(4, file.getvalue()).shrunk(500).astype(int) - WHOLE.shrunk(500)).mean() < 4


def test_a_cut_file_is_refused_and_a_padded_one_is_not():
    assert after_a_look(4, JPEG + bytes(100)).width == WIDTH
    for length in (0, 30, len(JPEG) // 2):
        with pytest.raises(InputError, match="truncated"):
            after_a_look(4, JPEG[:length])
