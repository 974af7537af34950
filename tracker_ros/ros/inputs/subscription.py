"""A subscription that takes on the quality of service of its publishers."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.subscription import Subscription, SubscriptionEventCallbacks  # its own module was renamed after Humble

# Fast DDS gives up a large message that is still in pieces when this many newer ones have begun to arrive.
DEPTH = 5


class MatchedSubscription:
    """Reliable unless a publisher is not: at best effort, default Fast DDS loses most large messages.

    Call `match` every so often.
    """

    def __init__(
        self, node: Node, kind: type, topic: str, callback: Callable[[Any], None], latched: bool = False
    ) -> None:
        """latched: also take a message that was sent before, if the publishers keep it."""
        self._node, self._kind, self._callback, self._latched = node, kind, callback, latched
        self._subscription: Subscription | None = None
        self._policies: tuple[bool, bool] | None = None
        self.topic = topic  # resolved
        self.publishers: list[Any] = []
        self.lost = 0  # messages that the middleware knows it missed

    @property
    def reliable(self) -> bool:
        return bool(self._policies and self._policies[0])

    def match(self, reliability: str = "auto") -> None:
        self.publishers = self._node.get_publishers_info_by_topic(self.topic)
        offered = [publisher.qos_profile for publisher in self.publishers]
        reliable = all(qos.reliability != ReliabilityPolicy.BEST_EFFORT for qos in offered)
        reliable = reliable if reliability == "auto" else reliability == "reliable"
        kept = self._latched and {qos.durability for qos in offered} == {DurabilityPolicy.TRANSIENT_LOCAL}
        if (reliable, kept) == self._policies:
            return
        self.close()
        self._policies = reliable, kept
        qos = QoSProfile(
            depth=DEPTH,
            reliability=ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT,
            durability=DurabilityPolicy.TRANSIENT_LOCAL if kept else DurabilityPolicy.VOLATILE,
        )
        # The default callback would warn of the mismatch that the next `match` mends.
        events = SubscriptionEventCallbacks(message_lost=self._on_lost, use_default_callbacks=False)
        self._subscription = self._node.create_subscription(
            self._kind, self.topic, self._callback, qos, event_callbacks=events
        )

    def _on_lost(self, event: Any) -> None:
        self.lost += event.total_count_change

    def close(self) -> None:
        if self._subscription:
            self._node.destroy_subscription(self._subscription)
        self._subscription = self._policies = None
