"""Time every tracker in every way, write the results as they come, and print them as Markdown.

scripts/isolated .venv-ros/bin/python -m benchmarks.speed [--device cuda]
"""

from __future__ import annotations

import argparse
import gc
import json
import platform
import shlex
import sys
import tempfile
import time
import traceback
from functools import cached_property
from pathlib import Path
from typing import Any

import cv2
import onnxruntime
import torch

from benchmarks.speed.cases import BASE, CASES, PLAIN_IN_ROS, workload_of
from benchmarks.speed.on_file import time_help, time_track
from benchmarks.speed.tables import markdown
from tracker_ros import InputError, __version__
from tracker_ros.allocator import reuse_freed_memory
from tracker_ros.atomic import replacing
from tracker_ros.cli import build_parser
from tracker_ros.cli.bench import Contender
from tracker_ros.evaluation.timing import Workload, processor
from tracker_ros.runtime import Runtime
from tracker_ros.trackers import AUTO, TRACKERS
from tracker_ros.weights.files import save_weights

FORMAT = 1
WAYS = ("python", "track", "ros", "debug", "plain")  # the last two are in ROS: with a debug subscriber, the plain way
SLOWEST = ("cttrack-b", "swintrack-b", "cttrack-l", "sam2")  # these go last, in case time runs out
JUDGED = 11  # times as long for the figures that the targets are judged on: a p99 needs 300 frames


class Entrant:
    """One tracker, and the ways to time it. Python's comes first: the others take their pace from it."""

    def __init__(self, name: str, args: argparse.Namespace, folder: Path) -> None:
        self._name, self._args, self._weights = name, args, folder / "seeded.safetensors"
        self._load = {"tracker": name, "device": args.device, "threads": args.threads}
        self._bench = build_parser().parse_args(["bench", *_options(self._load)])

    @cached_property
    def _contender(self) -> Contender:
        contender = Contender(self._name, self._bench)
        gc.collect()
        gc.freeze()  # as the node does
        return contender

    @cached_property
    def _settings(self) -> dict[str, Any]:
        """What a node needs to load the same tracker."""
        if not self._contender.seeded:
            return self._load
        save_weights(self._contender.seeded, self._weights)
        return self._load | {"weights": str(self._weights), "motion": False}

    def time(self, way: str, workload: Workload, seconds: float, python: dict[str, Any]) -> dict[str, Any]:
        if way == "python":
            self._bench.seconds = seconds
            return self._contender.row(workload)
        if way == "track":
            return time_track(workload, self._contender.tracker, python["fps"], seconds)
        from benchmarks.speed.in_ros import time_node  # the other ways run without ROS

        fps = python["fps"] * (python["median_ms"] / python["plain_median_ms"] if way == "plain" else 1)
        return time_node(workload, self._settings, fps, seconds, way == "debug", way == "plain")


def _options(settings: dict[str, Any]) -> list[str]:
    return [f"--{name}={value}" for name, value in settings.items()]


def _ways(case: str, in_full: bool, args: argparse.Namespace) -> list[str]:
    suits = {"debug": in_full and case == BASE, "plain": in_full and case in PLAIN_IN_ROS}
    return [way for way in WAYS if way in ("python", *args.ways) and suits.get(way, True)]


def time_tracker(name: str, args: argparse.Namespace, results: dict[str, Any], deadline: float) -> None:
    """Add a tracker's rows to the results, and write them after each."""
    in_full = name == args.tracker[0]
    with tempfile.TemporaryDirectory() as folder:
        entrant = Entrant(name, args, Path(folder))
        for case in args.case if in_full else [BASE]:
            workload = workload_of(case)
            for way in _ways(case, in_full, args):
                done = {row["way"]: row for row in results["rows"] if (row["tracker"], row["case"]) == (name, case)}
                if way in done:
                    continue
                label, began = f"{name}, {case}, {way}", time.monotonic()
                if began > deadline or (way != "python" and "python" not in done):
                    results["missing"].append(f"{label} (not begun)")
                    continue
                seconds = args.seconds * (JUDGED if in_full and case == BASE and way != "plain" else 1)
                try:
                    figures = entrant.time(way, workload, seconds, done.get("python", {}))
                    results["rows"].append({"tracker": name, "case": case, "way": way, **figures})
                except Exception as error:
                    traceback.print_exc()
                    results["missing"].append(f"{label} ({type(error).__name__})")
                save(results, args.out)
                print(f"{label}: {time.monotonic() - began:.1f} s", file=sys.stderr)
    gc.unfreeze()


def save(results: dict[str, Any], path: Path) -> None:
    rounded = json.loads(json.dumps(results), parse_float=lambda text: round(float(text), 3))
    with replacing(path) as draft:
        draft.write_text(json.dumps(rounded, indent=1) + "\n")


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("--device", default="cpu")
    add("--threads", type=int, default=1, help="for the network; default: 1, which leaves a core for the camera")
    others = [name for name in TRACKERS if name not in (AUTO, *SLOWEST)]
    text = "the first gets every case, the others 1080p alone; default: all"
    add("--tracker", nargs="+", choices=TRACKERS, default=[AUTO, *others, *SLOWEST], metavar="NAME", help=text)
    add("--case", nargs="+", choices=CASES, default=list(CASES), metavar="CASE", help=f"of {list(CASES)}")
    add("--ways", nargs="+", choices=WAYS, default=WAYS, help="default: all; python and track need no ROS")
    add("--seconds", type=float, default=1.0, help="for each figure")
    add("--minutes", type=float, default=7.25, help="begin nothing after this long")
    add("--out", type=Path, help="default: benchmarks/results/speed-cpu.json, or -cuda")
    add("--resume", action="store_true", help="keep the rows that the file has, and add the missing ones")
    return parser.parse_args()


def main() -> bool:
    args = parse()
    deadline, device = time.monotonic() + 60 * args.minutes, Runtime(args.device).device
    args.out = args.out or Path(__file__).parents[1] / f"results/speed-{device.type}.json"
    args.out.parent.mkdir(exist_ok=True)
    reuse_freed_memory()
    options = _options({"device": args.device, "threads": args.threads, "seconds": args.seconds})
    versions = {"torch": torch, "ONNX Runtime": onnxruntime, "OpenCV": cv2}
    results = {
        "format": FORMAT,
        "version": __version__,
        "command": shlex.join(["python", "-m", "benchmarks.speed", *options]),
        "device": device.type,
        "hardware": processor() + (f", {torch.cuda.get_device_name(device)}" if device.type == "cuda" else ""),
        "software": ", ".join(
            [f"Python {platform.python_version()}", *(f"{name} {each.__version__}" for name, each in versions.items())]
        ),
        "help_s": time_help(),
        "rows": [],
        "missing": [],
    }
    if args.resume:
        earlier = json.loads(args.out.read_text())
        if differing := [key for key in ("format", "command", "hardware", "software") if earlier[key] != results[key]]:
            sys.exit(f"cannot resume {args.out}: it has another {' and '.join(differing)}")
        results["rows"] = earlier["rows"]
    try:
        for name in args.tracker:
            time_tracker(name, args, results, deadline)
    finally:
        save(results, args.out)
        print(markdown(results))
    return not results["missing"]


if __name__ == "__main__":
    try:
        sys.exit(not main())
    except InputError as error:
        sys.exit(str(error))
