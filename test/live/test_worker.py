"""The worker with a real tracker, and no ROS."""

import logging
import math
import threading
import time
from dataclasses import replace
from functools import cache
from itertools import pairwise

import pytest

from tracker_ros import Box, Frame, InputError, Tracker
from tracker_ros.box import iou
from tracker_ros.data.rendered import Scene
from tracker_ros.ros.live.health import Problems
from tracker_ros.ros.live.history import History
from tracker_ros.ros.live.selections import MAX_WAITING, Selection
from tracker_ros.ros.live.settings import NodeSettings
from tracker_ros.ros.live.worker import Worker

SCENE = Scene(480, 360, vehicles=4)
picture = cache(SCENE.image)
NOTHING = Box(0, 0, 0, 0)


def stamp(index):
    return 10**12 + index * 33_333_333


class Bench:
    """Feeds a worker, and is its outputs."""

    def __init__(self, tracker):
        self.history, self.results, self.report = History(), [], None
        self._news = threading.Condition()
        self.worker = Worker(self.history, self, Problems(logging.getLogger()))
        self.worker.settings = NodeSettings(max_age_s=600)
        self.worker.loader.tracker = tracker
        self.worker.start()

    def measured(self, report):
        self.results.append(report)

    def followed(self, report, predict):
        self.changed(report)

    def changed(self, report):
        with self._news:
            self.report = report
            self._news.notify_all()

    def wait(self, condition):
        with self._news:
            assert self._news.wait_for(condition, 60)

    def add(self, index):
        shot = self.history.add(lambda: Frame.from_array(picture(index)), stamp(index), 1)
        self.worker.on_frame()
        return shot

    def play(self, *indices):
        for index in indices:
            shot = self.add(index)
            self.wait(lambda shot=shot: self.report.shot is shot)
        return {track.id: track.box for track in self.report.tracks if track.state == "tracking"}

    def select(self, *selections):
        """Return the reason if the last one is refused."""
        before = self.report
        for selection in selections:
            self.worker.selections.put(selection)
        self.wait(lambda: self.answers(self.report) == self.answers(before) + len(selections))
        return self.report.reason if self.report.refused > before.refused else None

    @staticmethod
    def answers(report):
        return report.accepted + report.refused


@pytest.fixture(scope="module")
def tracker():
    return Tracker(device="cpu", threads=1, max_targets=3)


@pytest.fixture
def bench(tracker):
    bench = Bench(tracker)
    yield bench
    bench.worker.close()


def on(boxes, index, **vehicles):
    """Whether exactly these ids are tracked, each on its vehicle. `_1` stands for the id 1."""
    wanted = {id.strip("_"): SCENE.box(index, vehicle) for id, vehicle in vehicles.items()}
    return boxes.keys() == wanted.keys() and all(iou(boxes[id], wanted[id]) > 0.5 for id in wanted)


def test_ids_add_re_anchor_replace_and_remove(bench):
    bench.play(0)
    bench.select(Selection(SCENE.box(0, 0), "a"), Selection(SCENE.box(0, 1), "b", label="car"))
    assert on(bench.play(1), 1, a=0, b=1)
    assert (bench.report.primary, bench.report.labels) == ("a", {"a": "", "b": "car"})
    bench.select(Selection(SCENE.box(1, 2), "b"))
    assert on(bench.play(2), 2, a=0, b=2)
    assert (bench.report.primary, bench.report.labels["b"]) == ("a", "car")
    bench.select(Selection(SCENE.box(2, 1)))
    assert on(bench.play(3), 3, b=2, _1=1)
    assert bench.report.primary == "1"
    bench.select(Selection(NOTHING, "1"), Selection(SCENE.box(3, 0), "2"))
    assert on(bench.play(4), 4, b=2, _2=0)
    assert bench.report.primary == ""  # no other target is promoted
    bench.select(Selection(SCENE.box(4, 3)))
    assert bench.report.primary == "3"  # an id in use is passed over


def test_past_the_limit_a_target_is_refused_but_the_primary_can_be_replaced(bench):
    bench.play(0)
    assert "max_targets" in bench.select(*(Selection(SCENE.box(0, n), id) for n, id in enumerate("abcd")))
    assert bench.select(Selection(SCENE.box(0, 3))) is None
    assert on(bench.play(1), 1, b=1, c=2, _1=3)


