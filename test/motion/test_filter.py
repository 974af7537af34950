import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tracker_ros import Box
from tracker_ros.motion.filter import BoxFilter


def driven(steps, velocity=(90, -30)):
    """A filter that has followed a 30 px box at a constant velocity, and the time at the end."""
    box_filter, time = BoxFilter(Box.from_centre(0, 0, 30, 30)), 0.0
    for seconds in steps:
        time += seconds
        box_filter.predict(seconds, 0j)
        box_filter.correct(Box.from_centre(velocity[0] * time, velocity[1] * time, 30, 30), 1.0, seconds)
    return box_filter, time


@pytest.mark.parametrize("steps", [[1 / 120] * 360, [0.2] * 15, np.random.default_rng(0).uniform(0.005, 0.2, 30)])
def test_it_predicts_alike_at_any_spacing_of_frames(steps):
    box_filter, time = driven(steps)
    assert box_filter.ahead(0.3).centre == pytest.approx((90 * (time + 0.3), -30 * (time + 0.3)), abs=8)


def test_a_shift_of_the_camera_moves_the_box_and_not_its_velocity():
    box_filter, _ = driven([0.1] * 10, velocity=(0, 0))
    box_filter.predict(0.1, 200 + 50j)
    box_filter.correct(Box.from_centre(200, 50, 30, 30), 1.0, 0.1)
    assert box_filter.ahead(1.0).centre == pytest.approx((200, 50))


def test_a_far_place_is_less_of_a_surprise_the_longer_the_target_is_unseen():
    box_filter, _ = driven([0.1] * 10, velocity=(0, 0))
    far = Box.from_centre(120, 0, 30, 30)
    at_once = box_filter.surprise(far)
    box_filter.predict(2.0, 0j)
    assert box_filter.surprise(far) < at_once / 2


def test_a_box_that_an_occluder_cuts_short_neither_drags_nor_collapses_it():
    box_filter, _ = driven([1 / 30] * 30, velocity=(0, 0))
    for _ in range(3):
        box_filter.predict(1 / 30, 0j)
        box_filter.correct(Box(-15, -15, 12, 30), 0.5, 1 / 30)
        box_filter.resize(Box(-15, -15, 12, 30), 0.25, 1 / 30)
    assert box_filter.box.centre == pytest.approx((0, 0), abs=1)
    assert box_filter.settled == pytest.approx((30, 30), abs=1)


@given(st.lists(st.tuples(st.floats(1e-4, 60), st.floats(-1e4, 1e4), st.floats(1, 1e4), st.booleans()), max_size=40))
def test_no_sequence_makes_it_infinite(steps):
    box_filter = BoxFilter(Box(0, 0, 30, 30))
    for seconds, place, side, seen in steps:
        box_filter.predict(seconds, 0j)
        if seen:
            box_filter.correct(Box(place, -place, side, side), 1.0, seconds)
            box_filter.resize(Box(place, -place, side, side), 1.0, seconds)
        assert all(map(math.isfinite, (*box_filter.ahead(1.0), box_filter.cost(Box(0, 0, 9, 9)))))
