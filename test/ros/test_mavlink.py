"""A real pymavlink ground station on loopback, against mavlink_node and tracker_node."""

import math
import os
import socket
import tty

import pytest
from pymavlink.dialects.v20 import common as mav

from test.ros.harness import Probe, Process
from test.ros.rig import SCENE, Rig, overlap, picture
from tracker_ros.box import Box, iou
from tracker_ros.errors import InputError
from tracker_ros.ros.vehicle.mavlink_link import Link, mavutil

BRIDGE = "tracker_ros.ros.mavlink_node"
SYSTEM, CAMERA = 7, mav.MAV_COMP_ID_CAMERA
RECTANGLE, POINT = mav.MAV_CMD_CAMERA_TRACK_RECTANGLE, mav.MAV_CMD_CAMERA_TRACK_POINT
STOP, STATUS = mav.MAV_CMD_CAMERA_STOP_TRACKING, "CAMERA_TRACKING_IMAGE_STATUS"
SIZE = (SCENE.width, SCENE.height)


class Station:
    def __init__(self):
        self.connection = mavutil.mavlink_connection("udpin:127.0.0.1:0", source_system=255, source_component=190)
        self.endpoint = f"udpout:127.0.0.1:{self.connection.port.getsockname()[1]}"
        self.heard, self.probe = [], None

    def receive(self, kind, condition=lambda _: True):
        def arrived():
            while message := self.connection.recv_msg():
                self.heard.append(message)
                if message.get_type() == kind and condition(message):
                    return message
            return None

        return self.probe.wait(arrived, kind)

    def send(self, command, *values, to=(SYSTEM, CAMERA), confirmation=0):
        self.connection.mav.command_long_send(*to, command, confirmation, *values, *[0] * (7 - len(values)))

    def command(self, command, *values, **options):
        self.send(command, *values, **options)
        return self.answer(command)

    def answer(self, command):
        ack = self.receive("COMMAND_ACK", lambda a: a.command == command and a.result != mav.MAV_RESULT_IN_PROGRESS)
        assert (ack.target_system, ack.target_component) == (255, 190)
        return ack.result

    def status(self, flags):
        return self.receive(STATUS, lambda status: status.tracking_status == flags)


def corners(box):
    return [value / size for value, size in zip(box.corners, SIZE * 2, strict=True)]


def rectangle_of(status):
    edges = status.rec_top_x, status.rec_top_y, status.rec_bottom_x, status.rec_bottom_y
    return Box.from_corners(*(value * size for value, size in zip(edges, SIZE * 2, strict=True)))


@pytest.fixture(scope="module")
def running():
    station = Station()
    parameters = {"endpoint": station.endpoint, "system_id": SYSTEM, "timeout_s": 600.0, "video_delay_s": 0.2}
    with Process(BRIDGE, "mavlink_test", parameters), Rig("mavlink_test") as rig:
        station.probe = rig.connect().probe
        station.receive("HEARTBEAT")
        # Until the bridge has discovered the tracker. An empty rectangle gets as far as the tracker's refusal.
        rig.wait(lambda: station.command(STOP) == mav.MAV_RESULT_ACCEPTED)
        rig.wait(lambda: rig.send(picture(0)) and station.command(RECTANGLE) == mav.MAV_RESULT_DENIED)
        yield station, rig
    station.connection.close()


@pytest.fixture
def station(running):
    station, rig = running
    rig.stop()
    for _ in range(12):  # more than the video's delay
        rig.send(picture(0))
    station.command(mav.MAV_CMD_SET_MESSAGE_INTERVAL, 275, 50_000)
    station.heard.clear()
    return station


@pytest.fixture
def rig(running):
    return running[1]


def catch_up(rig, index):
    return rig.wait(lambda: rig.send(picture(index)).detections)[0]


