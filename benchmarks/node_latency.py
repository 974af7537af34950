"""What tracker_node adds to its tracker's time, between real processes.

scripts/isolated .venv-ros/bin/python -m benchmarks.node_latency [CASE...] [--device cuda]
"""

from __future__ import annotations

import argparse
import os
import signal
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
from sensor_msgs.msg import Image
from std_msgs.msg import Header
from vision_msgs.msg import Detection2D

from test.ros.harness import ROOT
from test.ros.rig import Rig
from tracker_ros.data.rendered import Scene
from tracker_ros.ros.environment import large_image_environment
from tracker_ros.ros.live.settings import NodeSettings
from tracker_ros.ros.messages import image_of, stamp_ns

SIZES = {"360p": (640, 360), "720p": (1280, 720), "1080p": (1920, 1080), "4k": (3840, 2160)}
ENVIRONMENT = large_image_environment(ROOT / "config/fastdds.xml")
USUAL_SCHEDULING = ["chrt", "--other", "0"]
PICTURES = 20  # played forwards and backwards
FRAMES = 330  # the diagnostics cover the last 300


class Stream:
    """A node with a target, and a camera that stamps its frames with the present."""

    def __init__(self, rig: Rig, size: tuple[int, int]) -> None:
        scene, self.rig = Scene(*size), rig.connect()
        there = [image_of(scene.image(index), Header()) for index in range(PICTURES)]
        self.messages, self.sent = there + there[-2:0:-1], 0
        self.received: list[tuple[float, float]] = []  # when, and how old, in ms
        rig.probe.node.create_subscription(Detection2D, "detection", self._on_detection, 100)
        rig.send(self.messages[0], time.time_ns())
        rig.select(scene.box(0))

    def _on_detection(self, detection: Detection2D) -> None:
        now = time.time_ns()
        self.received.append((now / 1e6, (now - stamp_ns(detection.header.stamp)) / 1e6))

    def publish(self) -> None:
        self.sent += 1
        self.rig.publish(self.messages[self.sent % len(self.messages)], time.time_ns())


def play(streams: Sequence[Stream], hz: float, frames: int, until: Callable[[], bool] = lambda: False) -> None:
    began = time.monotonic()
    for index in range(1, frames + 1):
        for stream in streams:
            stream.publish()
        for turn, stream in enumerate(streams, 1):
            stream.rig.probe.spin(max(began + (index - 1 + turn / len(streams)) / hz - time.monotonic(), 1e-3))
        if until():
            return


def make_rig(args: argparse.Namespace, namespace: str = "bench", env: Any = None, **more: Any) -> Rig:
    """Start a node as the launch file does, with default settings."""
    parameters = {"tracker": args.tracker, "device": args.device, "threads": args.threads}
    env = {**ENVIRONMENT, **(env or {})}
    return Rig(namespace, {**parameters, "max_age_s": NodeSettings.max_age_s}, env=env, prefix=USUAL_SCHEDULING, **more)


def overhead(args: argparse.Namespace) -> None:
    """From the image callback to the published detections: all of it, and the part outside Tracker.update."""
    with make_rig(args) as rig:
        stream = Stream(rig, SIZES[args.resolution])
        for watched in (False, True):
            pictures = rig.listen(Image, "debug_image", 1) if watched else []
            stream.received.clear()
            play([stream], args.hz, FRAMES, until=pictures.clear)
            found = rig.diagnostics()["tracker"]
            print(
                f"{args.resolution}, {'one' if watched else 'no'} debug subscriber, {found['device']}:"
                f" the node adds {found['overhead_median_ms']} ms; callback to publishing {found['latency_median_ms']}"
                f" (p99 {found['latency_p99_ms']}); camera to subscriber {np.median(stream.received, 0)[1]:.1f};"
                f" {len(stream.received)} of {FRAMES} frames answered"
            )


def overload(args: argparse.Namespace) -> None:
    """60 Hz into a tracker that needs 100 ms."""
    with tempfile.TemporaryDirectory() as folder:
        (fault := Path(folder, "fault")).write_text("slow")
        with make_rig(args, module="test.ros.faulty_node", env={"FAULT": str(fault)}) as rig:
            stream = Stream(rig, SIZES["360p"])
            play([stream], 60, 600)
            found, ages = rig.diagnostics()["tracker"], np.array(stream.received)[:, 1]
    print(
        f"60 Hz into 100 ms: {len(ages)} results, median age {np.median(ages):.0f} ms, oldest {ages.max():.0f} ms;"
        f" {found['dropped']} frames dropped, {found['late']} results withheld"
    )


def handover(args: argparse.Namespace) -> None:
    """The longest time without a detection while another tracker loads and takes over."""
    with make_rig(args) as rig:
        stream = Stream(rig, SIZES["360p"])
        play([stream], args.hz, 30)
        rig.probe.set_parameters("tracker_node", tracker=args.successor)
        began, stream.received = time.monotonic(), []
        play([stream], args.hz, 100_000, lambda: rig.status["tracker"] == args.successor or bool(rig.status["error"]))
        seconds = time.monotonic() - began
        play([stream], args.hz, 10)
        gap = np.diff(np.array(stream.received)[:, 0]).max()
        print(f"change to {rig.status['tracker']}: took {seconds:.1f} s; longest time between detections {gap:.0f} ms")


def pair(args: argparse.Namespace) -> None:
    """Two nodes, each offered more frames than a camera gives."""
    with ExitStack() as stack:
        streams = [Stream(stack.enter_context(make_rig(args, name)), SIZES["360p"]) for name in ("left", "right")]
        began = time.monotonic()
        play(streams, 60, 600)
        rate = sum(len(stream.received) for stream in streams) / (time.monotonic() - began)
    print(f"two nodes at 60 Hz each: {rate:.0f} detections a second together")


def ending(args: argparse.Namespace) -> None:
    """From a signal to the end of a node that is tracking."""
    for how in (signal.SIGINT, signal.SIGTERM):
        with make_rig(args) as rig:
            play([Stream(rig, SIZES["360p"])], args.hz, 30)
            began = time.monotonic()
            status = rig.process.stop(how)
            print(f"{how.name}: exit status {status} after {time.monotonic() - began:.2f} s")


CASES = {case.__name__: case for case in (overhead, overload, handover, pair, ending)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"{', '.join(CASES)}; all by default")
    parser.add_argument("--tracker", default="kestrel-tiny")
    parser.add_argument("--successor", default="kestrel")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--resolution", choices=SIZES, default="1080p")
    parser.add_argument("--hz", type=float, default=30)
    parser.add_argument("--plain-camera", action="store_true", help="publish through default Fast DDS")
    arguments = parser.parse_args()
    # Or, with no core free, this subscriber would run in the middle of the node's `publish` and count as its time.
    os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
    os.environ.update({} if arguments.plain_camera else ENVIRONMENT)
    for name in arguments.cases or CASES:
        CASES[name](arguments)