@pytest.mark.parametrize(
    ("selection", "reason"),
    [
        (Selection(NOTHING), "empty"),
        (Selection(Box(9, 9, 0, 30), "1"), "empty"),
        (Selection(NOTHING, "x"), "no target 'x'"),
        (Selection(Box(math.nan, 9, 30, 30), "1"), "not finite"),
        (Selection(Box(500, 9, 30, 30)), "outside"),
        (Selection(Box(9, 9, 0.5, 30)), "under 2 pixels"),
        (Selection(Box(475, 9, 30, 30), is_point=True), "point 490,24 lies outside"),
        (Selection(Box(9, 9, 30, 30), stamp_ns=stamp(-1)), "is gone"),
        (Selection(Box(9, 9, 30, 30), stamp_ns=stamp(9000)), "after the newest"),
        (Selection(Box(9, 9, 30, 30), stamp_ns=stamp(9)), "after the newest"),
        (Selection(Box(9, 9, 30, 30), "x" * 1000), "characters"),
    ],
)
def test_a_refused_selection_leaves_the_target(bench, selection, reason):
    bench.play(0)
    assert reason in bench.select(Selection(SCENE.box(0)), selection)
    assert on(bench.play(1), 1, _1=0)


@pytest.mark.parametrize("stamp_ns", [0, stamp(0)])
def test_a_box_waits_for_the_first_frame(bench, stamp_ns):
    bench.worker.selections.put(Selection(SCENE.box(0), stamp_ns=stamp_ns))
    bench.play(0)
    bench.wait(lambda: bench.report.accepted)
    assert on(bench.play(1), 1, _1=0)


def test_stop_drops_a_waiting_box_too(bench):
    for _ in range(MAX_WAITING + 5):
        bench.worker.selections.put(Selection(SCENE.box(0)))
    assert bench.worker.selections.refused == 5
    assert bench.worker.stop_tracking(60)
    assert not bench.play(0, 1)
    assert bench.report.refused == MAX_WAITING + 5


def test_a_late_box_catches_up_with_a_camera_that_is_faster_than_the_tracker(bench, tracker, monkeypatch):
    bench.play(*range(91))
    bench.select(Selection(SCENE.box(90, 1), "live"))
    update, calls, newest = tracker.update, [], [90]

    def slow_update(*args, ids, **kwargs):
        # A frame and a half come during each update, whatever the machine's speed.
        for _ in range(1 + len(calls) % 2 if len(ids) == 1 else 0):
            newest[0] += 1
            bench.add(newest[0])
        calls.append(ids)
        time.sleep(0.031 * (ids == ["late"]))
        return update(*args, ids=ids, **kwargs)

    monkeypatch.setattr(tracker, "update", slow_update)
    bench.select(Selection(SCENE.box(0), "late", stamp(0)))
    bench.wait(lambda: ["live", "late"] in calls and bench.report.shot.stamp_ns == stamp(newest[0]))
    assert on(bench.play(newest[0] + 1), newest[0] + 1, live=1, late=0)
    assert ["late"] * 2 not in [a + b for a, b in pairwise(calls)], "the live target had to wait"
    early = [t for r in bench.results[91 : 90 + calls.count(["live"])] for t in r.tracks if t.id == "late"]
    assert {(track.state, track.box) for track in early} == {("coasting", None)}


def test_a_stream_of_late_boxes_does_not_keep_a_target_behind(bench):
    bench.play(*range(6))
    for index in range(6, 30):
        bench.worker.selections.put(Selection(SCENE.box(index - 4), "a", stamp(index - 4)))
        bench.play(index)
    assert any(track.state == "tracking" for report in bench.results for track in report.tracks)


def test_a_point_takes_the_outline_while_frames_go_on(bench):
    found = threading.Event()
    bench.worker.selections.outliner = lambda frame, x, y: found.wait(60) and SCENE.box(0, 2)
    bench.play(0)
    bench.select(Selection(SCENE.box(0), "a"))
    bench.worker.selections.put(Selection(Box.from_centre(*SCENE.box(0, 2).centre, 4, 4), is_point=True))
    assert on(bench.play(*range(1, 9)), 8, a=0)
    found.set()
    bench.wait(lambda: bench.report.primary == "1" and not bench.report.note)
    assert on(bench.play(9), 9, _1=2)


def test_a_point_on_nothing_takes_its_radius(bench, caplog):
    def outliner(*_):
        raise InputError("there is no object there")

    bench.worker.selections.outliner = outliner
    bench.play(0)
    assert bench.select(Selection(Box(10, 10, 40, 40), is_point=True)) is None
    assert bench.report.tracks[0].box == (10, 10, 40, 40)
    assert "no object there" in caplog.text


def test_a_late_result_is_withheld_and_counted(bench):
    bench.play(0)
    bench.select(Selection(SCENE.box(0)))
    patient = bench.worker.settings
    bench.worker.settings = replace(patient, max_age_s=0.001)
    update = bench.worker.loader.tracker.update
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(bench.worker.loader.tracker, "update", lambda *a, **k: time.sleep(0.002) or update(*a, **k))
        assert not bench.play(1)
    assert (bench.worker.counters.late, bench.report.tracks[0].state) == (1, "coasting")
    bench.worker.settings = patient
    assert on(bench.play(2), 2, _1=0)
