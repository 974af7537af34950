"""A camera and a subscriber around a node in another process."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from sensor_msgs.msg import CompressedImage, Image
from vision_msgs.msg import Detection2D, Detection2DArray

from test.ros.encode import compressed, encoded
from test.ros.rig import Rig
from tracker_ros.evaluation.timing import FPS, Workload
from tracker_ros.ros.common.environment import prepare_for_images
from tracker_ros.ros.common.messages import stamp_ns
from tracker_ros.ros.live.settings import NodeSettings


class Answer(NamedTuple):
    at_ms: float  # when it was received
    age_ms: float  # since its frame was published
    seen: int  # targets


class Stream:
    """Plays a workload to a node. The stamps are a thirtieth of a second apart, whatever the pace."""

    def __init__(self, rig: Rig, workload: Workload, messages: Sequence[Any], ready_s: float) -> None:
        self.rig, self.ready_s = rig, ready_s
        self.answers: list[Answer] = []
        self._messages, self._order = messages, workload.order()
        self._sent_ms: dict[int, float] = {}  # by stamp
        self._answered_ns = 0
        # Until its history is full, a node takes each frame into new memory, which triples the time to receive it.
        kept = min(NodeSettings.history_s * FPS, (NodeSettings.history_mb << 20) / len(messages[0].data))
        for _ in range(1 if isinstance(messages[0], CompressedImage) else round(kept) + 2):
            rig.insist(messages[0])
        # One subscriber to the results, as a controller would be: behind the rig's own it would wait its turn.
        node = rig.probe.node
        for subscription in list(node.subscriptions):
            if subscription.msg_type is Detection2DArray:
                subscription.callback = self._on_detections
            elif subscription.msg_type is Detection2D:
                node.destroy_subscription(subscription)
        began_ms = _now_ms()
        for number, box in enumerate(workload.boxes):
            assert rig.select(box, str(number)) is None
        self.publish()
        self.drain()
        self.first_answer_ms = self.answers[0].at_ms - began_ms

    def _on_detections(self, array: Detection2DArray) -> None:
        now_ms, self._answered_ns = _now_ms(), stamp_ns(array.header.stamp)
        if sent_ms := self._sent_ms.get(self._answered_ns):
            self.answers.append(Answer(now_ms, now_ms - sent_ms, len(array.detections)))

    def publish(self) -> None:
        sent_ms = _now_ms()
        self._sent_ms[stamp_ns(self.rig.publish(self._messages[next(self._order)]).stamp)] = sent_ms

    def drain(self) -> None:
        """Wait for the answer to the last frame."""
        self.rig.wait(lambda: self._answered_ns == self.rig.stamp_ns, "the last answer")


@contextmanager
def stream(workload: Workload, parameters: dict[str, Any], namespace: str = "bench", **more: Any) -> Iterator[Stream]:
    """Start a node, and its targets. `more` are arguments of `Rig`."""
    prepare_for_images()
    jpeg = workload.encoding == "jpeg"
    wrap = compressed if jpeg else lambda image: encoded(image, workload.encoding)
    messages = [wrap(image) for image in workload.images]
    camera = {"kind": CompressedImage, "topic": "image/compressed"} if jpeg else {"kind": Image}
    more["env"] = {"OMP_NUM_THREADS": str(parameters["threads"] or os.cpu_count()), **more.get("env", {})}
    # Or, with no core free, this subscriber would run in the middle of the node's `publish` and count as its time.
    os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
    began = time.monotonic()
    try:
        with Rig(
            namespace, parameters | {"compressed": jpeg}, prefix=["chrt", "--other", "0"], **camera, **more
        ) as rig:
            rig.wrap = wrap
            rig.wait(lambda: "ready: " in rig.process.log or (rig.statuses and rig.status["error"]), "the node", 600)
            ready_s = time.monotonic() - began
            assert "ready: " in rig.process.log, rig.process.log
            yield Stream(rig.connect(), workload, messages, ready_s)
    finally:
        os.sched_setscheduler(0, os.SCHED_OTHER, os.sched_param(0))


def play(streams: Sequence[Stream], hz: float, frames: int, until: Callable[[], object] = lambda: False) -> None:
    began = time.monotonic()
    for index in range(frames):
        for each in streams:
            each.publish()
        for turn, each in enumerate(streams, 1):
            each.rig.probe.spin(max(began + (index + turn / len(streams)) / hz - time.monotonic(), 1e-3))
        if until():
            return


def _now_ms() -> float:
    return 1000 * time.monotonic()
