"""A results file as Markdown: python -m benchmarks.speed.tables FILE"""

from __future__ import annotations

import json
import sys
from collections import defaultdict
from collections.abc import Iterable, Sequence
from math import isnan, nan
from pathlib import Path
from typing import Any

from benchmarks.speed.cases import BASE, CASES

# A heading, the way, its key, and the format.
PYTHON = [
    ("Median ms", "python", "median_ms", ".1f"),
    ("p99", "python", "p99_ms", ".1f"),
    ("Plain way", "python", "plain_median_ms", ".1f"),
    ("IoU with it", "python", "eager_iou", ".2f"),
    ("Tracking", "python", "tracking", ".0%"),
    ("`track` fps", "track", "fps", ".1f"),
    ("Decoding alone", "track", "decoding_fps", ".0f"),
    ("Tracking alone", "track", "tracking_fps", ".1f"),
    ("Of the slower", "track", "share", ".0%"),
]
ROS = [
    ("Hz", "ros", "hz", ".3g"),
    ("Answered", "ros", "answered", ".0%"),
    ("In the node, ms", "ros", "median_ms", ".1f"),
    ("p99", "ros", "p99_ms", ".1f"),
    ("Plain way", "plain", "median_ms", ".1f"),
    ("Camera to subscriber", "ros", "whole_median_ms", ".1f"),
    ("Of that, transport", "ros", "transport_ms", ".1f"),
    ("Box to first result", "ros", "first_answer_ms", ".0f"),
    ("Start to ready, s", "ros", "ready_s", ".1f"),
]


class Figures:
    """Looks a figure up. One that was not measured is NaN."""

    def __init__(self, results: dict[str, Any]) -> None:
        self._rows = defaultdict(dict, {(row["tracker"], row["case"], row["way"]): row for row in results["rows"]})
        self.trackers = list(dict.fromkeys(row["tracker"] for row in results["rows"]))

    def __call__(self, tracker: str, case: str, way: str, key: str) -> Any:
        value = self._rows[tracker, case, way].get(key)
        return nan if value is None else value


def markdown(results: dict[str, Any]) -> str:
    figure = Figures(results)
    parts = [f"`{results['command']}` on {results['hardware']}; {results['software']}."]
    if figure.trackers:
        main = figure.trackers[0]
        marks = {name: " †" * (figure(name, BASE, "python", "seeded_weights") is True) for name in figure.trackers}
        by_case = [(case, main, case) for case in CASES]
        by_tracker = [(f"`{name}`{mark}", name, BASE) for name, mark in marks.items()]
        parts += ["### Targets", _table(["Target", "Measured", "Met"], _targets(figure, main, results))]
        for title, columns in (("In Python and on a file", PYTHON), ("In ROS", ROS)):
            parts += [f"### {title}", _figures(figure, f"`{main}`", by_case, columns)]
            parts += [_figures(figure, f"At {BASE}", by_tracker, columns)] if len(by_tracker) > 1 else []
        parts += ["† On seeded weights, with motion off."] if any(marks.values()) else []
    if results["missing"]:
        parts.append("Not measured: " + "; ".join(results["missing"]) + ".")
    return "\n\n".join(parts)


def _targets(figure: Figures, tracker: str, results: dict[str, Any]) -> Iterable[list[str]]:
    def base(way: str, key: str) -> float:
        return figure(tracker, BASE, way, key)

    # Where there is no ROS, the first two are judged in Python.
    way = "python" if isnan(base("ros", "median_ms")) else "ros"
    median, p99 = base(way, "median_ms"), base(way, "p99_ms")
    plain = base("python", "plain_median_ms") if way == "python" else base("plain", "median_ms")
    gain, least = plain / median, 2.5 if results["device"] == "cpu" else 5
    transport, whole = base("ros", "transport_ms"), base("ros", "whole_median_ms")
    beside = f"transport adds {transport:.1f} ms, {transport / whole:.0%} of all" if way == "ros" else "in Python"
    measured = f"{gain:.1f} times: {median:.1f} ms against {plain:.1f}; {beside}"
    yield _verdict(f"A 1080p frame's box {least:g} times as fast as the plain way", measured, gain - least)
    yield _verdict("p99 at most twice the median", f"{p99 / median:.2f} times: {p99:.1f} ms", 2 - p99 / median)
    node, subscriber = (base("debug", key) / base("ros", key) - 1 for key in ("median_ms", "whole_median_ms"))
    measured = f"{node:+.1%} in the node, {subscriber:+.1%} from camera to subscriber"
    yield _verdict("A debug subscriber adds under 10%", measured, 0.1 - max(node, subscriber))
    ready_s, share, help_s = base("ros", "ready_s"), base("track", "share"), results["help_s"]
    yield _verdict("Ready within 5 s", f"{ready_s:.1f} s", 5 - ready_s)
    yield _verdict("`tracker-ros --help` within 0.3 s", f"{help_s:.2f} s", 0.3 - help_s)
    yield _verdict("`track` at 90% of the slower of decoding and tracking", f"{share:.0%}", share - 0.9)


def _verdict(target: str, measured: str, margin: float) -> list[str]:
    return [target, "Not measured", ""] if isnan(margin) else [target, measured, "yes" if margin >= 0 else "**no**"]


def _figures(figure: Figures, corner: str, lines: Sequence[tuple[str, str, str]], columns: Sequence[Any]) -> str:
    rows = []
    for label, tracker, case in lines:
        values = [(figure(tracker, case, way, key), spec) for _, way, key, spec in columns]
        cells = ["" if isnan(value) else format(value, spec) for value, spec in values]
        rows += [[label, *cells]] if any(cells) else []
    return _table([corner, *(heading for heading, *_ in columns)], rows)


def _table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    head, *body = (f"| {' | '.join(cells)} |" for cells in (headings, *rows))
    return "\n".join([head, "|---" * len(headings) + "|", *body])


if __name__ == "__main__":
    print(markdown(json.loads(Path(sys.argv[1]).read_text())))