def test_announces_a_tracking_camera(station):
    heartbeat = station.receive("HEARTBEAT")
    assert (heartbeat.get_srcSystem(), heartbeat.get_srcComponent()) == (SYSTEM, CAMERA)
    assert (heartbeat.type, heartbeat.autopilot) == (mav.MAV_TYPE_CAMERA, mav.MAV_AUTOPILOT_INVALID)
    for request in [(mav.MAV_CMD_REQUEST_MESSAGE, 259), (mav.MAV_CMD_REQUEST_CAMERA_INFORMATION, 1)]:
        assert station.command(*request) == mav.MAV_RESULT_ACCEPTED
        information = station.receive("CAMERA_INFORMATION")
        assert (
            information.flags == mav.CAMERA_CAP_FLAGS_HAS_TRACKING_POINT | mav.CAMERA_CAP_FLAGS_HAS_TRACKING_RECTANGLE
        )
        assert (information.resolution_h, information.resolution_v) == SIZE


def test_a_rectangle_is_tracked_through_coasting_and_loss_until_stopped(station, rig):
    assert station.command(RECTANGLE, *corners(SCENE.box(0))) == mav.MAV_RESULT_ACCEPTED
    catch_up(rig, 0)
    rig.follows(range(2, 40, 2))
    assert iou(SCENE.box(0), SCENE.box(38)) < 0.3
    status = station.receive(STATUS, lambda s: iou(rectangle_of(s), SCENE.box(38)) > 0.6)
    assert status.tracking_status == mav.CAMERA_TRACKING_STATUS_FLAGS_ACTIVE
    assert status.tracking_mode == mav.CAMERA_TRACKING_MODE_RECTANGLE

    rig.send(picture(0) * 0)
    assert iou(rectangle_of(station.status(1 | 8)), SCENE.box(38)) > 0.2
    rig.wait(lambda: rig.send(picture(0) * 0, rig.stamp_ns + 250_000_000) and rig.status["state"] == "lost")
    assert math.isnan(station.status(mav.CAMERA_TRACKING_STATUS_FLAGS_ERROR).rec_top_x)

    assert station.command(STOP) == mav.MAV_RESULT_ACCEPTED
    assert station.status(mav.CAMERA_TRACKING_STATUS_FLAGS_IDLE).tracking_mode == mav.CAMERA_TRACKING_MODE_NONE
    rig.wait(lambda: rig.status["state"] == "idle")


def test_a_point_starts_a_track_of_its_radius(station, rig):
    box = SCENE.box(0)
    x, y, radius = box.centre[0] / SIZE[0], box.centre[1] / SIZE[1], box.w / 2 / SIZE[0]
    station.connection.mav.command_int_send(
        SYSTEM, CAMERA, mav.MAV_FRAME_MISSION, POINT, 0, 0, x, y, radius, 0, 0, 0, 0
    )
    assert station.answer(POINT) == mav.MAV_RESULT_ACCEPTED
    assert overlap(catch_up(rig, 0), box) > 0.4
    status = station.receive(STATUS, lambda s: s.tracking_status == 1 and not math.isnan(s.point_x))
    assert status.tracking_mode == mav.CAMERA_TRACKING_MODE_POINT
    assert (status.point_x, status.point_y, status.radius) == pytest.approx((x, y, radius), abs=0.02)


def test_a_selection_applies_to_the_frame_that_the_operator_saw(station, rig):
    for index in (10, 20, 30, 38):  # within the video's delay
        rig.send(picture(index))
    assert station.command(RECTANGLE, *corners(SCENE.box(0))) == mav.MAV_RESULT_ACCEPTED
    assert overlap(catch_up(rig, 38), SCENE.box(38)) > 0.5


def test_a_repeated_command_is_answered_without_starting_again(station, rig):
    ids = []
    for confirmation in (0, 1, 0):  # MAVLink counts a command's repeats, so the last is a new one
        assert station.command(RECTANGLE, *corners(SCENE.box(0)), confirmation=confirmation) == mav.MAV_RESULT_ACCEPTED
        ids.append(catch_up(rig, 0).id)
    assert ids[0] == ids[1] != ids[2]


