"""The topics that a controller reads."""

from __future__ import annotations

import time
from collections.abc import Callable

import numpy as np
from geometry_msgs.msg import Vector3, Vector3Stamped
from rclpy.node import Node
from std_msgs.msg import Header
from vision_msgs.msg import Detection2D, Detection2DArray, ObjectHypothesisWithPose

from tracker_ros.ros.common.messages import stamp_from_ns, with_box
from tracker_ros.ros.inputs.geometry import Geometry
from tracker_ros.ros.live.worker import Report
from tracker_ros.ros.outputs.status import Status
from tracker_ros.track import State, Track

DEPTH = 10
UNKNOWN_ANGLE_VARIANCE = 1e6  # rad²
MAX_LEAD_S = 1.0  # a stamp that is older than this is taken to be on another clock


class Results:
    """The worker's `Outputs`."""

    def __init__(self, node: Node, status: Status, geometry: Geometry, on_news: Callable[[], None]) -> None:
        self._clock, self._status, self._geometry, self._on_news = node.get_clock(), status, geometry, on_news
        self._detection = node.create_publisher(Detection2D, "detection", DEPTH)
        self._detections = node.create_publisher(Detection2DArray, "detections", DEPTH)
        self._predictions = node.create_publisher(Detection2DArray, "predictions", DEPTH)
        self._bearing = node.create_publisher(Vector3Stamped, "bearing", DEPTH)
        self._blanks: list[Detection2D] = []  # making one takes 0.1 ms, so that is done between frames

    def measured(self, report: Report) -> None:
        shot, frame, detections = report.shot, report.frame, []
        assert shot
        assert frame
        for track in report.tracks:
            if track.state == State.TRACKING and track.box:
                detection = _filled(self._blanks.pop() if self._blanks else _blank(), track, report, shot.header)
                if position := self._geometry.position(shot, frame, track.box):
                    pose = detection.results[0].pose
                    pose.pose.position.x, pose.pose.position.y, pose.pose.position.z = position.xyz_m.tolist()
                    covariance = np.diag([UNKNOWN_ANGLE_VARIANCE] * 6)
                    covariance[:3, :3] = position.covariance
                    pose.covariance = covariance.ravel()
                if track.id == report.primary and self._detection.get_subscription_count():
                    self._detection.publish(detection)
                detections.append(detection)
        self._detections.publish(Detection2DArray(header=shot.header, detections=detections))

    def followed(self, report: Report, predict: Callable[[float], list[Track]]) -> None:
        shot, frame = report.shot, report.frame
        assert shot
        assert frame
        self._status.send(report, new_frame=True)  # first, so that a reader of `bearing` knows whose it is
        box = next((t.box for t in report.tracks if t.id == report.primary and t.state == State.TRACKING), None)
        if box and (lens := self._geometry.lens(frame)) and (ray := lens.bearing(*box.centre)):
            self._bearing.publish(Vector3Stamped(header=shot.header, vector=Vector3(x=ray[0], y=ray[1], z=ray[2])))
        if self._predictions.get_subscription_count():
            now_ns, waited_ns = self._clock.now().nanoseconds, round((time.monotonic() - shot.arrival) * 1e9)
            on_our_clock = shot.stamp_ns and 0 <= now_ns - shot.stamp_ns <= MAX_LEAD_S * 1e9
            ahead_ns = now_ns - shot.stamp_ns if on_our_clock else waited_ns
            stamp = stamp_from_ns(min(shot.stamp_ns + ahead_ns, (2**31 - 1) * 10**9) if shot.stamp_ns else now_ns)
            header = Header(stamp=stamp, frame_id=shot.header.frame_id)
            predictions = [_filled(_blank(), track, report, header) for track in predict(ahead_ns / 1e9)]
            self._predictions.publish(Detection2DArray(header=header, detections=predictions))
        self._blanks += [_blank() for _ in range(len(report.tracks) - len(self._blanks))]
        self._on_news()

    def changed(self, report: Report) -> None:
        self._status.send(report, new_frame=False)
        self._on_news()

    def end_predictions(self) -> None:
        self._predictions.publish(Detection2DArray(header=Header(stamp=self._clock.now().to_msg())))


def _blank() -> Detection2D:
    return Detection2D(results=[ObjectHypothesisWithPose()])


def _filled(detection: Detection2D, track: Track, report: Report, header: Header) -> Detection2D:
    assert track.box
    detection.header, detection.id, hypothesis = header, track.id, detection.results[0].hypothesis
    hypothesis.class_id, hypothesis.score = report.labels[track.id], float(track.score)
    return with_box(detection, track.box)
