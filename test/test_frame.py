import cv2
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from tracker_ros import Box, Frame, InputError
from tracker_ros.encodings import ENCODINGS

WIDTH, HEIGHT = 320, 240
X, Y = np.meshgrid(np.arange(WIDTH) + 0.5, np.arange(HEIGHT) + 0.5)
# Smooth, so that subsampled colour can match it, and unlike in each channel and direction.
PICTURE = np.stack([40 + X / 2, 40 + Y / 1.5, 130 + 60 * np.sin(X / 30) * np.cos(Y / 25)], -1).round().astype(np.uint8)
COLOURED = [name for name in ENCODINGS if not name.startswith("mono")]


def rows_of(encoding):
    """Lay the picture out as sensor_msgs/image_encodings.hpp describes, without the code under test."""
    planes = dict(zip("bgr", np.moveaxis(PICTURE, -1, 0), strict=True), a=np.full((HEIGHT, WIDTH), 255, np.uint8))
    if encoding.startswith("mono"):
        grey = planes["r"]
        return grey if encoding == "mono8" else (29000 + 4 * grey.astype("<u2")).view(np.uint8)
    if encoding.startswith("bayer"):
        mosaic = np.empty((HEIGHT, WIDTH), np.uint8)
        for index, colour in enumerate(encoding[6:10]):
            mosaic[index // 2 :: 2, index % 2 :: 2] = planes[colour][index // 2 :: 2, index % 2 :: 2]
        return mosaic
    if encoding.endswith("8"):
        return np.stack([planes[colour] for colour in encoding[:-1]], -1).reshape(HEIGHT, -1)
    i420 = cv2.cvtColor(PICTURE, cv2.COLOR_BGR2YUV_I420)
    luma, (u, v) = i420[:HEIGHT], i420[HEIGHT:].reshape(2, HEIGHT // 2, WIDTH // 2)
    if encoding.startswith("nv"):
        return np.vstack([luma, np.stack((u, v) if encoding == "nv12" else (v, u), -1).reshape(-1, WIDTH)])
    chroma = np.stack([u, v], -1).reshape(-1, WIDTH).repeat(2, 0)
    return np.stack((chroma, luma) if encoding in ("uyvy", "yuv422") else (luma, chroma), -1).reshape(HEIGHT, -1)


def frame_of(encoding, padding=0):
    rows = np.pad(rows_of(encoding), ((0, 0), (0, padding)), constant_values=255)
    return Frame.from_buffer(rows.tobytes(), WIDTH, HEIGHT, rows.shape[1], encoding)


def error(a, b):
    return np.abs(a.astype(int) - b).mean()


@pytest.mark.parametrize("encoding", COLOURED)
def test_every_encoding_shows_the_same_picture(encoding):
    frame, reference = frame_of(encoding), Frame.from_array(PICTURE)
    assert error(frame.pixels(), PICTURE) < 1.5
    for window, size in ((Box(50.3, 41.7, 40, 30), (64, 48)), (Box(20, 10, 280, 210), (32, 24))):
        assert error(frame.sample(window, size), reference.sample(window, size)) < 1.5


@pytest.mark.parametrize("padding", [1, 2, 64])
@pytest.mark.parametrize("encoding", ENCODINGS)
def test_padded_rows_give_identical_pixels(encoding, padding):
    padded, plain = frame_of(encoding, padding), frame_of(encoding)
    assert_array_equal(padded.pixels(), plain.pixels())
    assert_array_equal(padded.shrunk(50), plain.shrunk(50))


@given(st.sampled_from(list(ENCODINGS)), *[st.integers(0, 100)] * 2, *[st.integers(1, 140)] * 2)
def test_a_part_equals_that_part_of_the_whole(encoding, x, y, w, h):
    frame = frame_of(encoding)
    assert_array_equal(frame.pixels((x, y, x + w, y + h)), frame.pixels()[y : y + h, x : x + w])


@given(st.sampled_from(list(ENCODINGS)), *[st.floats(-1e4, 1e4)] * 2, *[st.floats(0.01, 1e4)] * 2)
def test_any_window_can_be_sampled(encoding, x, y, w, h):
    crop = frame_of(encoding).sample(Box(x, y, w, h), (24, 16), (1, 2, 3))
    assert crop.shape == (16, 24, 3)
    assert Box(x, y, w, h).clipped(WIDTH, HEIGHT) or (crop == (1, 2, 3)).all()


def test_sampling_is_bilinear_about_pixel_centres():
    noise = cv2.blur(np.random.default_rng(0).integers(0, 256, (HEIGHT, WIDTH, 3), np.uint8), (2, 2))
    pixels = torch.from_numpy(noise[30:130, 40:190]).permute(2, 0, 1)[None].float()
    expected = torch.nn.functional.interpolate(pixels, (40, 64), mode="bilinear")[0].permute(1, 2, 0).numpy()
    assert error(Frame.from_array(noise).sample(Box(40, 30, 150, 100), (64, 40)), expected) < 0.6


def test_what_is_outside_is_filled():
    crop = Frame.from_array(PICTURE).sample(Box(-10, HEIGHT - 15, 20, 20), (20, 20), (1, 2, 3))
    assert_array_equal(crop[:15, 10:], PICTURE[-15:, :10])
    assert (crop[15:] == (1, 2, 3)).all()
    assert (crop[:, :10] == (1, 2, 3)).all()


def test_thermal_contrast_is_stretched_whatever_the_byte_order_or_a_stuck_pixel():
    counts = rows_of("mono16").view("<u2").copy()
    counts[0, 0] = 65535
    little, big = (Frame.from_array(counts.astype(order)).pixels() for order in ("<u2", ">u2"))
    assert_array_equal(little, big)
    assert np.ptp(little[1:]) > 180


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((bytes(300), 10, 10, 30, "bgr9"), "'bgr9' is not one of"),
        ((bytes(299), 10, 10, 30, "bgr8"), "truncated: it has 299 of 300"),
        ((bytes(300), 10, 10, 29, "bgr8"), "step of 29"),
        ((b"", 0, 0, 0, "bgr8"), "0x0"),
        ((b"", 20000, 10, 20000, "mono8"), "20000x10"),
        ((bytes(300), 11, 10, 11, "nv12"), "even sides"),
    ],
)
def test_a_bad_buffer_is_refused(arguments, cause):
    with pytest.raises(InputError, match=cause):
        Frame.from_buffer(*arguments)


@pytest.mark.parametrize("image", [None, "frame.png", PICTURE / 255, PICTURE[None], PICTURE[..., :2], PICTURE[:0]])
def test_a_bad_array_is_refused(image):
    with pytest.raises(InputError, match="image"):
        Frame.from_array(image)


@pytest.mark.parametrize("suffix", [".jpg", ".png"])
def test_compressed_images_are_read_whole_or_not_at_all(suffix):
    data = cv2.imencode(suffix, PICTURE)[1].tobytes()
    assert error(Frame.decode(data).pixels(), PICTURE) < 1.5
    for cut in (0, 10, len(data) * 3 // 4):
        with pytest.raises(InputError, match="truncated"):
            Frame.decode(data[:cut])
