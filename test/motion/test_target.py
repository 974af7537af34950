"""What motion history is for, with the real network on rendered footage."""

import numpy as np
import pytest

from tracker_ros import MotionSettings, Tracker
from tracker_ros.box import iou
from tracker_ros.data.benchmarks import find_clips
from tracker_ros.data.rendered import Scene
from tracker_ros.evaluation import composites, metrics, runner

SCENE = Scene(640, 360, fps=10, target_px=40)


@pytest.fixture(scope="module")
def loaded():
    return Tracker()


@pytest.fixture
def tracker(loaded):
    loaded.stop()
    loaded.settings = MotionSettings(search_budget_ms=0)  # the same search on every machine
    return loaded


def play(tracker, images, box, fps=10):
    """Start on the first image, and return the track in each of the others."""
    first, *rest = images
    tracker.start(first, box, 0.0)
    return [tracker.update(image, index / fps)[0] for index, image in enumerate(rest, 1)]


def test_under_a_bridge_it_coasts_on_at_its_size_and_is_picked_up_beyond(tracker):
    scene = Scene(640, 360, frames=50, fps=10, occluder=True)
    run = runner.run(tracker, scene.clip())
    hidden = ~run.clip.present
    assert not run.tracking[hidden][2:-1].any()  # a quarter of it still shows when it starts to count as hidden
    assert (run.boxes[hidden, 2] > 0.6 * scene.box(0).w).all()
    assert run.tracking[-8:].all()
    assert iou(run.boxes[-8:], run.clip.truth[-8:]).min() > 0.6


def test_under_a_bridge_the_prediction_is_on_the_whole_target_not_where_its_end_vanished(tracker):
    scene, open_road = (Scene(640, 360, seed=1, occluder=occluder) for occluder in (True, False))
    run = runner.run(tracker, scene.clip()[:90])
    coasted = np.flatnonzero(~run.tracking)
    assert len(coasted) > 4
    assert iou(run.boxes[coasted], open_road.clip().truth[coasted]).mean() > 0.45


@pytest.mark.parametrize("cover", [np.zeros((360, 640, 3), np.uint8), Scene(640, 360, seed=3).image(0)[::-1]])
def test_a_black_frame_or_a_cut_ends_tracking_and_the_target_comes_back_under_its_id(tracker, cover):
    images = [*map(SCENE.image, range(5)), *[cover] * 20, *map(SCENE.image, range(25, 33))]
    tracks = play(tracker, images, SCENE.box(0))
    assert [track.state for track in (tracks[3], tracks[6], tracks[22])] == ["tracking", "coasting", "lost"]
    assert all(track.score < 0.5 and (track.box is None) == (track.state == "lost") for track in tracks[6:24])
    assert (tracks[-1].id, tracks[-1].state) == (tracks[0].id, "tracking")
    assert iou(tracks[-1].box, SCENE.box(32)) > 0.6


@pytest.mark.parametrize("seed", range(3))
def test_hidden_for_two_seconds_it_is_found_elsewhere_within_one(tracker, seed):
    (case,) = composites.composites([Scene(960, 540, fps=10, seed=seed, target_px=40).clip()], "hidden", seed)
    figures = metrics.score([runner.run(tracker, case)])
    assert (figures["regained_in_time"], figures["wrong"]) == (1, 0)


def test_a_twin_that_stood_beside_it_is_not_taken_for_it(tracker):
    image, box = SCENE.image(0), SCENE.box(0)
    x1, y1, x2, y2 = map(round, box.scaled(1.3).corners)
    both = image.copy()
    both[y1:y2, x1 + 60 : x2 + 60] = image[y1:y2, x1:x2]
    twin_alone = both.copy()
    twin_alone[y1:y2, x1:x2] = image[y1:y2, x1 - 60 : x2 - 60]
    tracks = play(tracker, [both] * 10 + [twin_alone] * 20 + [both] * 5, box)
    assert not any(track.state == "tracking" for track in tracks[9:29])
    assert iou(tracks[-1].box, box) > 0.6


def test_a_neighbour_in_other_colours_is_not_taken_for_it(tracker, clips):
    (case,) = composites.composites(find_clips(clips, ["uav123_10fps-person11"]), "hidden")
    figures = metrics.score([runner.run(tracker, case)])
    assert (figures["regained_in_time"], figures["wrong"]) == (1, 0)


def test_a_crossing_twin_does_not_take_the_track_along(tracker):
    (case,) = composites.composites([SCENE.clip()], "twins", 0)
    assert metrics.score([runner.run(tracker, case)])["ends_held"] == 1


def test_a_jerk_of_the_gimbal_is_not_taken_for_motion(tracker):
    scene = Scene(1280, 720, target_px=40)
    lefts = [250] * 6 + [420] * 4  # five times the target's size in one frame
    images = [scene.image(index)[100:620, left : left + 700] for index, left in enumerate(lefts)]
    tracks = play(tracker, images, scene.box(0).moved(-250, -100), fps=30)
    assert all(track.state == "tracking" for track in tracks)
    assert iou(tracks[5].box, scene.box(6).moved(-420, -100)) > 0.6


def test_at_the_edge_the_prediction_keeps_the_whole_size(tracker):
    image, box = Scene(1280, 720).image(0), Scene(1280, 720).box(0)
    rights = np.linspace(box.x + box.w + 60, box.x + box.w / 2, 20).round().astype(int)
    tracks = play(tracker, [image[:, right - 400 : right] for right in rights], box.moved(400 - rights[0], 0), fps=30)
    assert tracks[-1].box.x + tracks[-1].box.w <= 400
    assert tracker.predict()[0].box.w > 0.85 * box.w


@pytest.mark.parametrize("name", ["uav123_10fps-group2_1", "otb-Jogging1"])
def test_real_people_are_followed_through_an_occlusion_that_loses_the_plain_loop(tracker, clips, name):
    (clip,) = find_clips(clips, [name])
    figures = metrics.score([runner.run(tracker, clip[:110])])
    assert figures["auc"] > 0.55
    assert figures["ends_held"] == 1
