"""How tracker_node answers under stress, between real processes. benchmarks.speed times its usual work.

scripts/isolated .venv-ros/bin/python -m benchmarks.node_latency [CASE...] [--device cuda]
"""

from __future__ import annotations

import argparse
import signal
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.stream import play, stream
from tracker_ros.evaluation.timing import Workload
from tracker_ros.ros.live.settings import NodeSettings

WORKLOAD = Workload(640, 360, "bgr8", 44, 1)


def started(args: argparse.Namespace, namespace: str = "bench", **more: Any) -> Any:
    parameters = {"tracker": args.tracker, "device": args.device, "threads": args.threads}
    return stream(WORKLOAD, parameters | {"max_age_s": NodeSettings.max_age_s}, namespace, **more)


def overload(args: argparse.Namespace) -> None:
    """60 Hz into a tracker that needs 100 ms."""
    with tempfile.TemporaryDirectory() as folder:
        (fault := Path(folder, "fault")).write_text("slow")
        with started(args, module="test.ros.faulty_node", env={"FAULT": str(fault)}) as camera:
            play([camera], 60, 600)
            found, ages = camera.rig.diagnostics()["tracker"], [each.age_ms for each in camera.answers if each.seen]
    print(
        f"60 Hz into 100 ms: {len(ages)} results, median age {np.median(ages):.0f} ms, oldest {max(ages):.0f} ms;"
        f" {found['dropped']} frames dropped, {found['late']} results withheld"
    )


def handover(args: argparse.Namespace) -> None:
    """The longest time without a detection while another tracker loads and takes over."""
    with started(args) as camera:
        rig = camera.rig
        play([camera], args.hz, 30)
        rig.probe.set_parameters("tracker_node", tracker=args.successor)
        began, camera.answers = time.monotonic(), []
        play([camera], args.hz, 100_000, lambda: rig.status["tracker"] == args.successor or rig.status["error"])
        seconds = time.monotonic() - began
        play([camera], args.hz, 10)
        gap = np.diff([each.at_ms for each in camera.answers if each.seen]).max()
        print(f"change to {rig.status['tracker']}: took {seconds:.1f} s; longest time between detections {gap:.0f} ms")


def pair(args: argparse.Namespace) -> None:
    """Two nodes, each offered more frames than a camera gives."""
    with started(args, "left") as left, started(args, "right") as right:
        began = time.monotonic()
        play([left, right], 60, 600)
        rate = sum(each.seen for each in left.answers + right.answers) / (time.monotonic() - began)
    print(f"two nodes at 60 Hz each: {rate:.0f} detections a second together")


def ending(args: argparse.Namespace) -> None:
    """From a signal to the end of a node that is tracking."""
    for how in (signal.SIGINT, signal.SIGTERM):
        with started(args) as camera:
            play([camera], args.hz, 30)
            began = time.monotonic()
            status = camera.rig.process.stop(how)
            print(f"{how.name}: exit status {status} after {time.monotonic() - began:.2f} s")


CASES = {case.__name__: case for case in (overload, handover, pair, ending)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"{', '.join(CASES)}; all by default")
    parser.add_argument("--tracker", default="kestrel-tiny")
    parser.add_argument("--successor", default="kestrel")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--hz", type=float, default=30)
    arguments = parser.parse_args()
    for name in arguments.cases or CASES:
        CASES[name](arguments)
