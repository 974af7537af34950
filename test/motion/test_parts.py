"""The parts of the motion layer that need no network."""

import numpy as np
import pytest

from tracker_ros import Box, Frame
from tracker_ros.data.rendered import Scene
from tracker_ros.motion.camera import Shot
from tracker_ros.motion.choice import FREE_TINT
from tracker_ros.motion.history import Checkpoint, History
from tracker_ros.motion.likeness import portrait, tint
from tracker_ros.motion.peaks import peaks
from tracker_ros.motion.search import Search
from tracker_ros.trackers.contract import Candidates
from tracker_ros.trajectory import LENGTH, Trajectory, Waypoint
from tracker_ros.weights.calibration import Calibration

SCENE = Scene(1280, 720)


def shot(image):
    return Shot(Frame.from_array(image))


@pytest.mark.parametrize(("x", "y"), [(0, 0), (12, -7), (-150, 60)])
def test_the_shift_of_the_scene_is_measured(x, y):
    image = SCENE.image(0)
    before, after = shot(image[100:580, 200:1000]), shot(image[100 - y : 580 - y, 200 - x : 1000 - x])
    assert after.change_from(before.thumbnail) == (pytest.approx(complex(x, y), abs=4), True)


def test_black_or_noise_is_not_the_same_scene():
    before = shot(SCENE.image(0)).thumbnail
    assert shot(np.zeros((720, 1280, 3), np.uint8)).change_from(before) == (0, False)
    assert not shot(np.random.default_rng(0).integers(0, 256, (720, 1280, 3), np.uint8)).change_from(before).same_scene


def test_agreeing_candidates_are_averaged_and_others_kept_apart():
    boxes = np.array([[10, 10, 20, 20], [14, 10, 20, 20], [60, 10, 20, 20], [90, 90, 5, 5]], float)
    best, other = peaks(Candidates(boxes, np.array([0.9, 0.3, 0.5, 0.01])), Calibration(0.3, 9))
    assert (best.box, best.candidate) == (pytest.approx((11, 10, 20, 20)), 0)
    assert (other.box, other.log_odds) == ((60, 10, 20, 20), pytest.approx(1.8))


def test_the_search_begins_with_the_likeliest_place_and_does_not_repeat_itself():
    looks, later = [portrait(Frame.from_array(SCENE.image(0)), SCENE.box(0))], Frame.from_array(SCENE.image(40))
    search, expected = Search(context=2.0), SCENE.box(0)._replace(x=0, y=0)
    places = [box for frame in range(4) for _, box in search.places(later, looks, expected, 0j, 0.5 + frame / 30, 2)]
    assert places[0].centre == pytest.approx(SCENE.box(40).centre, abs=25)
    gaps = [np.abs(np.subtract(a.centre, b.centre)).max() for index, a in enumerate(places) for b in places[:index]]
    assert min(gaps) > expected.side / 2


def test_a_tint_tells_things_apart_whatever_they_stand_on():
    def figure(colour, ground):
        image = np.full((100, 100, 3), ground, np.uint8)
        image[32:68, 42:58] = colour  # under half of the box
        return tint(portrait(Frame.from_array(image), Box(30, 30, 40, 40)))

    navy, white, grass, sand = (90, 30, 20), (230, 230, 230), (40, 140, 60), (130, 190, 210)
    assert np.linalg.norm(figure(navy, grass) - figure(navy, sand)) < FREE_TINT
    assert np.linalg.norm(figure(navy, grass) - figure(white, grass)) > 5 * FREE_TINT


def test_history_is_bounded_and_rolls_back():
    def checkpoint(time):
        return Checkpoint(time, f"memory {time}", None, None, 0j, None)

    history = History(checkpoint(0))
    for step in range(1, 41):
        history.add(checkpoint(step / 4), vouched=step == 39)
    assert (history.first.time, history.before(0).time, history.vouched.time) == (0, 9, 9.75)
    history.roll_back(history.before(9.6))
    assert (history.memory, history.newest.time, history.vouched.time) == ("memory 9.5", 9.5, 9.5)


def test_a_trajectory_is_bounded_and_read_by_time():
    trajectory = Trajectory()
    trajectory.extend(Waypoint(float(time), Box(time, 0, 1, 1), 1.0, True) for time in range(2 * LENGTH))
    assert [trajectory.at(time).box.x for time in (0, 1500.5, 1e9)] == [LENGTH, 1500, 2 * LENGTH - 1]
