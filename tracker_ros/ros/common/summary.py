"""The tracker's `status`, as the nodes that listen to it read it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from diagnostic_msgs.msg import DiagnosticArray
from rclpy.node import Node

from tracker_ros.ros.common.messages import values_of
from tracker_ros.track import State


@dataclass(frozen=True)
class Summary:
    """The first entry of `status`."""

    state: State = State.IDLE  # of the primary target
    primary: str = ""
    width: int = 0  # of the last image
    height: int = 0
    accepted: int = 0  # selections so far
    refused: int = 0
    reason: str = ""  # for the last refusal
    error: str = ""  # why the tracker did not load


def subscribe_to_summary(node: Node, callback: Callable[[Summary], None]) -> None:
    """Call back with every new `status`. `status` is a common name, so what others send there is left out."""

    def on_status(message: DiagnosticArray) -> None:
        try:
            entry = message.status[0]
            values = values_of(entry)
            width, height, accepted, refused = (int(values[key]) for key in ("width", "height", "accepted", "refused"))
            summary = Summary(
                State(entry.message),
                values["primary"],
                width,
                height,
                accepted,
                refused,
                values["reason"],
                values["error"],
            )
        except (LookupError, ValueError):
            node.get_logger().warning(f"ignoring messages on {topic} that are not the tracker's", once=True)
            return
        callback(summary)

    topic = node.create_subscription(DiagnosticArray, "status", on_status, 10).topic_name
