"""Options that several commands share, and the trackers that they describe."""

from __future__ import annotations

import argparse
from collections.abc import Callable, Collection
from dataclasses import asdict, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from tracker_ros import trackers
from tracker_ros.errors import InputError
from tracker_ros.evaluation import BASELINES
from tracker_ros.settings import LoadSettings, MotionSettings, Settings

if TYPE_CHECKING:
    from tracker_ros.evaluation.baselines import Baseline
    from tracker_ros.tracker import Tracker

Group = TypeVar("Group", bound=Settings)


def between(low: float, high: float, kind: type = int) -> Callable[[str], Any]:
    """Return an argparse type for numbers in an inclusive range."""

    def number(text: str) -> Any:
        value = kind(text)
        if not low <= value <= high:
            raise argparse.ArgumentTypeError(f"must be between {low} and {high}, not {text}")
        return value

    return number


def add_tracker_options(parser: argparse.ArgumentParser, several: bool = False) -> None:
    """Add --tracker and an option per setting. With `several`, it can be repeated and can name a baseline."""
    group = parser.add_argument_group("tracker")
    names = ", ".join(["auto (the default)", *trackers.TRACKERS])
    if several:
        text = f"Repeat it to compare: {names}; or OpenCV's {', '.join(BASELINES)}."
        group.add_argument("--tracker", action="append", metavar="NAME", help=text)
        text = "The folder with the ONNX files of nanotrack and vittrack."
        group.add_argument("--baseline-weights", type=Path, metavar="FOLDER", help=text)
    else:
        group.add_argument("--tracker", default="auto", metavar="NAME", help=f"One of {names}.")
    add_settings(group, LoadSettings, MotionSettings)


def add_settings(group: argparse._ActionsContainer, *classes: type[Settings], only: Collection[str] = ()) -> None:
    """Add an option for each setting of these classes, or for those that `only` names."""
    for declared in (each for kind in classes for each in fields(kind) if not only or each.name in only):
        flag, default = f"--{declared.name.replace('_', '-')}", declared.default
        text = declared.metadata["help"].replace("%", "%%")
        if isinstance(default, bool):
            group.add_argument(flag, action=argparse.BooleanOptionalAction, default=default, help=text)
        else:
            text += f" Default: {default}." if default != "" else ""
            choices = declared.metadata["choices"]
            metavar = None if choices else {int: "N", float: "X"}.get(type(default))
            group.add_argument(flag, type=type(default), default=default, choices=choices, metavar=metavar, help=text)


def settings_from(args: argparse.Namespace, group: type[Group]) -> Group:
    """Collect a group of settings from the options. Raises InputError for a value out of range."""
    return group(**{declared.name: getattr(args, declared.name) for declared in fields(group)})


def tracker_names(args: argparse.Namespace) -> list[str]:
    """Return the distinct trackers and baselines that a repeated --tracker names."""
    asked = args.tracker or ["auto"]
    for name in asked:
        if name not in (known := ["auto", *trackers.TRACKERS, *BASELINES]):
            raise InputError(f"there is no tracker {name!r}; choose {', '.join(known)}")
    names = list(dict.fromkeys(name if name in BASELINES else trackers.resolve(name, args.weights) for name in asked))
    if args.weights and len(set(names) - set(BASELINES)) != 1:
        raise InputError("--weights needs exactly one --tracker to load them, not counting OpenCV's")
    return names


def load_tracker(name: str, args: argparse.Namespace, **changes: Any) -> Tracker:
    """Load one of our trackers as the options say. `changes` replace arguments of `Tracker`."""
    # PyTorch takes seconds to load, so everything that can be refused without it comes first.
    load, motion = settings_from(args, LoadSettings), settings_from(args, MotionSettings)
    name = trackers.resolve(name, args.weights)
    limit_threads(load.threads)
    from tracker_ros.tracker import Tracker

    return Tracker(name, settings=motion, **asdict(load) | changes)


def load_baseline(name: str, args: argparse.Namespace) -> Baseline:
    """Load one of OpenCV's trackers."""
    from tracker_ros.evaluation.baselines import Baseline

    limit_threads(settings_from(args, LoadSettings).threads)
    return Baseline(name, args.baseline_weights)


def limit_threads(threads: int) -> None:
    """Hold OpenCV to the number of threads that the network gets. 0 leaves it free."""
    import cv2

    if threads:
        cv2.setNumThreads(threads)
