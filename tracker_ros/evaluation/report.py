"""Turn runs into the accuracy report: a JSON document, and tables for a terminal."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

from tracker_ros import __version__
from tracker_ros.evaluation import metrics
from tracker_ros.evaluation.runner import Run

FORMAT = 1
Entry = dict[str, Any]

# A figure's heading and number format.
COLUMNS = {
    "auc": ("AUC", ".3f"),
    "precision": ("P@20px", ".3f"),
    "normalised_precision": ("Pnorm", ".3f"),
    "ao": ("AO", ".3f"),
    "sr50": ("SR.5", ".3f"),
    "sr75": ("SR.75", ".3f"),
    "mean_ms": ("ms", ".1f"),
    "dropped": ("dropped", ".0%"),
    "long_term_precision": ("Pr", ".3f"),
    "long_term_recall": ("Re", ".3f"),
    "f_score": ("F", ".3f"),
    "roc_area": ("ROC", ".3f"),
    "wrong": ("wrong", ".1%"),
    "regain_median_s": ("regain s", ".2f"),
    "regained_in_time": (f"in {metrics.REGAIN_S:g} s", ".0%"),
    "release_median_s": ("release s", ".2f"),
    "released_in_time": (f"in {metrics.RELEASE_S:g} s", ".0%"),
    "ends_held": ("ends held", ".0%"),
    "ends_wrong": ("ends wrong", ".0%"),
}
_ACCURACY, _LONG_TERM = list(COLUMNS)[:8], list(COLUMNS)[8:15]
_PER_CLIP = ["auc", "precision", "normalised_precision", "ao", "f_score", "wrong"]
_RELEASE = ["release_median_s", "released_in_time"]
# A table's title, the kind of case that it sums up, and its figures.
_SUMMARIES = [
    ("Accuracy", "clips", _ACCURACY),
    ("Long term", "clips", _LONG_TERM),
    ("Scene cut", "cut", _RELEASE),
    ("Black", "black", _RELEASE),
    ("Hidden, then elsewhere", "hidden", [*_RELEASE, "regain_median_s", "regained_in_time", "wrong"]),
    ("Crossing twins", "twins", ["auc", "wrong", "ends_held", "ends_wrong"]),
]


def entry(name: str, description: str, runs: Mapping[str, Sequence[Run]], seed: int = 0) -> Entry:
    """Sum up one tracker. `runs` are keyed by the kind of case: "clips", or a composite's name."""
    return {"tracker": name, "description": description, "cases": {kind: _case(runs[kind], seed) for kind in runs}}


def _case(runs: Sequence[Run], seed: int) -> dict[str, Any]:
    tallies = metrics.by_clip(runs)
    mean = metrics.combine(list(tallies.values()))
    return {
        "runs": len(runs),
        "model_labelled": list(dict.fromkeys(run.clip.name for run in runs if run.clip.model_labelled)),
        "overall": _figures(mean),
        "intervals": metrics.intervals(list(tallies.values()), seed),
        "curves": {name: mean[name].tolist() for name in ("success", "precision", "normalised")},
        "per_clip": {name: _figures(tally) for name, tally in tallies.items()},
    }


def _figures(tally: metrics.Tally) -> dict[str, float]:
    return {name: float(value) for name, value in metrics.figures(tally).items()}


def document(method: Mapping[str, Any], entries: Sequence[Entry], complete: bool) -> Any:
    """Return the report as strict JSON can hold it: an unknown figure is null, and an endless wait is "never"."""
    return _strict(
        {"format": FORMAT, "version": __version__, "complete": complete, "method": method, "trackers": entries}
    )


def _strict(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _strict(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_strict(each) for each in value]
    if isinstance(value, float):
        return None if math.isnan(value) else "never" if math.isinf(value) else round(value, 6)
    return value


def tables(entries: Sequence[Entry]) -> str:
    """Lay the report out as text: each tracker's clips, then the trackers side by side."""
    parts = []
    for each in entries:
        clips = each["cases"]["clips"]["per_clip"]
        rows = [[clip, *(_cell(name, figures[name]) for name in _PER_CLIP)] for clip, figures in clips.items()]
        parts.append(f"{each['description']}\n" + table([["Clip", *_headings(_PER_CLIP)], *rows]))
    for title, kind, names in _SUMMARIES:
        rows = []
        for each in entries:
            if case := each["cases"].get(kind):
                count = len(case["per_clip"])
                rows.append([each["tracker"], str(count), *(_cell(name, case["overall"][name]) for name in names)])
                if count > 1:
                    rows.append(["  95% interval", "", *(_span(name, *case["intervals"][name]) for name in names)])
        if rows:
            parts.append(table([[title, "clips", *_headings(names)], *rows]))
    played = [each["cases"]["clips"] for each in entries]
    if by_model := {name for case in played for name in case["model_labelled"]}:
        parts.append(
            f"Model-labelled clips: {len(by_model)} of {len({name for case in played for name in case['per_clip']})}. "
            "Their figures measure agreement with that model, without its doubtful frames."
        )
    return "\n\n".join(parts)


def _headings(names: Sequence[str]) -> list[str]:
    return [COLUMNS[name][0] for name in names]


def _cell(name: str, value: float) -> str:
    return "-" if math.isnan(value) else "never" if math.isinf(value) else format(value, COLUMNS[name][1])


def _span(name: str, low: float, high: float) -> str:
    return "" if math.isnan(low) else f"{_cell(name, low).rstrip('%')}-{_cell(name, high)}"


def table(rows: Sequence[Sequence[str]]) -> str:
    """Align cells in columns: the first to the left, the others to the right."""
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    return "\n".join("  ".join([row[0].ljust(first), *map(str.rjust, row[1:], widths)]).rstrip() for row in rows)
