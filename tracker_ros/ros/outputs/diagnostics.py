"""Camera and compute health on /diagnostics, for people (REP 107)."""

from __future__ import annotations

import time
from collections.abc import Mapping

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from rclpy.node import Node
from std_msgs.msg import Header

from tracker_ros.ros.common.messages import entry_of
from tracker_ros.ros.inputs.camera import Camera
from tracker_ros.ros.inputs.geometry import Geometry
from tracker_ros.ros.live.health import Part, Problems
from tracker_ros.ros.live.history import History
from tracker_ros.ros.live.worker import Worker


class Diagnostics:
    def __init__(self, node: Node, history: History, worker: Worker, geometry: Geometry, problems: Problems) -> None:
        self._node, self._history, self._worker = node, history, worker
        self._geometry, self._problems = geometry, problems
        self._publisher = node.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self._last = time.monotonic(), 0, 0

    def publish(self, camera: Camera | None) -> None:
        """`camera` is None while the node is not active."""
        counters, loader = self._worker.counters, self._worker.loader
        before, self._last = self._last, (time.monotonic(), self._history.received, counters.processed)
        seconds, received, processed = (new - old for old, new in zip(before, self._last, strict=True))
        about_camera = {
            "topic": camera.images.topic if camera else "",
            "reliability": ("reliable" if camera.images.reliable else "best_effort") if camera else "",
            "input_rate_hz": f"{received / seconds:.1f}",
            "frame_age_ms": f"{camera.age_s * 1e3:.1f}" if camera and camera.age_s is not None else "",
            "received": self._history.received,
            "lost": camera.images.lost if camera else 0,
            "unreadable": counters.unreadable,
            "history_mb": f"{self._history.size_bytes / 2**20:.0f}",
            "calibration": self._geometry.source,
        }
        timings_ms = np.array(counters.timings.copy()).reshape(-1, 2) * 1e3
        latency, own = timings_ms.T
        about_tracker = {
            "tracker": loader.tracker.name if loader.tracker else "",
            "device": loader.tracker.runtime if loader.tracker else "",
            "output_rate_hz": f"{processed / seconds:.1f}",
            "processed": counters.processed,
            "dropped": counters.dropped,
            "late": counters.late,
            "failures": counters.failures,
            "latency_median_ms": _percentile(latency, 50),
            "latency_p99_ms": _percentile(latency, 99),
            "overhead_median_ms": _percentile(latency - own, 50),
        }
        fine = "ok" if camera else "not active"
        entries = [self._entry("camera", about_camera, fine), self._entry("tracker", about_tracker, fine, loader.error)]
        header = Header(stamp=self._node.get_clock().now().to_msg())
        self._publisher.publish(DiagnosticArray(header=header, status=entries))

    def _entry(self, part: Part, values: Mapping[str, object], fine: str, error: str = "") -> DiagnosticStatus:
        problems = self._problems.current(part)
        messages = dict.fromkeys(filter(None, [error, *(problem.message for problem in problems)]))
        serious = error or any(problem.serious for problem in problems)
        level = DiagnosticStatus.ERROR if serious else DiagnosticStatus.WARN if problems else DiagnosticStatus.OK
        name = f"{self._node.get_namespace()}/{self._node.get_name()}".lstrip("/")
        entry = entry_of(f"{name}: {part}", level, "; ".join(messages) or fine, values)
        entry.hardware_id = str(values["topic" if part == "camera" else "device"]) or "none"
        return entry


def _percentile(values: np.ndarray, percent: float) -> str:
    return f"{np.sort(values)[int(len(values) * percent / 100)]:.2f}" if len(values) else ""
