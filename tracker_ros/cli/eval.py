"""Measure accuracy on a folder of clips with known boxes."""

from __future__ import annotations

import argparse
import glob
import json
import sys
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from tracker_ros.cli import options, outputs
from tracker_ros.errors import InputError
from tracker_ros.evaluation import BASELINES, COMPOSITES
from tracker_ros.settings import LoadSettings, MotionSettings

if TYPE_CHECKING:
    from tracker_ros.data.clip import Clip
    from tracker_ros.evaluation.runner import Follower, Run
    from tracker_ros.tracker import Tracker

    Plan = list[tuple[str, Clip, Clip | None]]  # the kind of case, what to play, and the clip to write results for


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "folder", type=Path, metavar="FOLDER", help="NAME.mp4 beside NAME.txt; or OTB, UAV123, DTB70, GOT-10k or LaSOT."
    )
    add("--clip", action="append", default=[], metavar="PATTERN", help="Only clips named like 'car*'. Can be repeated.")
    add("--clip-list", type=Path, metavar="FILE", help="Only the clips that it names, one a line.")
    add("--out", type=Path, metavar="FOLDER", help="Write report.json, the plots and the toolkits' result files here.")
    add("--json", action="store_true", help="Print the report as JSON in place of the tables.")
    add = parser.add_argument_group("how the clips are played").add_argument
    add("--starts", type=options.between(1, 100), default=1, metavar="N", help="From N evenly spaced frames each.")
    add("--reverse", action="store_true", help="Backwards too.")
    add("--every", type=options.between(1, 1000), default=1, metavar="N", help="Only every Nth frame.")
    add("--real-time", action="store_true", help="At the camera's rate: frames are lost while the tracker is busy.")
    text = "In real time, as on a computer that needs this long for a frame."
    add("--latency-ms", type=options.between(0, 60_000, float), metavar="MS", help=text)
    text = f"Also edit each clip into hard cases: {', '.join(COMPOSITES)}. All of them, if none is named."
    add("--composites", nargs="*", choices=COMPOSITES, metavar="KIND", help=text)
    add("--seed", type=options.between(0, 2**32), default=0, metavar="N", help="For the composites and the intervals.")
    text = "First fit each tracker's scores to the chance that its box is right, and store that beside its weights."
    parser.add_argument("--calibrate", action="store_true", help=text)
    options.add_tracker_options(parser, several=True)


def run(args: argparse.Namespace) -> None:
    from tracker_ros.data.benchmarks import find_clips

    names = options.tracker_names(args)
    if args.calibrate and set(names) <= set(BASELINES):
        raise InputError("--calibrate is for our own trackers, not OpenCV's")
    if args.out:
        outputs.check_folder(args.out)
    clips = find_clips(args.folder, [*args.clip, *_listed(args.clip_list)])
    plan = _plan(clips, args)
    baselines = {name: options.load_baseline(name, args) for name in names if name in BASELINES}
    ours = {name: options.load_tracker(name, args) for name in names if name not in BASELINES}
    if args.calibrate:
        for tracker in ours.values():
            outputs.check_folder(tracker.weights_path.parent)
        for name, tracker in ours.items():
            _calibrate(tracker, clips, args.seed)
            ours[name] = options.load_tracker(name, args)
    followers: dict[str, Follower] = {name: ours[name] if name in ours else baselines[name] for name in names}
    runs: dict[str, dict[str, list[Run]]] = {name: {} for name in names}
    try:
        for name, follower in followers.items():
            _play(name, follower, plan, runs[name], args)
    finally:  # after Ctrl-C or an unreadable frame too
        _report(runs, followers, plan, args)


def _listed(path: Path | None) -> list[str]:
    from tracker_ros.data.box_files import read_text

    names = [line.strip() for line in read_text(path).splitlines() if line.strip()] if path else []
    if path and not names:
        raise InputError(f"{path} names no clips")
    return [glob.escape(name) for name in names]


def _real_time(args: argparse.Namespace) -> bool:
    return args.real_time or args.latency_ms is not None


