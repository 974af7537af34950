"""The camera's topics, and what to tell a user when they do not work."""

from __future__ import annotations

import time
from collections import deque
from functools import partial

from rclpy.node import Node
from sensor_msgs.msg import CameraInfo, CompressedImage, Image

from tracker_ros.decoding import Decoder
from tracker_ros.ros.common.images import SUFFIX, camera_topic, image_topic, read_image
from tracker_ros.ros.common.messages import stamp_ns
from tracker_ros.ros.inputs.geometry import Geometry
from tracker_ros.ros.inputs.subscription import MatchedSubscription
from tracker_ros.ros.live.health import Problems
from tracker_ros.ros.live.history import History
from tracker_ros.ros.live.worker import Worker

SILENCE_S = 3.0  # without frames, until the warning
LOSS_SHARE, LEAST_LOST = 0.1, 3  # of the frames of the last LOSS_TICKS calls of `watch`, until the warning
LOSS_TICKS = 50
OTHER_CLOCK_S = 60.0  # stamps further from now than this are not late, but on another clock
TRANSPORT_ADVICE = (
    "make the driver publish reliably, or start it with FASTRTPS_DEFAULT_PROFILES_FILE set to this package's"
    " config/fastdds.xml; between hosts, use compressed:=true"
)


class Camera:
    """Subscribes while it exists. Its callbacks only store."""

    def __init__(self, node: Node, history: History, worker: Worker, geometry: Geometry, problems: Problems) -> None:
        self._node, self._history, self._worker, self._problems = node, history, worker, problems
        raw, info = image_topic(node), node.resolve_topic_name("camera_info")
        if info == node.resolve_topic_name("camera_info", only_expand=True):
            info = raw.rpartition("/")[0] + "/camera_info"
        kind, topic = camera_topic(node, worker.settings.compressed)
        self._other, self._decoder = raw + SUFFIX if topic == raw else raw, Decoder()
        self._type_name = f"sensor_msgs/msg/{kind.__name__}"
        self.images = MatchedSubscription(node, kind, topic, self._on_image)
        self._subscriptions = [
            MatchedSubscription(node, CameraInfo, info, geometry.on_info, latched=True),
            MatchedSubscription(node, Image, node.resolve_topic_name("depth"), geometry.on_depth),
            self.images,
        ]
        self._last_arrival, self._silent, self._encoding, self._jumps = time.monotonic(), False, "", history.jumps
        self._counts: deque[tuple[int, int]] = deque(maxlen=LOSS_TICKS)  # received, lost
        self.age_s: float | None = None  # of the newest frame when it arrived, by its stamp
        self.watch()

    def close(self) -> None:
        for subscription in self._subscriptions:
            subscription.close()

    def _on_image(self, message: Image | CompressedImage) -> None:
        read = partial(read_image, message, self._worker.settings.max_megapixels, self._decoder)
        shot = self._history.add(read, stamp_ns(message.header.stamp), len(message.data), message.header)
        self._worker.on_frame()
        self._last_arrival = shot.arrival
        now_ns = self._node.get_clock().now().nanoseconds - (time.monotonic() - shot.arrival) * 1e9
        self.age_s = (now_ns - shot.stamp_ns) / 1e9 if shot.stamp_ns else None
        before, self._encoding = self._encoding, (message.encoding if isinstance(message, Image) else message.format)
        if before and before != self._encoding:
            self._problems.report("camera", f"the encoding changed from {before[:40]!r} to {self._encoding[:40]!r}")

    def watch(self) -> None:
        """Follow the publishers' settings and report faults. Call it ten times a second."""
        for subscription in self._subscriptions:
            subscription.match(self._worker.settings.reliability)
        silent_s, was_silent = time.monotonic() - self._last_arrival, self._silent
        self._silent = silent_s > SILENCE_S
        if self._silent:
            message = f"no frames on {self.images.topic} for {silent_s:.0f} s: {self._why_silent()}"
            self._problems.report("camera", message)
        elif was_silent:
            self._problems.log.info(f"frames are coming on {self.images.topic}")
        else:
            self._watch_stamps()
        self._watch_losses()

    def _why_silent(self) -> str:
        publishers = self.images.publishers
        if not publishers:
            if self._node.count_publishers(self._other):
                flag = str(self._other.endswith(SUFFIX)).lower()
                return f"it has 0 publishers, but {self._other} has one: use compressed:={flag}"
            return "it has 0 publishers; is the camera running, and is this its topic?"
        names = ", ".join(
            f"{p.node_namespace.rstrip('/')}/{p.node_name} ({p.topic_type}, {p.qos_profile.reliability.name.lower()})"
            for p in publishers
        )
        if all(publisher.topic_type != self._type_name for publisher in publishers):
            advice = f"the type must be {self._type_name}"
        elif self.images.reliable and any(p.qos_profile.reliability.name == "BEST_EFFORT" for p in publishers):
            advice = "set reliability to auto"
        else:
            advice = f"if it is sending, the frames are lost on the way: {TRANSPORT_ADVICE}"
        return f"it has {len(publishers)} publisher{'s' * (len(publishers) > 1)}, {names}; {advice}"

    def _watch_stamps(self) -> None:
        if self._history.jumps != self._jumps:
            self._jumps = self._history.jumps
            self._problems.report("camera", "the stamps jumped, as a looping bag's do; tracking goes on")
        if self.age_s is not None and abs(self.age_s) > OTHER_CLOCK_S:
            self._problems.report("camera", "the stamps are on another clock than this node; check use_sim_time")
        elif self.age_s is not None and self.age_s > self._worker.settings.max_age_s:
            self._problems.report("camera", f"frames are {self.age_s * 1e3:.0f} ms old when they arrive")

    def _watch_losses(self) -> None:
        self._counts.append((self._history.received, self.images.lost))
        received, lost = (new - old for old, new in zip(self._counts[0], self._counts[-1], strict=True))
        if lost >= max(LEAST_LOST, LOSS_SHARE * (received + lost)):
            where = f"{lost} of the last {received + lost} frames on {self.images.topic}"
            self._problems.report("camera", f"{where} were lost on the way: {TRANSPORT_ADVICE}")
