"""follow_node: turns the tracker's bearing into gimbal or body rates. docs/following.md describes it."""

from __future__ import annotations

import time

from geometry_msgs.msg import TwistStamped, Vector3Stamped
from rclpy.duration import Duration
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from std_msgs.msg import Bool
from std_srvs.srv import SetBool

from tracker_ros.errors import InputError
from tracker_ros.ros.common.messages import stamp_seconds
from tracker_ros.ros.common.parameters import fixed_settings
from tracker_ros.ros.common.running import run, steady_timer
from tracker_ros.ros.common.summary import Summary, subscribe_to_summary
from tracker_ros.ros.vehicle.follow_law import Follower, FollowSettings
from tracker_ros.track import State

FRAMES = {"gimbal": "camera_link", "body": "base_link"}
LAST_WORD_S = 0.5  # how long the zero on exit may take to be acknowledged


class FollowNode(Node):
    def __init__(self) -> None:
        super().__init__("follow")
        settings = fixed_settings(self, FollowSettings)
        self._follower = Follower(settings)
        self._frame_id = settings.frame_id or FRAMES[settings.mode]
        self._commands = self.create_publisher(TwistStamped, "~/cmd_vel", 1)
        latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        self._enabled = self.create_publisher(Bool, "~/enabled", latched)
        self._announced: bool | None = None
        self._clock_moved = (0.0, 0.0)  # its time, and time.monotonic() when it got there
        # The executor serves subscriptions in this order, so a new target is known before its first bearing.
        subscribe_to_summary(self, self._on_summary)
        newest = QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)
        self.create_subscription(Vector3Stamped, "bearing", self._on_bearing, newest)
        self.create_service(SetBool, "~/enable", self._on_enable)
        steady_timer(self, 1 / settings.rate_hz, self._tick)

    def _now(self) -> float:
        return float(self.get_clock().now().nanoseconds / 1e9)

    def _on_summary(self, summary: Summary) -> None:
        self._follower.report(self._now(), summary.primary, summary.state == State.TRACKING)

    def _on_bearing(self, message: Vector3Stamped) -> None:
        ray = message.vector
        try:
            self._follower.see(self._now(), stamp_seconds(message.header.stamp), (ray.x, ray.y, ray.z))
        except InputError as error:
            self.get_logger().warning(str(error), throttle_duration_sec=5.0)

    def _on_enable(self, request: SetBool.Request, response: SetBool.Response) -> SetBool.Response:
        try:
            if request.data:
                self._follower.enable(self._now())
            else:
                self._follower.disable(self._now(), "as asked")
        except InputError as error:
            return SetBool.Response(success=False, message=str(error))
        return SetBool.Response(success=True, message="enabled" if request.data else "disabled")

    def _tick(self) -> None:
        follower, now = self._follower, self._now()
        if now != self._clock_moved[0]:
            self._clock_moved = now, time.monotonic()
        # While sim time stands still, nothing would ever go stale.
        paused = time.monotonic() - self._clock_moved[1] > follower.settings.timeout_s
        if (rates := follower.command(now)) is not None:
            self._send(*((0.0, 0.0) if paused else rates))
        if follower.enabled != self._announced:
            self._announced = follower.enabled
            self._enabled.publish(Bool(data=follower.enabled))
            self.get_logger().info("following" if follower.enabled else f"not following: {follower.reason}")

    def _send(self, pitch_rate: float, yaw_rate: float) -> None:
        command = TwistStamped()
        command.header.stamp, command.header.frame_id = self.get_clock().now().to_msg(), self._frame_id
        command.twist.angular.y, command.twist.angular.z = float(pitch_rate), float(yaw_rate)
        self._commands.publish(command)

    def destroy_node(self) -> None:
        if self._follower.command(self._now()) is not None:
            self._send(0.0, 0.0)
            self._enabled.publish(Bool(data=False))
            self._commands.wait_for_all_acked(Duration(seconds=LAST_WORD_S))
        super().destroy_node()


def main() -> None:
    run(FollowNode)


if __name__ == "__main__":
    main()