def _plan(clips: list[Clip], args: argparse.Namespace) -> Plan:
    from tracker_ros.evaluation.composites import composites
    from tracker_ros.evaluation.runner import passes

    plan: Plan = []
    for clip in clips:
        if clip.withheld and not (args.out and args.every == 1):
            raise InputError(f"{clip.name} has only its first box, so it can only give result files: use --out alone")
        played = [clip] if clip.withheld else passes(clip, args.starts, args.reverse, args.every)
        plan += [("clips", each, clip if each is played[0] and args.every == 1 else None) for each in played]
    for kind in dict.fromkeys(COMPOSITES if args.composites == [] else args.composites or ()):
        made = composites([clip for clip in clips if not clip.withheld], kind, args.seed)
        plan += [(kind, each[:: args.every], None) for each in made]
    return plan


def _play(name: str, follower: Follower, plan: Plan, runs: dict[str, list[Run]], args: argparse.Namespace) -> None:
    from tqdm import tqdm

    from tracker_ros.evaluation import runner, toolkits

    latency_s = None if args.latency_ms is None else args.latency_ms / 1000
    with tqdm(desc=name, total=sum(len(clip) for _, clip, _ in plan), unit="frame", disable=None) as bar:
        for kind, clip, whole in plan:
            bar.set_postfix_str(clip.name if kind == "clips" else f"{clip.name}, {kind}", refresh=False)
            result = runner.run(follower, clip, _real_time(args), latency_s, bar.update)
            with outputs.uninterrupted():
                if not clip.withheld:
                    runs.setdefault(kind, []).append(result)
                if args.out and whole:
                    toolkits.write_results(args.out, name, result, len(whole))


def _report(
    runs: dict[str, dict[str, list[Run]]], followers: dict[str, Follower], plan: Plan, args: argparse.Namespace
) -> None:
    from tracker_ros.evaluation import report

    played = ("starts", "reverse", "every", "latency_ms", "seed")
    method = {
        "folder": str(args.folder),
        **{option: getattr(args, option) for option in played},
        "real_time": _real_time(args),
        **asdict(options.settings_from(args, LoadSettings)),
        **asdict(options.settings_from(args, MotionSettings)),
    }
    entries = [report.entry(name, str(followers[name]), kinds, args.seed) for name, kinds in runs.items() if kinds]
    done = sum(len(each) for kinds in runs.values() for each in kinds.values())
    planned = len(runs) * sum(not clip.withheld for _, clip, _ in plan)
    if not planned:
        print(f"The true boxes are withheld, so there are only result files, in {args.out}.", file=sys.stderr)
    if not entries:
        return
    if done < planned:
        print(f"This report is incomplete: it covers {done} of {planned} runs.", file=sys.stderr)
    text = json.dumps(report.document(method, entries, complete=done == planned), indent=1, allow_nan=False)
    try:
        if args.out:
            from tracker_ros.evaluation.plots import write_plots

            args.out.mkdir(parents=True, exist_ok=True)
            (args.out / "report.json").write_text(text + "\n")
            write_plots(args.out, entries)
    finally:  # a full disk must not cost the figures
        print(text if args.json else report.tables(entries))


def _calibrate(tracker: Tracker, clips: list[Clip], seed: int) -> None:
    from tqdm import tqdm

    from tracker_ros.evaluation.probing import probe
    from tracker_ros.weights.calibration import Calibration

    bar = tqdm(clips, desc=f"calibrating {tracker.name}", unit="clip", disable=None)
    samples = [sample for clip in bar for sample in probe(tracker.model, clip, clips, seed)]
    scores, right = [score for score, _ in samples], [is_right for _, is_right in samples]
    calibration = Calibration.fit(scores, right)
    path = calibration.save(tracker.weights_path, tracker.weights_sha256)
    print(
        f"Calibrated {tracker.name} on {right.count(True)} right and {right.count(False)} wrong boxes: "
        f"a raw score of {calibration.midpoint:.3f} now gives 0.5. Stored in {path}",
        file=sys.stderr,
    )
