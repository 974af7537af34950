"""Time a tracker from a camera's buffer in host memory to its boxes."""

from __future__ import annotations

import os
import platform
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import cycle
from pathlib import Path
from time import perf_counter

import numpy as np

from tracker_ros.box import Box, iou
from tracker_ros.data.camera_buffers import encode
from tracker_ros.data.rendered import Scene
from tracker_ros.decoding import Decoder
from tracker_ros.evaluation.runner import Follower
from tracker_ros.frame import Frame
from tracker_ros.track import State

DISTINCT_FRAMES = 16  # rendered beforehand and played to and fro: 400 MB at 4K
WARM_UP_FRAMES = 5
FPS = 30.0


@dataclass(frozen=True)
class Workload:
    """Frames of the rendered scene as a camera would send them. The targets are started on frame 0."""

    width: int
    height: int
    encoding: str
    target_px: int  # the length of each
    targets: int
    searching: bool = False  # the targets are gone after frame 0

    @cached_property
    def boxes(self) -> list[Box]:
        scene = self._scene(self.targets)
        return [box for number in range(self.targets) if (box := scene.box(0, number))]

    @cached_property
    def images(self) -> list[np.ndarray]:
        """BGR."""
        images = [image for _, image in self._scene(0 if self.searching else self.targets)]
        return [self._scene(self.targets).image(0), *images[1:]] if self.searching else images

    @cached_property
    def buffers(self) -> list[np.ndarray]:
        return [encode(image, self.encoding) for image in self.images]

    def order(self) -> Iterator[int]:
        """Yield the indices of the frames that follow frame 0, for ever."""
        return cycle([*range(1, DISTINCT_FRAMES), *range(DISTINCT_FRAMES - 2, int(self.searching) - 1, -1)])

    def frame(self, index: int, decoder: Decoder) -> Frame:
        """Read a buffer as the node reads a message, which for JPEG and PNG means decoding it."""
        buffer = self.buffers[index]
        if buffer.ndim == 1:
            return decoder.decode(buffer)
        return Frame.from_buffer(buffer, self.width, self.height, buffer.shape[1], self.encoding)

    def _scene(self, vehicles: int) -> Scene:
        return Scene(self.width, self.height, DISTINCT_FRAMES, FPS, target_px=self.target_px, vehicles=vehicles)


@dataclass(frozen=True, eq=False)
class Timing:
    """A tracker's times and answers on a workload."""

    start_ms: float  # to take in all targets
    latency_ms: np.ndarray  # (frames,) from buffer to boxes
    convert_ms: np.ndarray  # (frames,) besides, if the whole frame was turned into BGR first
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
    tracker: Follower,
    workload: Workload,
    frames: int,
    seconds: float,
    on_frame: Callable[[], object] = lambda: None,
    plain: bool = False,
) -> Timing:
    """Time `frames` updates after a warm-up, or as many as fit in `seconds`.

    Boxes are Python floats, so a GPU has finished with a frame when they are there.
    plain: turn each whole frame into BGR first, as a node on cv_bridge does.
    """
    tracker.stop()
    decoder, boxes_at_start, _ = Decoder(), workload.boxes, workload.buffers  # rendered before the clock starts
    began = perf_counter()
    first = workload.frame(0, decoder)
    for box in boxes_at_start:
        tracker.start(first, box, 0.0)
    start_ms = 1000 * (perf_counter() - began)
    deadline = perf_counter() + seconds
    times, answers = [], []
    for step, index in zip(range(1, WARM_UP_FRAMES + frames + 1), workload.order(), strict=False):
        began = perf_counter()
        frame = workload.frame(index, decoder)
        read = perf_counter()
        image = frame.pixels() if plain else frame
        convert_s = perf_counter() - read
        tracks = tracker.update(image, step / FPS, learn=False)
        answered = perf_counter()
        tracker.learn()
        times.append((answered - began - convert_s, convert_s, perf_counter() - answered))
        answers.append(tracks)
        if step > WARM_UP_FRAMES:
            on_frame()
        if answered > deadline and step > 1:
            break
    # A tracker that needs seconds for a frame may run out of time within the warm-up.
    latency_ms, convert_ms, learn_ms = 1000 * np.array(times[WARM_UP_FRAMES:] or times[1:]).T
    boxes = np.array([[track.box or (np.nan,) * 4 for track in tracks] for tracks in answers], float)
    tracking = np.mean([track.state == State.TRACKING for tracks in answers for track in tracks])
    return Timing(start_ms, latency_ms, convert_ms, learn_ms, boxes, float(tracking))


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
