"""The follower's law and its safety rules, against a simulated gimbal and with no ROS."""

import math
from collections import deque

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tracker_ros.errors import InputError
from tracker_ros.ros.vehicle.follow_law import FAREWELL_S, Follower, FollowSettings, pointing_error

TICK_S = 0.02
LEFT = (-0.2, 0.0, 1.0)


def following(now=10.0, **settings):
    follower = Follower(FollowSettings(**settings))
    follower.report(now, "1", True)
    follower.see(now, now, LEFT)
    follower.enable(now)
    return follower


def pursue(target_yaw, camera_delay_s=0.1, gimbal_delay_s=0.05, gimbal_gain=1.0, **settings):
    """Run the loop for 6 s, with a 25 Hz camera. Return the errors in degrees, and the commands."""
    follower = Follower(FollowSettings(**settings))
    follower.report(1.0, "1", True)
    yaw, images, errors = 0.0, deque(), []
    commands = [0.0] * round(gimbal_delay_s / TICK_S)
    for tick in range(300):
        now = 1 + tick * TICK_S
        errors.append(math.radians(target_yaw(now - 1)) - yaw)
        if tick % 2 == 0:
            images.append((now, (-math.sin(errors[-1]), 0.0, math.cos(errors[-1]))))
        if images and images[0][0] + camera_delay_s <= now:
            follower.see(now, *images.popleft())
            follower.enable(now)
        rates = follower.command(now)
        commands.append(0.0 if rates is None else rates[1])
        yaw += gimbal_gain * commands[tick] * TICK_S
    return np.degrees(errors), np.degrees(commands)


@pytest.mark.parametrize(
    ("ray", "pitch", "yaw"), [((-1, 0, 1), 0, 45), ((1, 0, 1), 0, -45), ((0, 1, 1), 45, 0), ((0, -1, 1), -45, 0)]
)
def test_left_is_positive_yaw_and_down_is_positive_pitch(ray, pitch, yaw):
    assert np.degrees(pointing_error(ray, FollowSettings())) == pytest.approx((pitch, yaw))


@pytest.mark.parametrize(
    ("mount", "ray", "yaw"),
    [
        ("0,0,0", (-1, 0.5, 1), 45),
        ("0,0,90", (0, 0, 1), 0),  # a camera that looks sideways keeps the target on its own axis
        ("180,0,0", (-1, 0, 1), -45),  # upside down
        ("90,0,0", (0, 1, 1), 45),  # rolled to the right, the image's bottom is on the left
        ("[0, 60, 0]", (-0.5, 0, 1), 45),
        ("0,90,0", (-1, -1, 1), 45),  # straight down, the image's top is ahead
        ("0,90,0", (0, 0, 1), 0),
    ],
)
def test_body_mode_yaws_by_the_mounting_rotation(mount, ray, yaw):
    settings = FollowSettings(mode="body", mount_rpy_deg=mount)
    assert np.degrees(pointing_error(ray, settings)) == pytest.approx((0, yaw), abs=1e-6)


@pytest.mark.parametrize("mount", ["", "0,30", "0,nan,0", "inf,0,0", "down", "0,120,0"])
def test_body_mode_requires_the_mounting_rotation(mount):
    with pytest.raises(InputError, match="mounting rotation"):
        FollowSettings(mode="body", mount_rpy_deg=mount)


@pytest.mark.parametrize("camera_delay_s", [0.0, 0.1, 0.4])
def test_a_stamped_delay_causes_no_overshoot(camera_delay_s):
    errors, _ = pursue(lambda _: 15, camera_delay_s)
    assert errors.min() > -0.5
    assert abs(errors[100:]).max() < 0.2


def test_the_same_delay_rings_when_it_is_not_compensated():
    errors, _ = pursue(lambda _: 15, 0.4, use_stamps=False)
    assert errors.min() < -5


def test_a_moving_target_is_not_trailed():
    assert abs(pursue(lambda time: 20 * time)[0][150:]).max() < 0.5
    assert pursue(lambda time: 20 * time, feedforward=0.0)[0][150:].min() > 5


