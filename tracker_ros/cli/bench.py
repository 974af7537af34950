"""Measure the time from frame to box, and check the fast path against eager float32."""

from __future__ import annotations

import argparse
import json
import re
import sys
from collections.abc import Iterator
from itertools import product
from typing import TYPE_CHECKING, Any

from tracker_ros import __version__
from tracker_ros.allocator import reuse_freed_memory
from tracker_ros.cli import options
from tracker_ros.errors import InputError
from tracker_ros.evaluation import BASELINES, TIMED_ENCODINGS

if TYPE_CHECKING:
    from tracker_ros.evaluation.runner import Follower
    from tracker_ros.evaluation.timing import Workload
    from tracker_ros.weights.files import Weights

FORMAT = 1
EAGER_FRAMES = 60
LEAST_AGREEMENT = 0.8  # mean IoU between the fast path's boxes and the exact ones
RESOLUTIONS = {"480p": "640x480", "720p": "1280x720", "1080p": "1920x1080", "4k": "3840x2160"}
# A row's key, its heading, and its format.
COLUMNS = [
    ("tracker", "Tracker", ""),
    ("resolution", "image", ""),
    ("encoding", "encoding", ""),
    ("target_px", "size", "d"),
    ("targets", "targets", "d"),
    ("scene", "scene", ""),
    ("frames", "frames", "d"),
    ("mean_ms", "mean ms", ".2f"),
    ("median_ms", "median", ".2f"),
    ("p99_ms", "p99", ".2f"),
    ("max_ms", "max", ".2f"),
    ("fps", "fps", ".1f"),
    ("tracking", "tracking", ".0%"),
    ("eager_median_ms", "eager median", ".2f"),
    ("plain_median_ms", "plain way", ".2f"),
    ("eager_iou", "eager IoU", ".3f"),
]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--json", action="store_true", help="Print a list of objects in place of the table.")
    add("--frames", type=options.between(1, 1_000_000), default=300, metavar="N", help="To time. Default: 300.")
    text = "Stop a measurement early after this long. Default: 15."
    add("--seconds", type=options.between(0, 86_400, float), default=15.0, metavar="S", help=text)
    add("--no-eager", action="store_true", help="Leave out the eager float32 run, and so the check against it.")
    add = parser.add_argument_group(
        "workload", "Each takes several values, and every combination is timed."
    ).add_argument
    many: dict[str, Any] = {"nargs": "+", "action": "extend"}
    text = f"WIDTHxHEIGHT, or {', '.join(RESOLUTIONS)}. Default: 720p."
    add("--resolution", type=_resolution, metavar="WxH", help=text, **many)
    text = f"Of {', '.join(TIMED_ENCODINGS)}. Default: bgr8."
    add("--encoding", choices=TIMED_ENCODINGS, metavar="NAME", help=text, **many)
    text = "A target's length in pixels. Default: an eighth of the image's shorter side."
    add("--target-size", type=options.between(8, 4096), metavar="PX", help=text, **many)
    add("--targets", type=options.between(1, 256), metavar="N", help="How many at once. Default: 1.", **many)
    text = "tracking (the default), or searching: the targets are gone after the first frame."
    add("--scene", choices=("tracking", "searching"), metavar="NAME", help=text, **many)
    options.add_tracker_options(parser, several=True)


def _resolution(text: str) -> tuple[int, int]:
    found = re.fullmatch(r"(\d+)x(\d+)", RESOLUTIONS.get(text.lower(), text.lower()))
    if not found or not all(64 <= int(side) <= 8192 and int(side) % 2 == 0 for side in found.groups()):
        raise argparse.ArgumentTypeError(f"{text!r} is not like 1280x720, with even sides of 64 to 8192")
    return int(found[1]), int(found[2])


def run(args: argparse.Namespace) -> None:
    names = options.tracker_names(args)
    if max(args.targets or [1]) > args.max_targets:
        raise InputError(f"--targets {max(args.targets)} needs --max-targets raised from {args.max_targets}")
    reuse_freed_memory()  # as the node does
    # OpenCV's come first, so that their missing files are refused before the long part.
    baselines = {name: Contender(name, args) for name in names if name in BASELINES}
    rows: list[dict[str, Any]] = []
    try:
        for name in names:
            rows.extend(map((baselines.get(name) or Contender(name, args)).row, _workloads(args)))
    finally:  # after Ctrl-C or a later tracker's failure too
        if rows:
            print(json.dumps(rows, indent=1) if args.json else _table(rows))
    for row in rows:
        if row["eager_iou"] is not None and row["eager_iou"] < LEAST_AGREEMENT:
            raise InputError(
                f"{row['description']} disagrees with eager float32: their boxes have a mean IoU of "
                f"{row['eager_iou']:.2f}, under {LEAST_AGREEMENT}. Try --precision float"
            )


