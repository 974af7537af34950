from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from test.evaluation.scripted import NOWHERE, clip_of
from tracker_ros.box import iou
from tracker_ros.evaluation import COMPOSITES
from tracker_ros.evaluation.composites import composites


def white_square(truth, name="square"):
    """A white target on dark grey."""
    clip = clip_of(truth, name=name)

    def draw(index):
        image = np.full((120, 200, 3), 40, np.uint8)
        if clip.present[index]:
            x, y, w, h = clip.truth[index].astype(int)
            image[max(y, 0) : y + h, max(x, 0) : x + w] = 255
        return image

    return replace(clip, read=lambda indices: map(draw, indices))


MOVING = white_square([NOWHERE, *((80 + index, 50, 12, 16) for index in range(20)), NOWHERE])


def white_extent(image):
    rows, columns = np.nonzero(image[..., 0] > 200)
    return (columns.min(), rows.min(), np.ptp(columns) + 1, np.ptp(rows) + 1) if len(rows) else NOWHERE


@pytest.mark.parametrize("seed", range(5))
def test_a_hidden_target_is_gone_for_two_seconds_and_returns_elsewhere(seed):
    (case,) = composites([MOVING], "hidden", seed)
    assert case.present.tolist() == [True] * 10 + [False] * 20 + [True] * 15
    np.testing.assert_array_equal([white_extent(image) for image in case.images()], case.truth)
    assert iou(case.truth[9], case.truth[30]) == 0


def test_black_and_cut_follow_a_second_of_the_clip():
    clips = [MOVING, white_square(MOVING.truth, "square2"), clip_of([(1, 1, 5, 5)] * 30, name="other")]
    for kind, levels in (("black", [0] * 10), ("cut", list(range(10)))):
        case = composites(clips, kind)[0]
        images = list(case.images())
        assert case.present.tolist() == [True] * 10 + [False] * 10
        assert {image.shape for image in images} == {(120, 200, 3)}
        assert [image.max() for image in images] == [255] * 10 + levels


def test_a_twin_passes_behind_the_target_from_one_side_to_the_other():
    (case,) = composites([MOVING], "twins")
    images = list(case.images())
    assert [(images[index][..., 0] == 255).sum() / (12 * 16) for index in (9, 10, 25, 39)] == [1, 2, 1, 2]
    before, after = (np.argwhere(images[i][..., 0] == 255).mean(0)[::-1] - case.truth[i, :2] - (6, 8) for i in (10, 39))
    assert before @ after < 0


def test_the_seed_fixes_the_case():
    first, again, other = (composites([MOVING], "hidden", seed)[0].truth for seed in (0, 0, 1))
    assert np.array_equal(first, again, equal_nan=True)
    assert not np.array_equal(first, other, equal_nan=True)


@settings(max_examples=20)
@given(
    boxes=st.lists(st.tuples(*[st.floats(-50, 250)] * 2, *[st.floats(1, 300)] * 2), min_size=1, max_size=3),
    kind=st.sampled_from(COMPOSITES),
)
def test_any_clip_gives_a_playable_case(boxes, kind):
    case = composites([clip_of(boxes), MOVING], kind)[0][::3]
    assert [image.shape for image in case.images()] == [(100, 100, 3)] * len(case)
    assert case.present[0]
