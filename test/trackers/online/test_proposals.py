import numpy as np
from numpy.testing import assert_allclose

from tracker_ros import Box
from tracker_ros.trackers.online.proposals import merge, scatter


def test_a_jittered_side_keeps_a_third_of_the_shorter_one():
    _, copy = scatter(Box(0, 0, 100, 4), np.array([[0.5, 0.5, 0, 0]]))
    assert_allclose(copy, Box.from_centre(50, 2, 95, 4 / 3), atol=1e-5)


def test_the_best_three_plausible_boxes_are_averaged():
    implausible = [[0, 0, 60, 10, 9], [0, 0, -5, 6, 9], [np.nan, 0, 10, 10, 9]]
    plausible = [[3, 0, 10, 10, 0.3], [90, 0, 10, 10, 0.1], [6, 0, 10, 10, 0.2], [0, 3, 4, -2, 0.4]]
    assert merge(np.float32(implausible + plausible)) == Box(3, 1, 8, 7)
    assert merge(np.float32(implausible)) is None
