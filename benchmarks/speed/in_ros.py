"""From a camera's publish to a subscriber's receipt, through a node in another process."""

from __future__ import annotations

import io
from contextlib import redirect_stderr
from typing import Any

import numpy as np
from sensor_msgs.msg import Image

from benchmarks.stream import play, stream
from test.ros.rig import NODE
from tracker_ros.evaluation.timing import FPS, Workload
from tracker_ros.ros.live.health import TIMED_FRAMES
from tracker_ros.ros.outputs.views import IDLE_S

LOAD = 0.65  # of what a tracker sustains, so that a slow one's figures hold no queueing
LEAST_FRAMES = 2


def time_node(
    workload: Workload,
    parameters: dict[str, Any],
    fps: float,
    seconds: float,
    debug: bool = False,
    plain: bool = False,
) -> dict[str, float]:
    """Start a node, and play it frames at 30 Hz, or slower if its tracker sustains too low an `fps` for that."""
    hz = min(FPS, LOAD * fps)
    frames = max(round(seconds * hz), LEAST_FRAMES)
    module = "benchmarks.speed.plain_node" if plain else NODE
    # The rig prints the node's log when it ends.
    with redirect_stderr(io.StringIO()), stream(workload, parameters, module=module) as camera:
        pictures: list[int] = []  # their widths
        if debug:
            camera.rig.probe.node.create_subscription(Image, "debug_image", lambda seen: pictures.append(seen.width), 1)
        # For the node to notice that subscriber, and to learn from the first frame.
        camera.rig.probe.spin(2 * IDLE_S if debug else (1 - LOAD) / hz)
        play([camera], hz, frames - 1)
        camera.publish()
        camera.drain()
        node = camera.rig.diagnostics()["tracker"]
    assert pictures or not debug, "no debug image came"
    # Ranked as the node ranks its own times, and over the same frames, so that the medians can be subtracted.
    ages_ms = sorted(each.age_ms for each in camera.answers[-TIMED_FRAMES:])
    whole_ms, node_ms = ages_ms[len(ages_ms) // 2], float(node["latency_median_ms"])
    return {
        "hz": hz,
        "frames": frames,
        "answered": (len(camera.answers) - 1) / frames,
        "tracking": float(np.mean([each.seen for each in camera.answers]) / workload.targets),
        "median_ms": node_ms,  # from the image callback to the published detections
        "p99_ms": float(node["latency_p99_ms"]),
        "whole_median_ms": whole_ms,
        "whole_p99_ms": ages_ms[len(ages_ms) * 99 // 100],
        "transport_ms": whole_ms - node_ms,
        "ready_s": camera.ready_s,
        "first_answer_ms": camera.first_answer_ms,  # from the first box; the next frame follows the last at once
    }
