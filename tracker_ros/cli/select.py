"""Choose the clips worth labelling from folders of videos or bags."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tracker_ros.cli import options, outputs
from tracker_ros.errors import InputError
from tracker_ros.settings import LoadSettings
from tracker_ros.training.selection import FeatureSettings, SelectSettings

if TYPE_CHECKING:
    from tracker_ros.training.selection.features import Described


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("footage", nargs="+", type=Path, metavar="FOOTAGE", help="Folders of videos or ROS 2 bags, or single ones.")
    add("--budget", type=options.between(1, 100_000), required=True, metavar="N", help="How many clips to choose.")
    add("--out", type=Path, required=True, metavar="FOLDER", help="A new folder for the list and the contact sheet.")
    text = "An earlier list: choose further clips, unlike those in it. Can be repeated."
    add("--after", type=Path, action="append", default=[], metavar="CSV", help=text)
    add("--topic", help="The image topic to read, in bags that have several.")
    options.add_settings(parser.add_argument_group("choosing"), SelectSettings)
    group = parser.add_argument_group("describing")
    options.add_settings(group, FeatureSettings)
    options.add_settings(group, LoadSettings, only=("device", "threads"))


def run(args: argparse.Namespace) -> None:
    from tqdm import tqdm

    from tracker_ros.data.clip_list import LIST, read_list
    from tracker_ros.data.footage import find_footage
    from tracker_ros.training.selection.pool import choose_clips
    from tracker_ros.training.selection.sheet import write_selection

    def warn(text: str) -> None:
        faults.append(text)
        tqdm.write(f"Left out: {text}", sys.stderr)

    settings, faults = options.settings_from(args, SelectSettings), list[str]()
    outputs.check_folder(args.out)
    if args.out.exists() and any(args.out.iterdir()):
        raise InputError(f"{args.out} is not empty, and a list may hold boxes that you typed: choose a new --out")
    earlier = [clip for path in args.after for clip in read_list(path)]
    pool = _describe(find_footage(args.footage, warn), args, warn)
    if not pool:
        raise InputError("none of the footage could be read")
    chosen = choose_clips(pool, args.budget, settings, earlier)
    if not chosen:
        raise InputError("the earlier lists hold every clip already")
    args.out.mkdir(parents=True, exist_ok=True)
    count = write_selection(args.out, chosen, warn)
    print(
        f"Chose {count} of {sum(len(each.spans) for each in pool)} clips in {len(pool)} recordings"
        + (f"; {len(faults)} could not be read, wholly or in part, and are named above." if faults else ".")
    )
    print(f"Look at {args.out / 'sheet-1.jpg'}, and type each target's box into {args.out / LIST}.")


def _describe(sources: Sequence[Path], args: argparse.Namespace, warn: Callable[[str], None]) -> list[Described]:
    from tqdm import tqdm

    from tracker_ros.training.selection.features import describe

    settings, load = options.settings_from(args, FeatureSettings), LoadSettings(args.device, threads=args.threads)
    options.limit_threads(load.threads)

    @cache
    def embedder() -> Any:  # loaded only for footage that is not in the cache
        from tracker_ros.training.selection.network import Embedder

        return Embedder(settings.network, load.device, load.threads).embed

    pool = []
    with tqdm(sources, desc="describing", unit="recording", disable=None) as bar:
        for source in bar:
            described = describe(source, args.topic, settings, embedder, bar.set_postfix_str)
            if described.fault:
                warn(described.fault if str(source) in described.fault else f"{source}: {described.fault}")
            if len(described.spans):
                pool.append(described)
    return pool