def _workloads(args: argparse.Namespace) -> Iterator[Workload]:
    from tracker_ros.evaluation.timing import Workload

    axes = args.resolution or [(1280, 720)], args.encoding or ["bgr8"], args.target_size or [0], args.targets or [1]
    for (width, height), encoding, target_px, targets, scene in product(*axes, args.scene or ["tracking"]):
        yield Workload(width, height, encoding, target_px or min(width, height) // 8, targets, scene == "searching")


class Contender:
    """A tracker that is loaded as the options say, and its eager twin if that is wanted."""

    def __init__(self, name: str, args: argparse.Namespace) -> None:
        self.name, self._args = name, args
        self.seeded = None if name in BASELINES or args.weights else _seeded_if_missing(name)
        self.tracker: Follower
        self._eager: Follower | None = None
        if name in BASELINES:
            self.tracker = options.load_baseline(name, args)
            return
        # With motion on, seeded weights would lose their target at once, and we would time the search.
        changes = {"weights": self.seeded, "motion": False} if self.seeded else {}
        self.tracker = options.load_tracker(name, args, **changes)
        if not args.no_eager:
            eager = changes | {"precision": "exact", "provider": "auto"}
            self._eager = self.tracker if args.precision == "exact" else options.load_tracker(name, args, **eager)

    def row(self, workload: Workload) -> dict[str, Any]:
        """Time a workload, and return its object of the JSON output."""
        import numpy as np
        from tqdm import tqdm

        from tracker_ros.evaluation.timing import measure, processor

        args, eager = self._args, self._eager
        eager_frames = min(args.frames, EAGER_FRAMES) if eager else 0
        with tqdm(desc=self.name, total=args.frames + eager_frames, unit="frame", leave=False, disable=None) as bar:
            fast = measure(self.tracker, workload, args.frames, args.seconds, bar.update)
            exact = measure(eager, workload, eager_frames, args.seconds, bar.update, plain=True) if eager else None
        # Seeded weights, or a scene with no target, make all candidates much alike, so rounding can change the choice.
        comparable = not (self.seeded or workload.searching)
        return {
            "format": FORMAT,
            "version": __version__,
            "tracker": self.name,
            "description": str(self.tracker),
            "processor": processor(),
            "threads": args.threads or None,
            "motion": args.motion and self.name not in BASELINES and not self.seeded,
            "seeded_weights": bool(self.seeded),
            "resolution": f"{workload.width}x{workload.height}",
            "encoding": workload.encoding,
            "target_px": workload.target_px,
            "targets": workload.targets,
            "scene": "searching" if workload.searching else "tracking",
            **fast.figures(),
            "eager_median_ms": exact.figures()["median_ms"] if exact else None,
            "plain_median_ms": float(np.median(exact.latency_ms + exact.convert_ms)) if exact else None,
            "eager_iou": fast.agreement(exact) if exact and comparable else None,
        }


def _seeded_if_missing(name: str) -> Weights | None:
    from tracker_ros.weights.catalogue import catalogue

    entry = catalogue()[name]
    if entry.file or entry.path.exists():
        return None
    from tracker_ros.trackers.seeded import seeded_weights

    print(f"{name} has no weights on this machine, so it is timed on seeded ones, motion off.", file=sys.stderr)
    return seeded_weights(name)


def _table(rows: list[dict[str, Any]]) -> str:
    from tracker_ros.evaluation.report import table

    cells = [["-" if row[key] is None else format(row[key], spec) for key, _, spec in COLUMNS] for row in rows]
    notes = dict.fromkeys(
        row["description"]
        + (", motion on" if row["motion"] else "")
        + (", seeded weights" if row["seeded_weights"] else "")
        for row in rows
    )
    return "\n".join([table([[heading for _, heading, _ in COLUMNS], *cells]), "", *notes, rows[0]["processor"]])
