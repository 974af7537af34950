"""Label clips from one box each, with SAM 2.1, for `train` and `eval`."""

from __future__ import annotations

import argparse
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING

from tracker_ros.cli import options, outputs
from tracker_ros.errors import InputError
from tracker_ros.settings import LoadSettings
from tracker_ros.training.labelling import LabelSettings

if TYPE_CHECKING:
    from tracker_ros.data.clip_list import Excerpt
    from tracker_ros.training.labelling.labeller import Labeller

_FOR_ONE = ("start", "frames", "name", "topic")
_LOAD = ("device", "weights", "precision", "threads")
STRETCHES_NAMED = 6


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    text = "The list that `select` wrote, with your boxes in it; or, with --box, a video, bag or folder of images."
    add("source", type=Path, metavar="SOURCE", help=text)
    add("--out", type=Path, required=True, metavar="FOLDER", help="Each clip gets a folder in this one.")
    text = "Replace clips whose box or options have changed, unless you have edited their labels."
    add("--redo", action="store_true", help=text)
    add = parser.add_argument_group("one clip, without a list").add_argument
    add("--box", metavar="X,Y,W,H", help="The target in the first frame: top left corner and size, in pixels.")
    add("--start", type=options.between(0, 10**9), metavar="N", help="The first frame. Default: 0.")
    add("--frames", type=options.between(2, 10**9), metavar="N", help="How many. Default: all to the end.")
    add("--name", help="The name of the clip's folder. Default: the source's, and the first frame.")
    add("--topic", help="The image topic to read, if the bag has several.")
    group = parser.add_argument_group("model")
    options.add_settings(group, LabelSettings)
    options.add_settings(group, LoadSettings, only=_LOAD)


def run(args: argparse.Namespace) -> None:
    from tracker_ros.data.footage import Opener
    from tracker_ros.data.video import utf8_path
    from tracker_ros.training.labelling.folders import is_due, request_for

    settings = options.settings_from(args, LabelSettings)
    load = LoadSettings(**{name: getattr(args, name) for name in _LOAD})
    options.limit_threads(load.threads)
    outputs.check_folder(args.out)
    utf8_path(args.out.absolute())
    # In the order of the footage, so that a bag is not read anew for each of its clips.
    clips, due, failed = sorted(_clips(args), key=lambda clip: (clip.source, clip.start)), [], []

    @contextmanager
    def alone(clip: Excerpt) -> Iterator[None]:
        """One clip's failure costs no other."""
        try:
            yield
        except InputError as error:
            if len(clips) == 1:
                raise InputError(f"{clip.name}: {error}") from None
            failed.append(clip.name)
            print(f"{clip.name}: not labelled: {error}", file=sys.stderr)

    with closing(Opener()) as opener:
        for clip in clips:  # every slip in the list is named now, not hours into the work
            with alone(clip):
                if not is_due(args.out / clip.name, request_for(clip, settings), args.redo):
                    _report(args.out / clip.name, "kept")
                elif clip.box:
                    if len(opener.open(clip)[1][:: settings.every]) < 2:
                        raise InputError("it has only 1 frame to label, and a clip needs 2: see --start and --every")
                    first = opener.first(clip)
                    clip.box.selection(first.width, first.height)
                    due.append(clip)
        if due:
            labeller = _load(load, settings)
        for clip in due:
            with alone(clip):
                labeller.label(clip, opener, args.out / clip.name, args.redo)
                _report(args.out / clip.name, "labelled")
    if failed:
        raise InputError(f"{len(failed)} of {len(clips)} clips failed, as named above; the others are in {args.out}")


def _clips(args: argparse.Namespace) -> list[Excerpt]:
    """Return the clips that have a box."""
    from tracker_ros.box import Box
    from tracker_ros.data.clip_list import Excerpt, default_name, read_list

    if not args.source.exists():
        raise InputError(f"{args.source} does not exist")
    if args.box is not None:
        start = args.start or 0
        name = default_name(args.source, start) if args.name is None else args.name
        return [Excerpt(name, args.source.resolve(), start, args.frames, args.topic, Box.parse(args.box))]
    if args.source.suffix.lower() not in (".csv", ".tsv", ".txt"):
        raise InputError(f"give a list (clips.csv, saved as CSV), or else --box for the target in {args.source}")
    if given := [name for name in _FOR_ONE if getattr(args, name) is not None]:
        raise InputError(f"--{given[0]} goes with --box: a list has a column for it")
    listed = read_list(args.source)
    clips = [clip for clip in listed if clip.box]
    if not clips:
        raise InputError(f"no clip in {args.source} has a box yet: fill in x, y, w and h")
    if len(clips) < len(listed):
        print(f"Passing over {len(listed) - len(clips)} of {len(listed)} clips, which have no box.", file=sys.stderr)
    return clips


def _load(load: LoadSettings, settings: LabelSettings) -> Labeller:
    from tracker_ros.runtime import Runtime
    from tracker_ros.training.labelling.labeller import Labeller
    from tracker_ros.weights.files import load_weights

    weights, runtime = load_weights("sam2", load.weights), Runtime(load.device, load.precision, load.threads)
    print(f"Labelling with SAM 2.1 on {runtime}", file=sys.stderr)
    return Labeller(weights, runtime, settings)


def _report(folder: Path, verb: str) -> None:
    """Sum up a finished clip, and bring its preview up to date with a person's edits."""
    from tracker_ros.data.labelled import DOUBTFUL, read_labels, read_record
    from tracker_ros.training.labelling.preview import is_stale, write_preview

    record = read_record(folder)
    labels = read_labels(folder, record["frames"])
    if is_stale(folder):
        write_preview(folder, labels, record["fps"])
    counts = ", ".join(f"{count} {state}" for state, count in Counter(label.state for label in labels).most_common())
    runs = groupby(range(len(labels)), lambda index: labels[index].state == DOUBTFUL)
    stretches = [list(indices) for doubtful, indices in runs if doubtful]
    named = [f"{each[0]}-{each[-1]}" if len(each) > 1 else str(each[0]) for each in stretches[:STRETCHES_NAMED]]
    where = f"; look at {', '.join(named)}{', ...' * (len(stretches) > len(named))}" if named else ""
    print(f"{folder.name}: {verb}, {len(labels)} frames: {counts}{where}", flush=True)