@pytest.mark.parametrize(
    ("command", "reason"),
    [
        ((RECTANGLE, 0.5, 0.5, 0.5, 0.5), "empty"),
        ((RECTANGLE, 100, 100, 200, 200), "0..1"),
        ((RECTANGLE, 0.1, 0.1, math.nan, 0.5), "0..1"),
        ((POINT, 0.5, math.inf, 0.1), "0..1"),
    ],
)
def test_a_bad_selection_is_denied_with_the_reason(station, rig, command, reason):
    target = rig.start()
    rig.follows([1], target)
    station.status(mav.CAMERA_TRACKING_STATUS_FLAGS_ACTIVE)  # or the bridge could take that selection for its own
    assert station.command(*command) == mav.MAV_RESULT_DENIED
    station.receive("STATUSTEXT", lambda text: len(text.text) < 50)
    assert reason in "".join(message.text for message in station.heard if message.get_type() == "STATUSTEXT")
    rig.follows([2], target)


def test_answers_only_what_is_meant_for_it(station):
    station.connection.write(b"not MAVLink")
    station.send(STOP, to=(SYSTEM + 1, CAMERA))
    station.send(STOP, to=(SYSTEM, CAMERA + 1))
    station.send(mav.MAV_CMD_NAV_RETURN_TO_LAUNCH, to=(SYSTEM, 0))
    assert station.command(mav.MAV_CMD_IMAGE_START_CAPTURE) == mav.MAV_RESULT_UNSUPPORTED
    assert [m.command for m in station.heard if m.get_type() == "COMMAND_ACK"] == [mav.MAV_CMD_IMAGE_START_CAPTURE]


def test_the_status_can_be_turned_off_and_asked_for(station):
    assert station.command(mav.MAV_CMD_SET_MESSAGE_INTERVAL, 275, -1) == mav.MAV_RESULT_ACCEPTED
    station.heard.clear()
    station.receive("HEARTBEAT")
    station.receive("HEARTBEAT")
    assert STATUS not in {message.get_type() for message in station.heard}
    assert station.command(mav.MAV_CMD_REQUEST_MESSAGE, 275) == mav.MAV_RESULT_ACCEPTED
    station.status(mav.CAMERA_TRACKING_STATUS_FLAGS_IDLE)


def test_without_a_tracker_it_says_so():
    station = Station()
    with Process(BRIDGE, "alone", {"endpoint": station.endpoint, "system_id": SYSTEM}), Probe() as station.probe:
        station.status(mav.CAMERA_TRACKING_STATUS_FLAGS_ERROR)
        assert station.command(POINT, 0.5, 0.5, 0.1) == mav.MAV_RESULT_TEMPORARILY_REJECTED
        assert "not running" in station.receive("STATUSTEXT").text
    station.connection.close()


@pytest.mark.parametrize(
    "endpoint", ["", "14550", "127.0.0.1:14550", "udpin::14550", "udpin:127.0.0.1:99999", "a.tlog"]
)
def test_an_endpoint_is_never_guessed(endpoint):
    with pytest.raises(InputError, match="endpoint must be"):
        Link(endpoint, 1, CAMERA)


def test_an_endpoint_in_use_is_named():
    with socket.socket(type=socket.SOCK_DGRAM) as taken:
        taken.bind(("127.0.0.1", 0))
        with pytest.raises(InputError, match=r"cannot open udpin:127\.0\.0\.1"):
            Link(f"udpin:127.0.0.1:{taken.getsockname()[1]}", 1, CAMERA)


def test_a_serial_port_carries_commands():
    ours, theirs = os.openpty()
    tty.setraw(theirs)
    link = Link(f"{os.ttyname(theirs)},115200", 1, CAMERA)
    with open(ours, "wb", buffering=0) as wire, Probe() as probe:
        mav.MAVLink(wire).command_long_send(1, CAMERA, STOP, *[0] * 8)
        assert probe.wait(lambda: next(link.commands(), None)).command == STOP
    link.close()
    os.close(theirs)
