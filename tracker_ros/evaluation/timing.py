"""Time a tracker from a camera's buffer in host memory to its boxes."""

from __future__ import annotations

import os
import platform
import re
from collections.abc import Callable
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path
from time import perf_counter

import numpy as np

from tracker_ros.box import Box, iou
from tracker_ros.data.camera_buffers import encode
from tracker_ros.data.rendered import Scene
from tracker_ros.evaluation.runner import Follower
from tracker_ros.frame import Frame
from tracker_ros.track import State

DISTINCT_FRAMES = 16  # rendered beforehand and played to and fro: 400 MB at 4K
WARM_UP_FRAMES = 5


class Workload:
    """Frames of the rendered scene as a camera would send them. `target_px` is the length of each target."""

    def __init__(self, width: int, height: int, encoding: str, target_px: int, targets: int) -> None:
        self.width, self.height, self.encoding = width, height, encoding
        scene = Scene(width, height, DISTINCT_FRAMES, target_px=target_px, vehicles=targets)
        self.fps = scene.fps
        self.boxes: list[Box] = [box for number in range(targets) if (box := scene.box(0, number))]
        self._buffers = [encode(image, encoding) for _, image in scene]

    def frame(self, index: int) -> Frame:
        """Read a buffer as the node reads a message, which for JPEG and PNG means decoding it."""
        buffer = self._buffers[index]
        if buffer.ndim == 1:
            return Frame.decode(buffer)
        return Frame.from_buffer(buffer, self.width, self.height, buffer.shape[1], self.encoding)


@dataclass(frozen=True, eq=False)
class Timing:
    """A tracker's times and answers on a workload."""

    start_ms: float  # to take in all targets
    latency_ms: np.ndarray  # (frames,) from buffer to boxes
    learn_ms: np.ndarray  # (frames,) after the boxes are out
    boxes: np.ndarray  # (warm-up + frames, targets, 4), NaN while lost
    tracking: float  # share of the answers

    def figures(self) -> dict[str, float]:
        """Return the statistics that are reported."""
        return {
            "frames": len(self.latency_ms),
            "mean_ms": float(self.latency_ms.mean()),
            "median_ms": float(np.median(self.latency_ms)),
            "p99_ms": float(np.percentile(self.latency_ms, 99)),
            "max_ms": float(self.latency_ms.max()),
            "fps": float(1000 / (self.latency_ms + self.learn_ms).mean()),
            "start_ms": self.start_ms,
            "tracking": self.tracking,
        }

    def agreement(self, other: Timing) -> float:
        """Return the mean IoU of two trackers' boxes on the frames that both saw. Both having none is agreement."""
        ours, theirs = self.boxes[: len(other.boxes)], other.boxes[: len(self.boxes)]
        neither = np.isnan(ours[..., 0]) & np.isnan(theirs[..., 0])
        return float(np.where(neither, 1, np.nan_to_num(iou(ours, theirs))).mean())


def measure(
    tracker: Follower, workload: Workload, frames: int, seconds: float, on_frame: Callable[[], object] = lambda: None
) -> Timing:
    """Time `frames` updates after a warm-up, or as many as fit in `seconds`.

    Boxes are Python floats, so a GPU has finished with a frame when they are there.
    """
    tracker.stop()
    began = perf_counter()
    for box in workload.boxes:
        tracker.start(workload.frame(0), box, 0.0)
    start_ms = 1000 * (perf_counter() - began)
    order = cycle([*range(1, DISTINCT_FRAMES), *range(DISTINCT_FRAMES - 2, -1, -1)])
    deadline = perf_counter() + seconds
    times, answers = [], []
    for step, index in zip(range(1, WARM_UP_FRAMES + frames + 1), order, strict=False):
        began = perf_counter()
        tracks = tracker.update(workload.frame(index), step / workload.fps, learn=False)
        answered = perf_counter()
        tracker.learn()
        times.append((answered - began, perf_counter() - answered))
        answers.append(tracks)
        if step > WARM_UP_FRAMES:
            on_frame()
        if answered > deadline and step > 1:
            break
    # A tracker that needs seconds for a frame may run out of time within the warm-up.
    latency_ms, learn_ms = 1000 * np.array(times[WARM_UP_FRAMES:] or times[1:]).T
    boxes = np.array([[track.box or (np.nan,) * 4 for track in tracks] for tracks in answers], float)
    tracking = np.mean([track.state == State.TRACKING for tracks in answers for track in tracks])
    return Timing(start_ms, latency_ms, learn_ms, boxes, float(tracking))


def processor() -> str:
    """Name this computer's CPU."""
    # Arm boards name themselves in the device tree, and leave /proc/cpuinfo without a model.
    board, cpuinfo = Path("/proc/device-tree/model"), Path("/proc/cpuinfo")
    if board.is_file():
        name = board.read_text().strip("\0\n")
    else:
        found = re.search(r"model name\s*: (.+)", cpuinfo.read_text()) if cpuinfo.is_file() else None
        name = found[1] if found else platform.machine()
    return f"{name}, {os.cpu_count()} logical cores"
