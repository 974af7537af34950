"""follow_node in a closed loop with tracker_node and a virtual gimbal, over DDS."""

import signal

import numpy as np
import pytest

from test.ros.gimbal import Gimbal, is_moving, share_in_middle_third
from test.ros.harness import Process
from tracker_ros.box import Box
from tracker_ros.data.benchmarks import find_clips
from tracker_ros.data.rendered import Scene

SCENE = Scene(1280, 720, frames=45, fps=15)
PICTURE, BOX = SCENE.image(0), SCENE.box(0)
COVERED = np.zeros_like(PICTURE)


@pytest.fixture(scope="module")
def gimbal():
    with Gimbal("follow_test", simulated=True) as gimbal:
        yield gimbal


def test_commands_nothing_until_enabled(gimbal):
    refusal = gimbal.enable()
    assert not refusal.success
    assert "no target" in refusal.message
    gimbal.select(PICTURE, BOX)
    gimbal.play([PICTURE] * 5, 30)
    assert gimbal.rig.bearings
    assert not gimbal.commands


@pytest.mark.parametrize("source", ["rendered", "uav123_10fps-wakeboard7"])
def test_keeps_the_target_in_the_middle_third(gimbal, request, source):
    clip = SCENE.clip() if source == "rendered" else find_clips(request.getfixturevalue("clips"), [source])[0]
    gimbal.follow(next(clip.images()), Box(*clip.truth[0]))
    centres = gimbal.play(clip.images(), clip.fps)
    assert share_in_middle_third(clip.truth, centres) >= 0.95
    assert share_in_middle_third(clip.truth, centres[0]) < 0.6  # a fixed camera would not have
    assert {command.header.frame_id for command in gimbal.commands} == {"camera_link"}


def test_zero_when_the_camera_stops_and_following_when_it_returns(gimbal):
    gimbal.follow(PICTURE, BOX)
    gimbal.play([PICTURE] * 8, 30)  # for the follower to learn the camera's rate
    gimbal.knock(PICTURE)
    stopped_ns = gimbal.now_ns
    gimbal.run(0.5)
    assert gimbal.seconds_until_zero(stopped_ns) <= 0.3
    gimbal.hold(PICTURE, gimbal.is_turning)


def test_zero_on_a_loss_and_disabled_by_a_long_one(gimbal):
    gimbal.follow(PICTURE, BOX)
    gimbal.knock(PICTURE)
    lost_ns = gimbal.now_ns
    gimbal.play([COVERED] * 8, 5)
    assert gimbal.seconds_until_zero(lost_ns) <= 0.3
    assert gimbal.enabled[-1].data
    gimbal.play([COVERED] * 4, 5)
    gimbal.rig.wait(lambda: "not seen for 2 s" in gimbal.follower.log)
    gimbal.hold(PICTURE, lambda: gimbal.rig.status["state"] == "tracking")
    gimbal.play([PICTURE] * 5, 30)
    assert gimbal.seconds_until_zero(lost_ns) <= 0.3
    assert not gimbal.enabled[-1].data


def test_a_new_target_disables_it(gimbal):
    gimbal.follow(PICTURE, BOX)
    assert gimbal.rig.select(Box(100, 100, 60, 60)) is None
    gimbal.rig.wait(lambda: not gimbal.enabled[-1].data)
    selected_ns = gimbal.now_ns
    gimbal.play([PICTURE] * 6, 30)
    assert gimbal.seconds_until_zero(selected_ns) <= 0.05


def test_zero_while_sim_time_is_paused(gimbal):
    gimbal.follow(PICTURE, BOX)
    gimbal.knock(PICTURE)
    gimbal.rig.wait(lambda: not is_moving(gimbal.commands[-1]))


def test_the_last_command_is_zero(gimbal):
    gimbal.follow(PICTURE, BOX)
    gimbal.knock(PICTURE)
    assert gimbal.follower.stop(signal.SIGTERM) == 0
    gimbal.rig.wait(lambda: not is_moving(gimbal.commands[-1]) and not gimbal.enabled[-1].data)


def test_body_mode_does_not_start_without_the_mounting_rotation():
    with Process("tracker_ros.ros.follow_node", "body_test", {"mode": "body"}) as process:
        assert process.popen.wait(60) == 1
        assert "mount_rpy_deg" in process.log
        assert "Traceback" not in process.log
