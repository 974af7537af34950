"""What is timed: one thing at a time is varied around a raw 1080p frame with one target of 135 px."""

from __future__ import annotations

from dataclasses import replace

from tracker_ros.evaluation.timing import Workload

BASE = "1080p"
_BASE = Workload(1920, 1080, "bgr8", 135, 1)
_4K = {"width": 3840, "height": 2160}
CASES = {
    BASE: {},
    "640x480": {"width": 640, "height": 480},
    "4K": _4K,
    "NV12": {"encoding": "nv12"},
    "JPEG": {"encoding": "jpeg"},
    "12 px target": {"target_px": 12},
    "600 px target": {"target_px": 600},
    "16 targets": {"targets": 16},
    "searching": {"searching": True},
    "4K JPEG": _4K | {"encoding": "jpeg"},
    "4K JPEG, 600 px": _4K | {"encoding": "jpeg", "target_px": 600},
}
PLAIN_IN_ROS = (BASE, "NV12", "JPEG")  # the others have the plain way in Python alone


def workload_of(case: str) -> Workload:
    """Return a new one each time, because it keeps its frames."""
    return replace(_BASE, **CASES[case])
