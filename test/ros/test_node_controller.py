"""What a controller needs."""

import math
import time

import numpy as np
import pytest
from geometry_msgs.msg import Twist
from rclpy.qos import DurabilityPolicy, QoSProfile
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Header
from vision_msgs.msg import Detection2DArray

from test.ros.encode import raw
from test.ros.harness import Process
from test.ros.rig import FRAME_NS, SCENE, picture
from tracker_ros.ros.common.messages import box_of, stamp_from_ns, stamp_ns


def angles(rig):
    """Send a frame, and return its box's centre with the bearing's x/z and y/z."""
    (detection,) = rig.send(picture(0)).detections
    rig.wait(lambda: rig.bearings and rig.bearings[-1].header == detection.header, "a bearing")
    ray = rig.bearings[-1].vector
    assert math.hypot(ray.x, ray.y, ray.z) == pytest.approx(1)
    return np.array(box_of(detection).centre), np.array([ray.x, ray.y]) / ray.z


def test_the_bearing_comes_from_camera_info_or_else_the_field_of_view(rig):
    rig.start()
    rig.set(horizontal_fov_deg=90)
    centre, ray = angles(rig)
    assert ray == pytest.approx((centre - (240, 180)) / 240)
    info = CameraInfo(width=1600, height=1200, binning_x=2, binning_y=2, distortion_model="plumb_bob")
    info.k, info.d = [900.0, 0.0, 99.5, 0.0, 900.0, 899.5, 0.0, 0.0, 1.0], [-0.1, 0.0, 0.0, 0.0, 0.0]
    info.roi.x_offset, info.roi.y_offset, info.roi.width, info.roi.height = 200, 100, 960, 720
    infos = rig.publisher(CameraInfo, "camera_info", QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL))
    try:
        infos.publish(info)
        rig.wait(lambda: angles(rig)[1][0] > 0.5)
        centre, ray = angles(rig)
        assert 900 * ray * (1 - 0.1 * ray @ ray) + (100, 900) == pytest.approx(2 * centre + (200, 100), abs=0.1)
    finally:
        infos.publish(CameraInfo())
    rig.wait(lambda: angles(rig)[1][0] < 0.5)


def test_a_position_comes_from_depth_or_else_the_height(rig):
    rig.start()
    rig.set(horizontal_fov_deg=90, target_height_m=2)

    def located():
        (detection,) = rig.send(picture(0)).detections
        pose, box = detection.results[0].pose, box_of(detection)
        x, y, z = pose.pose.position.x, pose.pose.position.y, pose.pose.position.z
        assert (240 + 240 * x / z, 180 + 240 * y / z) == pytest.approx(box.centre)
        assert np.linalg.eigvalsh(pose.covariance.reshape(6, 6)).min() > 0
        return z, 2 * 240 / box.h

    z, from_height = located()
    assert z == pytest.approx(from_height)
    depths, depth = rig.publisher(Image, "depth"), raw(np.full((180, 240), 7500, np.uint16), "16UC1")

    def with_depth():
        depth.header = Header(stamp=stamp_from_ns(rig.stamp_ns + FRAME_NS), frame_id="camera_optical")
        depths.publish(depth)
        return located()[0] == pytest.approx(7.5)

    rig.wait(with_depth)
    rig.set(target_height_m=0)
    (detection,) = rig.send(picture(0), rig.stamp_ns + 6 * FRAME_NS).detections
    assert not detection.results[0].pose.covariance.any(), "an old depth must not be used"


def test_when_frames_stop_status_says_so_and_predictions_end(rig):
    predictions, id = rig.listen(Detection2DArray, "predictions"), rig.start()
    rig.wait(lambda: rig.follows([0]) or (predictions and predictions[-1].detections))
    rig.set(frame_timeout_s=0.2)
    rig.wait(lambda: rig.status["state"] == "lost" and not predictions[-1].detections)
    assert rig.status["note"] == "frames have stopped"
    count, statuses = len(predictions), len(rig.statuses)
    rig.wait(lambda: len(rig.statuses) > statuses, "a heartbeat")
    assert len(predictions) == count
    rig.set(frame_timeout_s=600)
    rig.follows([1], id)
    assert rig.status["state"] == "tracking"


def test_sim_time_stamps_predictions_and_may_stand_still(rig):
    predictions, id = rig.listen(Detection2DArray, "predictions"), rig.start()
    rig.probe.set_parameters("tracker_node", use_sim_time=True)
    try:
        clock = rig.publisher(Clock, "/clock")

        def predicted_for_the_simulated_present():
            now = 10**9 + len(rig.arrays) * FRAME_NS
            clock.publish(Clock(clock=stamp_from_ns(now + 20_000_000)))
            rig.probe.spin(0.05)
            assert rig.send(picture(0), now).detections[0].id == id
            rig.probe.spin(0.05)
            return predictions and stamp_ns(predictions[-1].header.stamp) == now + 20_000_000

        rig.wait(predicted_for_the_simulated_present)
        rig.set(frame_timeout_s=0.2)
        rig.wait(lambda: rig.status["state"] == "lost")
    finally:
        rig.probe.set_parameters("tracker_node", use_sim_time=False)


def test_the_diagnostics_give_rates_drops_latency_age_and_device(rig):
    rig.start()
    assert rig.send(picture(1), time.time_ns()).detections
    camera, tracker = rig.diagnostics().values()
    assert 0 < float(tracker["latency_median_ms"]) <= float(tracker["latency_p99_ms"])
    assert (tracker["tracker"], tracker["device"][:3], camera["topic"]) == ("kestrel-tiny", "cpu", "/one/image")
    assert int(camera["received"]) == sum(map(int, (tracker["processed"], tracker["dropped"], camera["unreadable"])))
    assert min(map(float, (camera["input_rate_hz"], camera["frame_age_ms"], tracker["output_rate_hz"]))) >= 0


def test_the_example_controller_turns_towards_the_target_and_stops_without_one(rig):
    commands = rig.listen(Twist, "gimbal_rates")
    rig.set(horizontal_fov_deg=60)
    with Process("examples.controller", "one"):
        rig.start()
        moving = rig.wait(lambda: rig.follows([0]) or [command for command in commands if command != Twist()])[0]
        right, down = np.array(SCENE.box(0).centre) - (240, 180)
        assert (np.sign(moving.angular.z), np.sign(moving.angular.y)) == (-np.sign(right), np.sign(down))
        rig.stop()
        rig.wait(lambda: commands[-1] == Twist())