@pytest.mark.parametrize(("gimbal_delay_s", "gimbal_gain"), [(0.0, 1.0), (0.16, 1.0), (0.05, 0.5), (0.05, 1.5)])
def test_settles_on_a_gimbal_that_differs_from_the_model(gimbal_delay_s, gimbal_gain):
    errors, _ = pursue(lambda _: 15, gimbal_delay_s=gimbal_delay_s, gimbal_gain=gimbal_gain)
    assert abs(errors[200:]).max() < 0.5


def test_limits_hold_even_against_a_jammed_gimbal():
    _, commands = pursue(lambda _: 40, gimbal_gain=0, max_rate_deg_s=20.0, max_acceleration_deg_s2=50.0)
    assert commands.max() == pytest.approx(20)
    assert abs(np.diff(commands)).max() == pytest.approx(50 * TICK_S)


def test_commands_nothing_until_enabled():
    follower = Follower(FollowSettings())
    with pytest.raises(InputError, match="no target"):
        follower.enable(1.0)
    follower.report(1.0, "1", True)
    with pytest.raises(InputError, match="camera_info"):
        follower.enable(1.0)
    follower.see(1.0, 1.0, LEFT)
    assert follower.command(1.1) is None


def test_a_short_loss_gives_zero_and_following_resumes():
    follower = following()
    assert follower.command(10.02)[1] > 0
    follower.report(10.03, "1", False)
    assert not follower.command(10.04).any()
    follower.report(11.9, "1", True)
    assert not follower.command(11.9).any()  # the old bearing is stale
    follower.see(11.92, 11.9, LEFT)
    assert follower.command(11.94)[1] > 0


@pytest.mark.parametrize(("camera_hz", "patience_s"), [(5, 0.25), (10, 0.2), (30, 0.133), (120, 0.108)])
def test_zero_soon_after_the_last_bearing(camera_hz, patience_s):
    follower = following()
    for now in np.linspace(10, 14, 4 * camera_hz + 1):
        follower.see(now, now, LEFT)
    assert follower.command(14 + patience_s - 0.01).any()
    assert not follower.command(14 + patience_s + 0.01).any()


@pytest.mark.parametrize(
    ("now", "target", "reason"),
    [(10.1, "2", "new target"), (10.1, "", "stopped"), (12.1, "1", "not seen for 2 s"), (3.0, "1", "jumped back")],
)
def test_what_disables_it_until_enabled_again(now, target, reason):
    follower = following()
    follower.report(now, target, bool(target))
    follower.see(now, now, LEFT)
    assert reason in follower.reason
    assert not follower.command(now + 0.02).any()
    assert follower.command(now + FAREWELL_S + 0.02) is None
    if target:
        follower.see(now + 1, now + 1, LEFT)
        follower.enable(now + 1)
        assert follower.command(now + 1.02)[1] > 0


@pytest.mark.parametrize(("stamp", "ray"), [(10.0, LEFT), (99.0, LEFT), (11.0, (0, 0, 0)), (11.0, (math.nan, 0, 1))])
def test_late_or_broken_bearings_do_not_move_it(stamp, ray):
    follower = following()
    with pytest.raises(InputError, match="ignoring"):
        follower.see(11.0, stamp, ray)
    assert not follower.command(11.02).any()


def test_a_zero_stamp_counts_from_arrival():
    follower = following()
    follower.see(11.0, 0.0, LEFT)
    assert follower.command(11.02)[1] > 0


@given(st.lists(st.tuples(st.floats(0, 0.3), st.floats(-0.09, 0.49), *[st.floats(-1, 1)] * 2), max_size=30))
def test_any_bearings_give_finite_commands_within_the_limit(events):
    now, follower = 10.0, following()
    for wait, age, x, y in events:
        now += wait
        follower.see(now, now - age, (x, y, 0.1))
        assert math.hypot(*follower.command(now)) <= math.radians(60) + 1e-9
