"""The plain way: the image callback converts the whole frame and runs the eager network."""

from __future__ import annotations

import time
from collections import deque

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from rclpy.node import Node
from sensor_msgs.msg import CompressedImage, Image
from vision_msgs.msg import Detection2D, Detection2DArray

from tracker_ros import State, Tracker
from tracker_ros.ros.common.environment import prepare_for_images
from tracker_ros.ros.common.images import camera_topic, read_image
from tracker_ros.ros.common.messages import box_of, detection_of, entry_of, stamp_seconds
from tracker_ros.ros.common.parameters import Parameters
from tracker_ros.ros.common.running import run
from tracker_ros.ros.live.health import TIMED_FRAMES
from tracker_ros.ros.live.settings import NodeSettings
from tracker_ros.ros.live.worker import Report
from tracker_ros.ros.outputs.status import Status
from tracker_ros.settings import LoadSettings


class PlainNode(Node):
    """It has as much of tracker_node's interface as the benchmark uses, and the same transport."""

    def __init__(self) -> None:
        super().__init__("tracker_node")
        parameters = Parameters(self, NodeSettings, LoadSettings)
        settings, load = parameters[NodeSettings], parameters[LoadSettings]
        self._tracker = Tracker(settings.tracker, device=load.device, threads=load.threads, precision="exact")
        self._image, self._latencies_ms = np.zeros(0), deque[float](maxlen=TIMED_FRAMES)
        self._detections = self.create_publisher(Detection2DArray, "detections", 10)
        self._diagnostics = self.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self._status = Status(self)
        self._status.send(Report(), new_frame=True)
        self.create_subscription(*camera_topic(self, settings.compressed), self._on_image, 1)
        self.create_subscription(Detection2D, "init_box", self._on_box, 100)
        self.create_timer(0.5, self._report)
        self.get_logger().info("ready: the plain way")

    def _on_box(self, message: Detection2D) -> None:
        self._tracker.start(self._image, box_of(message), id=message.id)
        self._status.send(Report(accepted=len(self._tracker.tracks)), new_frame=False)

    def _on_image(self, message: Image | CompressedImage) -> None:
        began, header = time.monotonic(), message.header
        self._image = read_image(message, float("inf")).pixels()
        tracks = self._tracker.update(self._image, stamp_seconds(header.stamp), learn=False)
        seen = [detection_of(track.box, header, track.id) for track in tracks if track.state == State.TRACKING]
        self._detections.publish(Detection2DArray(header=header, detections=seen))
        if tracks:
            self._latencies_ms.append(1000 * (time.monotonic() - began))
        self._tracker.learn()

    def _report(self) -> None:
        ranked = sorted(self._latencies_ms) or [0]
        values = {"latency_median_ms": ranked[len(ranked) // 2], "latency_p99_ms": ranked[len(ranked) * 99 // 100]}
        entry = entry_of(f"{self.get_namespace()[1:]}/tracker_node: tracker", DiagnosticStatus.OK, "", values)
        self._diagnostics.publish(DiagnosticArray(status=[entry]))


if __name__ == "__main__":
    prepare_for_images()
    run(PlainNode)
