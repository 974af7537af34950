from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tracker_ros.data import clip as clip_module
from tracker_ros.data.clip import Clip, read_video
from tracker_ros.data.video import VideoWriter
from tracker_ros.errors import InputError


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    """Twelve frames whose brightness and x both tell their number."""
    path = tmp_path_factory.mktemp("clip") / "a.mp4"
    with VideoWriter(path) as writer:
        for index in range(12):
            writer.write(np.full((32, 32, 3), 20 * index, np.uint8))
    return Clip("a", np.array([(index, 0.0, 5, 5) for index in range(12)]), 30, partial(read_video, path))


def numbers(images):
    return [round(image.mean() / 20) for image in images]


@given(indices=st.lists(st.integers(0, 11), max_size=20), held=st.integers(1, 20))
def test_frames_come_in_any_order_whatever_the_memory_limit(clip, indices, held):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(clip_module, "HELD_BYTES", held * 32 * 32 * 3)
        assert numbers(clip.read(indices)) == indices


def test_slices_keep_boxes_frames_and_time_together(clip):
    part = clip[::-1][2::3]
    assert numbers(part.images()) == part.truth[:, 0].tolist() == [9, 6, 3, 0]
    assert part.times == pytest.approx([0, 0.1, 0.2, 0.3])


def test_a_video_that_ends_early_says_so(clip):
    with pytest.raises(InputError, match="ends after 12 frames"):
        list(clip.read([12]))
