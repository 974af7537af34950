"""The node survives, and says what happened."""

import os
import signal
import subprocess
import sys

import numpy as np
import pytest
from rclpy.qos import qos_profile_sensor_data
from vision_msgs.msg import Detection2DArray

from benchmarks.node_soak import soak
from test.ros import lossy_link
from test.ros.encode import encoded
from test.ros.rig import SCENE, Rig, overlap, picture
from tracker_ros.ros.common.messages import box_of, stamp_ns

DEAF_SUBSCRIBER = """
import rclpy, signal
from sensor_msgs.msg import Image, PointCloud2
from vision_msgs.msg import Detection2DArray
rclpy.init(signal_handler_options=rclpy.SignalHandlerOptions.NO)  # its own may swallow SIGTERM in another thread
node = rclpy.create_node("deaf", namespace="one")
for kind, topic in [(Detection2DArray, "detections"), (Image, "debug_image"), (PointCloud2, "picker")]:
    node.create_subscription(kind, topic, print, rclpy.qos.QoSProfile(history=rclpy.qos.HistoryPolicy.KEEP_ALL))
signal.pause()
"""


@pytest.fixture(scope="module")
def faulty_rig(tmp_path_factory):
    (fault := tmp_path_factory.mktemp("node") / "fault").write_text("")
    with Rig("faulty", module="test.ros.faulty_node", env={"FAULT": str(fault)}) as rig:
        rig.cause = fault.write_text
        yield rig.connect()


@pytest.fixture
def faulty(faulty_rig):
    faulty_rig.cause("")
    return faulty_rig.reset()


@pytest.mark.parametrize(("fault", "message"), [("exception", "ZeroDivisionError"), ("memory", "CUDA out of memory")])
def test_an_exception_in_the_tracker_costs_only_those_frames(faulty, fault, message):
    id = faulty.start()
    faulty.cause(fault)
    assert not faulty.send(picture(1)).detections
    assert faulty.status["state"] == "lost"
    assert message in faulty.status["note"]
    faulty.logs(message)
    faulty.cause("")
    faulty.follows([2, 3], id)


def test_a_nan_from_the_tracker_is_no_detection(faulty):
    faulty.start()
    faulty.cause("nan")
    assert not faulty.send(picture(1)).detections
    assert faulty.status["state"] == "coasting"


def test_a_slow_tracker_takes_the_newest_frame_and_counts_the_rest(faulty):
    faulty.start()
    before = int(faulty.diagnostics()["tracker"]["dropped"])
    faulty.cause("slow")
    faulty.arrays.clear()
    for _ in range(60):
        last = faulty.publish(encoded(picture(0), "mono8"))
        faulty.probe.spin(1 / 60)
    faulty.wait(lambda: faulty.arrays and faulty.arrays[-1].header == last)
    stamps = [stamp_ns(array.header.stamp) for array in faulty.arrays]
    assert stamps == sorted(stamps)
    assert 0 < int(faulty.diagnostics()["tracker"]["dropped"]) - before <= 60 - len(stamps)


def test_a_stuck_tracker_is_reported_and_does_not_hold_up_the_exit(faulty):
    faulty.start()
    faulty.cause("stuck")
    faulty.set(max_age_s=0.1, frame_timeout_s=2)
    faulty.wait(lambda: faulty.publish(picture(1)) and faulty.status["state"] == "lost")
    faulty.logs("every target is reported lost")
    assert faulty.process.stop(signal.SIGTERM) == 0


def test_a_thousand_black_frames_give_no_detection(rig):
    id, black = rig.start(), encoded(np.zeros((360, 480, 3), np.uint8), "mono8")
    rig.set(search_budget_ms=0)
    for _ in range(200):
        for _ in range(4):
            rig.publish(black)
        assert not rig.send(black).detections
    assert (rig.status["state"], rig.status["primary"], rig.primaries) == ("lost", id, [])
    rig.set(search_budget_ms=30)
    assert any(rig.send(picture(index)).detections for index in range(30))


@pytest.mark.parametrize("direction", [(1, 0), (-1, 0), (0, 1), (0, -1)])
def test_a_target_may_leave_by_each_edge(rig, direction):
    predictions, box = rig.listen(Detection2DArray, "predictions"), SCENE.box(0)
    canvas = np.pad(picture(0), [(200, 200), (200, 200), (0, 0)], "edge")
    left, top = (round(middle) - 60 for middle in box.centre)

    def window(step):
        x, y = (corner + 200 + 8 * step * sign for corner, sign in zip((left, top), direction, strict=True))
        return np.ascontiguousarray(canvas[y : y + 120, x : x + 120])

    rig.send(window(0))
    rig.select(box._replace(x=box.x - left, y=box.y - top))
    assert rig.send(window(1)).detections
    for step in range(2, 16):
        rig.send(window(step))
    assert rig.status["state"] != "tracking"
    for detection in (detection for array in rig.arrays + predictions for detection in array.detections):
        assert 0 <= min(box_of(detection).corners) <= max(box_of(detection).corners) <= 120


def test_a_subscriber_that_never_reads_holds_nothing_up(rig):
    id = rig.start()
    rig.set(debug_rate_hz=100, picker_rate_hz=100)
    with subprocess.Popen([sys.executable, "-c", DEAF_SUBSCRIBER]) as deaf:
        try:
            rig.wait(lambda: rig.probe.node.count_subscribers("picker"))
            rig.follows(range(20), id)
            deaf.send_signal(signal.SIGSTOP)  # now not even its middleware answers
            rig.follows(range(20, 60), id)
        finally:
            deaf.send_signal(signal.SIGCONT)
            deaf.terminate()


def test_a_lossy_link_between_two_network_namespaces(tmp_path):
    (loss := tmp_path / "loss").write_text("0")
    prefix = [sys.executable, lossy_link.__file__, "3", str(loss)]
    with Rig("far", domain=3, prefix=prefix) as rig:
        rig.wrap = lambda bgr: encoded(bgr, "mono8")
        rig.connect()
        assert os.readlink(f"/proc/{rig.process.popen.pid}/ns/net") != os.readlink("/proc/self/ns/net")
        id = rig.start()
        rig.use_camera(qos_profile_sensor_data)
        loss.write_text("0.15")
        headers = []
        for index in range(45):
            headers.append(rig.publish(picture(index)))
            rig.probe.spin(0.04)
        rig.logs("were lost on the way")
        loss.write_text("0")
        assert rig.insist(picture(45)).detections[0].id == id
        found = [(headers.index(d.header), d) for d in rig.primaries if d.header in headers]
        assert 0 < len(found) < 45
        assert all(overlap(detection, SCENE.box(index)) > 0.5 for index, detection in found)
        assert rig.process.stop(signal.SIGINT) == 0
        assert "Traceback" not in rig.process.log


def test_memory_is_flat_over_frames_and_restarts(rig):
    rig.set(history_s=0.5)  # so that it fills during the warm-up
    _, warm, *_, last = soak(rig, frames=320, restarts=64, parts=4)
    assert last.resident_mb < 1.02 * warm.resident_mb
    assert last.tracked > 0.9
