import gc
import math
import weakref

import cv2
import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from tracker_ros import Box, InputError, MotionSettings, Tracker
from tracker_ros.box import iou
from tracker_ros.data.rendered import Scene

SCENE = Scene(640, 360, vehicles=3)
BLACK = np.zeros((360, 640, 3), np.uint8)


@pytest.fixture(scope="module")
def loaded():
    return Tracker(max_targets=3, settings=MotionSettings(search_budget_ms=0))


@pytest.fixture
def tracker(loaded):
    loaded.stop()
    return loaded


def follow(tracker, vehicles, frames=8, **options):
    tracker.stop()
    for vehicle in vehicles:
        tracker.start(SCENE.image(0), SCENE.box(0, vehicle), 0.0)
    return [tracker.update(SCENE.image(index), index / 30, **options) for index in range(1, frames + 1)][-1]


def test_auto_says_what_it_chose():
    assert str(Tracker(device="cpu")) == "kestrel-tiny on cpu, ONNX Runtime, int8"


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine with no GPU")
def test_cuda_without_a_gpu_is_an_error():
    with pytest.raises(InputError, match="cuda was asked for"):
        Tracker(device="cuda")


def test_an_unknown_name_lists_the_known_ones():
    with pytest.raises(InputError, match="kestrel-tiny"):
        Tracker("falcon")


def test_several_targets_share_a_batch_and_get_the_boxes_that_they_get_alone(tracker, monkeypatch):
    alone = [follow(tracker, [vehicle])[0].box for vehicle in range(3)]
    look, batches = tracker.model.look, []
    monkeypatch.setattr(tracker.model, "look", lambda frame, asked: batches.append(len(asked)) or look(frame, asked))
    together = follow(tracker, range(3))
    assert set(batches) == {3}
    assert iou([track.box for track in together], alone).min() > 0.98
    assert iou(alone, [SCENE.box(8, vehicle) for vehicle in range(3)]).min() > 0.6


def test_learning_later_changes_nothing(tracker):
    assert follow(tracker, [0], learn=False)[0].box == follow(tracker, [0])[0].box


def test_the_caller_may_reuse_its_buffer(tracker):
    expected, buffer = follow(tracker, [0])[0].box, SCENE.image(0)
    tracker.stop()
    tracker.start(buffer, SCENE.box(0), 0.0)
    for index in range(1, 9):
        buffer[:] = SCENE.image(index)
        (track,) = tracker.update(buffer, index / 30)
        buffer[:] = 0
    assert track.box == expected


def test_ids_are_new_unless_given_and_limited_in_number(tracker):
    image, box = SCENE.image(0), SCENE.box(0)
    first, named, third = (tracker.start(image, box, id=id) for id in (None, "car", None))
    assert (named, len({first, named, third})) == ("car", 3)
    with pytest.raises(InputError, match="max_targets"):
        tracker.start(image, box)
    tracker.start(image, SCENE.box(0, 1), id="car")
    tracker.stop(first)
    assert [(track.id, track.box) for track in tracker.tracks] == [
        ("car", pytest.approx(SCENE.box(0, 1))),
        (third, pytest.approx(box)),
    ]
    assert [track.id for track in tracker.update(image, ids=[third])] == [third]


def test_a_stopped_target_is_freed_without_the_collector(tracker):
    (track,) = follow(tracker, [0])
    snapshot = weakref.ref(tracker._targets[track.id].belief.history.newest.snapshot)
    gc.disable()
    try:
        tracker.stop()
        assert snapshot() is None
    finally:
        gc.enable()


def test_bad_input_changes_nothing(tracker):
    before = follow(tracker, [0], frames=1)
    for call in (
        lambda: tracker.start(BLACK, (5, 5, 0, 0), id=before[0].id),
        lambda: tracker.start(BLACK, (5, 5, 9)),
        lambda: tracker.update(None),
        lambda: tracker.update(BLACK, math.nan),
    ):
        with pytest.raises(InputError):
            call()
    assert tracker.tracks == before


def test_timeouts_are_in_seconds_and_stamps_may_jump_back(tracker):
    tracker.start(SCENE.image(0), SCENE.box(0), 100.0)
    tracks = [tracker.update(BLACK, time)[0] for time in (100.6, 0.0, 0.6)]
    assert [track.unseen_s for track in tracks] == pytest.approx([0.6, 1.2, 1.8])
    assert [track.state for track in tracks] == ["coasting", "coasting", "lost"]
    assert [point.seen for point in tracker.trajectory(tracks[0].id)] == [True, False, False, False]
    assert tracker.predict(0.1) == []


def test_predictions_run_ahead(tracker):
    follow(tracker, [0], frames=20)
    assert iou(tracker.predict(0.2)[0].box, SCENE.box(26)) > iou(tracker.predict()[0].box, SCENE.box(26))


@pytest.mark.parametrize("motion", [True, False])
def test_a_change_of_resolution_keeps_the_target(motion):
    tracker = Tracker(motion=motion)
    follow(tracker, [0], frames=3)
    (track,) = tracker.update(cv2.resize(SCENE.image(4), (1280, 720)), 4 / 30)
    assert iou(track.box, SCENE.box(4).stretched(2, 2)) > 0.6


def test_another_tracker_takes_over_even_a_lost_target(tracker):
    (before,) = follow(tracker, [0])
    tracker.update(BLACK, 3.0)
    other = Tracker("kestrel")
    other.take_over(tracker, BLACK)
    assert [track.state for track in other.tracks] == ["lost"]
    (track,) = [other.update(SCENE.image(9), 3 + step / 10) for step in range(1, 5)][-1]
    assert (track.id, track.state) == (before.id, "tracking")
    assert iou(track.box, SCENE.box(9)) > 0.6


@settings(max_examples=15)
@given(
    size=st.tuples(st.integers(8, 300), st.integers(8, 300)),
    corners=st.tuples(*[st.floats(-0.2, 1.2)] * 4),
    steps=st.lists(st.tuples(st.integers(0, 2), st.floats(-1e3, 1e3)), min_size=6, max_size=6),
)
def test_any_box_and_any_frames_give_boxes_inside_the_image(loaded, size, corners, steps):
    images = [cv2.resize(image, size) for image in (SCENE.image(0), SCENE.image(90), BLACK)]
    loaded.stop()
    try:
        loaded.start(images[0], Box.from_corners(*np.multiply(corners, size * 2)), 0.0)
    except InputError:
        loaded.start(images[0], (0, 0, *size), 0.0)
    for index, time in steps:
        (track,) = loaded.update(images[index], time)
        assert 0 <= track.score <= 1
        assert (track.box is None) == (track.state == "lost")
        assert track.box is None or track.box.clipped(*size) == pytest.approx(track.box)
