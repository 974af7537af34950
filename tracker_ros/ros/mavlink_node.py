"""mavlink_node: the tracker as a MAVLink tracking camera. docs/mavlink.md describes it."""

from __future__ import annotations

import math
import time
from dataclasses import dataclass
from typing import Any

from geometry_msgs.msg import Point, PointStamped
from rclpy.node import Node
from rclpy.publisher import Publisher
from std_msgs.msg import Header
from std_srvs.srv import Trigger
from vision_msgs.msg import Detection2D, Detection2DArray

from tracker_ros.box import Box
from tracker_ros.ros.common.messages import box_of, detection_of, stamp_from_ns, stamp_ns
from tracker_ros.ros.common.parameters import fixed_settings
from tracker_ros.ros.common.running import run, steady_timer
from tracker_ros.ros.common.summary import Summary, subscribe_to_summary
from tracker_ros.ros.vehicle.mavlink_camera import Camera, Outcome, at_once
from tracker_ros.ros.vehicle.mavlink_link import Link, mavlink
from tracker_ros.settings import Settings, setting
from tracker_ros.track import State

STEP_S = 0.02


@dataclass(frozen=True)
class MavlinkSettings(Settings):
    endpoint: str = setting("", "udpout:HOST:PORT, udpin:ADDRESS:PORT or /dev/NAME,BAUD. There is no default.")
    system_id: int = setting(1, "The vehicle's system id. Ground stations ignore a camera with another.", 1, 255)
    component_id: int = setting(100, "100 to 105 are for cameras. Take a free one.", 1, 255)
    video_delay_s: float = setting(0.0, "How late the operator sees the video. Selections go that far back.", 0, 3)
    timeout_s: float = setting(2.0, "After this long without news, the tracker or its camera counts as gone.", 0.6, 600)


class MavlinkNode(Node):
    """The `Tracking` of a MAVLink camera, over the tracker's topics."""

    def __init__(self) -> None:
        super().__init__("mavlink")
        self._settings = settings = fixed_settings(self, MavlinkSettings)
        self._link = Link(settings.endpoint, settings.system_id, settings.component_id)
        self._camera = Camera(self._link, self, lambda text: self.get_logger().warning(text))
        self._summary, self._summary_at = Summary(), -math.inf
        self._frame_ns, self._frame_at = 0, -math.inf
        self._predicted: list[Detection2D] = []
        self._boxes = self.create_publisher(Detection2D, "init_box", 10)
        self._points = self.create_publisher(PointStamped, "init_point", 10)
        self._stop = self.create_client(Trigger, "stop")
        subscribe_to_summary(self, self._on_summary)
        self.create_subscription(Detection2DArray, "detections", self._on_detections, 1)
        self.create_subscription(Detection2DArray, "predictions", self._on_predictions, 1)
        steady_timer(self, STEP_S, self._step)
        self.get_logger().info(f"camera {settings.system_id}/{settings.component_id} on {settings.endpoint}")

    def _on_summary(self, summary: Summary) -> None:
        self._summary, self._summary_at = summary, time.monotonic()

    def _on_detections(self, message: Detection2DArray) -> None:
        self._frame_ns, self._frame_at = stamp_ns(message.header.stamp), time.monotonic()

    def _on_predictions(self, message: Detection2DArray) -> None:
        self._predicted = message.detections

    def _step(self) -> None:
        try:
            self._camera.step()
        except OSError as error:  # an unplugged serial port, which pymavlink opens again when it returns
            self.get_logger().warning(f"{self._settings.endpoint} is down: {error}", throttle_duration_sec=5.0)

    def _is_recent(self, moment: float) -> bool:
        return time.monotonic() - moment <= self._settings.timeout_s

    def size(self) -> tuple[int, int]:
        return self._summary.width, self._summary.height

    def target(self) -> tuple[State, Box | None]:
        summary, (width, height) = self._summary, self.size()
        if not self._is_recent(self._summary_at):
            return State.LOST, None
        box = next((box_of(each) for each in self._predicted if each.id == summary.primary), None)
        if box is None or summary.state not in (State.TRACKING, State.COASTING) or not width * height:
            return summary.state, None
        return summary.state, Box(box.x / width, box.y / height, box.w / width, box.h / height)

    def start_box(self, box: Box) -> Outcome:
        width, height = self.size()
        pixels = Box(box.x * width, box.y * height, box.w * width, box.h * height)
        return self._select(self._boxes, detection_of(pixels, self._header()))

    def start_point(self, x: float, y: float, radius: float) -> Outcome:
        width, height = self.size()
        point = Point(x=x * width, y=y * height, z=radius * width)
        return self._select(self._points, PointStamped(header=self._header(), point=point))

    def _header(self) -> Header:
        delay_ns = round(self._settings.video_delay_s * 1e9)
        return Header(stamp=stamp_from_ns(max(self._frame_ns - delay_ns, 0) if delay_ns else 0))

    def _select(self, publisher: Publisher, selection: Any) -> Outcome:
        if not (self._is_recent(self._summary_at) and publisher.get_subscription_count()):
            return at_once(mavlink.MAV_RESULT_TEMPORARILY_REJECTED, "the tracker is not running")
        if not (self._is_recent(self._frame_at) and self._summary.width):
            return at_once(mavlink.MAV_RESULT_TEMPORARILY_REJECTED, "no images from the camera")
        before = self._summary
        publisher.publish(selection)

        def outcome() -> tuple[int, str] | None:
            if self._summary.accepted > before.accepted:
                return mavlink.MAV_RESULT_ACCEPTED, ""
            if self._summary.refused > before.refused:
                return mavlink.MAV_RESULT_DENIED, self._summary.reason
            return None if self._is_recent(self._summary_at) else (mavlink.MAV_RESULT_FAILED, "the tracker has gone")

        return outcome

    def stop(self) -> Outcome:
        if not self._stop.service_is_ready():
            return at_once(mavlink.MAV_RESULT_TEMPORARILY_REJECTED, "the tracker is not running")
        future = self._stop.call_async(Trigger.Request())
        return lambda: (mavlink.MAV_RESULT_ACCEPTED, "") if future.done() else None

    def destroy_node(self) -> None:
        self._link.close()
        super().destroy_node()


def main() -> None:
    run(MavlinkNode)


if __name__ == "__main__":
    main()
