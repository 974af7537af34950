"""Write a tracker as ONNX files of fixed shapes, and check those files against PyTorch."""

from __future__ import annotations

import argparse
import json
import sys
import tempfile
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tracker_ros import __version__, trackers
from tracker_ros.cli import outputs
from tracker_ros.errors import InputError

if TYPE_CHECKING:
    from tracker_ros.trackers.contract import Model

FORMAT = 1
CHECKED_FRAMES = 10
LARGEST_ERROR_PX, LARGEST_SCORE_ERROR = 1.0, 0.02


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--tracker", default="auto", metavar="NAME", help="One that does not learn online. Default: auto.")
    add("--weights", default="", metavar="FILE", help="A weight file to use in place of the tracker's own.")
    text = "Where the files go, which are named after the tracker. Default: the current folder."
    add("--out", type=Path, default=Path(), metavar="FOLDER", help=text)
    add("--float16", action="store_true", help="Compute in float16, for a GPU. Inputs and outputs stay as they are.")


def run(args: argparse.Namespace) -> None:
    trackers.require_onnx(trackers.resolve(args.tracker))
    outputs.check_folder(args.out)

    from tracker_ros.data.video import utf8_path

    utf8_path(args.out.absolute())  # the exporter takes no other

    from tracker_ros.runtime.exporter import Exporter
    from tracker_ros.tracker import Tracker
    from tracker_ros.weights.files import load_weights

    trackers.require_onnx(name := trackers.resolve(args.tracker, args.weights))
    weights = load_weights(name, args.weights)
    reference = Tracker(name, weights=weights, device="cpu", precision="exact")
    args.out.mkdir(parents=True, exist_ok=True)
    # An earlier export is replaced only by one that has passed.
    with tempfile.TemporaryDirectory(dir=args.out, prefix=".") as folder:
        exporter = Exporter(Path(folder), name, args.float16)
        error_px, score_error = _disagreement(trackers.model_class(name)(weights, exporter), reference.model)
        figures = f"{error_px:.3f} px and {score_error:.4f} in score over {CHECKED_FRAMES} frames"
        if not (error_px <= LARGEST_ERROR_PX and score_error <= LARGEST_SCORE_ERROR):  # so NaN fails
            remedy = "; try without --float16" if args.float16 else ""
            raise InputError(f"nothing was written, as the files differ from PyTorch by up to {figures}{remedy}")
        record = {
            "format": FORMAT,
            "version": __version__,
            "tracker": name,
            "weights_sha256": weights.sha256,
            "seen_score": reference.model.seen_score,
            "calibration": reference.calibration and asdict(reference.calibration),
            "error_px": error_px,
            "steps": exporter.steps,
        }
        Path(folder, f"{name}.onnx.json").write_text(json.dumps(record, indent=2) + "\n")
        drafts = sorted(Path(folder).iterdir())
        for draft in drafts:
            outputs.check_file(args.out / draft.name, [weights.path])
        with outputs.uninterrupted():
            written = [draft.replace(args.out / draft.name) for draft in drafts]
    print(*written, sep="\n")
    print(f"They agree with PyTorch within {figures}. The terms of {weights.path.name} apply to them.", file=sys.stderr)


def _disagreement(exported: Model[Any], reference: Model[Any]) -> tuple[float, float]:
    """Return the largest differences in the best box's edges and score, when both look at the same places of a clip."""
    import numpy as np

    from tracker_ros.data.rendered import Scene
    from tracker_ros.frame import Frame
    from tracker_ros.trackers.contract import Query
    from tracker_ros.trajectory import Trajectory, Waypoint

    scene, models, past, errors = Scene(frames=1 + CHECKED_FRAMES, fps=10), (exported, reference), Trajectory(), []
    (start, first), *frames = ((time, Frame.from_array(image)) for time, image in scene)
    boxes = [box for index in range(len(scene)) if (box := scene.box(index))]
    memories = [model.remember(first, boxes[0]) for model in models]
    for (time, frame), last in zip(frames, boxes, strict=False):
        past.append(Waypoint(start, last, 1.0, True))
        ours, theirs = (
            model.look(frame, [Query(memory, last, time, past)])[0]
            for model, memory in zip(models, memories, strict=True)
        )
        best, start = int(theirs.scores.argmax()), time
        edges = np.subtract(ours.box(best).corners, theirs.box(best).corners)
        errors.append((np.abs(edges).max(), abs(ours.scores[best] - theirs.scores[best])))
    error_px, score_error = np.max(errors, 0).tolist()
    return error_px, score_error
