"""Accuracy figures. docs/evaluation.md defines each.

A run is first reduced to a tally of counts and curves. Tallies add up, so one function gives the
figures of a clip, of a benchmark, and of every bootstrap sample of it.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import pairwise

import numpy as np

from tracker_ros.box import iou
from tracker_ros.evaluation.runner import Run

Tally = dict[str, np.ndarray]

IOU_THRESHOLDS = np.linspace(0, 1, 21)
PIXEL_THRESHOLDS = np.arange(51)
NORMALISED_THRESHOLDS = np.arange(51) / 100  # of the true box's width and height
SCORE_LEVELS = 1001  # scores are told apart to 0.001
WRONG_IOU = 0.1  # under this a box is on something else
REGAINED_IOU = 0.3
REGAIN_S, RELEASE_S = 1.0, 0.3
DELAYS_S = np.append(np.arange(2001) / 100, np.inf)  # waits are counted to 10 ms; one over 20 s is never
RESAMPLES = 1000


def overlaps(run: Run) -> np.ndarray:
    """Return each frame's IoU: zero where there is no box or no target."""
    return np.nan_to_num(iou(run.boxes, run.clip.truth)).clip(max=1)


def tally(run: Run) -> Tally:
    """Reduce a run to what its figures need."""
    run = run.known()
    overlap, present = overlaps(run), run.clip.present
    boxes, truth = run.boxes[present], run.clip.truth[present]
    offset = (
        boxes[:, :2] + boxes[:, 2:] / 2 - truth[:, :2] - truth[:, 2:] / 2
    )  # NaN, without a box, passes no threshold
    # OTB's curves count the first frame. Everything else leaves it out, because its box was given.
    got10k = np.nan_to_num(iou(_bounded(boxes[1:], run.size), _bounded(truth[1:], run.size)))
    wrong = run.tracking & (overlap < WRONG_IOU)
    regained = run.tracking & (overlap >= REGAINED_IOU)
    counts = {
        "clips": 1,
        "success": (overlap[present, None] > IOU_THRESHOLDS).mean(0),
        "precision": (np.hypot(*offset.T)[:, None] <= PIXEL_THRESHOLDS).mean(0),
        "normalised": (np.hypot(*(offset / truth[:, 2:]).T)[:, None] <= NORMALISED_THRESHOLDS).mean(0),
        "shown": len(got10k),
        "overlap": got10k.sum(),
        "over_50": (got10k > 0.5).sum(),
        "over_75": (got10k > 0.75).sum(),
        "tracking": run.tracking[1:].sum(),
        "wrong": wrong[1:].sum(),
        "ends_held": regained[-1],
        "ends_wrong": wrong[-1],
        "updates": len(overlap) - 1,
        "dropped": np.isnan(run.seconds).sum(),
        "seconds": np.nansum(run.seconds[1:]),
        **_by_score(run, overlap),
        **_delays(run, regained),
    }
    return {name: np.asarray(value, float) for name, value in counts.items()}


def _bounded(boxes: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Fit boxes into the image as GOT-10k's toolkit does: moved in at the top left, cut at the bottom right."""
    corner = boxes[:, :2].clip(0, size)
    return np.hstack([corner, boxes[:, 2:].clip(0, size - corner)])


def _by_score(run: Run, overlap: np.ndarray) -> Tally:
    """Count frames by their score, and take VOT's long-term precision and recall at each threshold on it."""
    level = np.rint(run.scores[1:].clip(0, 1) * (SCORE_LEVELS - 1)).astype(int)
    present, boxed = run.clip.present[1:], ~np.isnan(run.boxes[1:, 0])
    present_at, absent_at, boxed_at, overlap_at = (
        np.bincount(level, weights, SCORE_LEVELS) for weights in (present, ~present, boxed, overlap[1:])
    )
    reported, gained = (np.cumsum(at[::-1])[::-1] for at in (boxed_at, overlap_at))
    return {
        "present_scores": present_at,
        "absent_scores": absent_at,
        "long_precision": np.where(reported > 0, gained / np.maximum(reported, 1), 1),
        "long_recall": gained / max(present.sum(), 1),
    }


def _delays(run: Run, regained: np.ndarray) -> Tally:
    """Count the waits for the target to be regained after each absence, and for `tracking` to end in each."""
    present, fps = run.clip.present, run.clip.fps
    regain, release = [], []
    for start, end in pairwise([*np.flatnonzero(np.diff(present)) + 1, len(present)]):
        if present[start]:
            found = np.flatnonzero(regained[start:end])
            # A glimpse that is shorter than the time allowed is no failure.
            if len(found) or (end - start) / fps >= REGAIN_S:
                regain.append(found[0] / fps if len(found) else np.inf)
        elif (end - start) / fps > RELEASE_S:
            claimed = np.flatnonzero(run.tracking[start:end])
            last = claimed[-1] + 1 if len(claimed) else 0
            release.append(last / fps if start + last < end else np.inf)
    return {
        name: np.bincount(np.searchsorted(DELAYS_S, np.round(waits, 2)), minlength=len(DELAYS_S))
        for name, waits in (("regain", regain), ("release", release))
    }


def combine(tallies: Sequence[Tally], weights: np.ndarray | None = None) -> Tally:
    """Average tallies. `weights` of shape (samples, tallies) give that many weighted sums at once."""
    if weights is None:
        weights = np.full(len(tallies), 1 / len(tallies))
    return {name: weights @ np.array([each[name] for each in tallies]) for name in tallies[0]}


def figures(total: Tally) -> dict[str, np.ndarray]:
    """Compute every figure of a tally. One that the footage cannot show, such as ROC area with no absence, is NaN."""
    clips, processed = total["clips"], total["updates"] - total["dropped"]
    precision, recall = (total[name] / clips[..., None] for name in ("long_precision", "long_recall"))
    f_score = 2 * precision * recall / np.maximum(precision + recall, 1e-12)
    best = f_score.argmax(-1)[..., None]
    present, absent = total["present_scores"], total["absent_scores"]
    outscored = (present * (absent.cumsum(-1) - absent / 2)).sum(-1)  # pairs of frames; a tie counts half
    with np.errstate(invalid="ignore", divide="ignore"):
        return {
            "auc": total["success"].mean(-1) / clips,
            "precision": total["precision"][..., 20] / clips,
            "normalised_precision": total["normalised"][..., 20] / clips,
            "ao": total["overlap"] / total["shown"],
            "sr50": total["over_50"] / total["shown"],
            "sr75": total["over_75"] / total["shown"],
            "long_term_precision": np.take_along_axis(precision, best, -1)[..., 0],
            "long_term_recall": np.take_along_axis(recall, best, -1)[..., 0],
            "f_score": f_score.max(-1),
            "roc_area": outscored / (present.sum(-1) * absent.sum(-1)),
            "wrong": total["wrong"] / total["tracking"],
            "regain_median_s": _median_delay(total["regain"]),
            "regained_in_time": _share_within(total["regain"], REGAIN_S),
            "release_median_s": _median_delay(total["release"]),
            "released_in_time": _share_within(total["release"], RELEASE_S),
            "ends_held": total["ends_held"] / clips,
            "ends_wrong": total["ends_wrong"] / clips,
            "dropped": total["dropped"] / total["updates"],
            "mean_ms": 1000 * total["seconds"] / processed,
        }


def _median_delay(counts: np.ndarray) -> np.ndarray:
    running = counts.cumsum(-1)
    middle = (running >= running[..., -1:] / 2 - 1e-9).argmax(-1)
    return np.where(running[..., -1] > 0, DELAYS_S[middle], np.nan)


def _share_within(counts: np.ndarray, limit_s: float) -> np.ndarray:
    return np.asarray(counts[..., limit_s >= DELAYS_S].sum(-1) / counts.sum(-1))


def by_clip(runs: Iterable[Run]) -> dict[str, Tally]:
    """Average the runs of each clip, so that every clip weighs the same however often it was played."""
    tallies: dict[str, list[Tally]] = {}
    for run in runs:
        tallies.setdefault(run.clip.name, []).append(tally(run))
    return {name: combine(each) for name, each in tallies.items()}


def score(runs: Iterable[Run]) -> dict[str, float]:
    """Return the overall figures of some runs."""
    return {name: float(value) for name, value in figures(combine(list(by_clip(runs).values()))).items()}


def intervals(tallies: Sequence[Tally], seed: int = 0) -> dict[str, tuple[float, float]]:
    """Return each figure's 95% interval, from resampling the clips with replacement."""
    weights = np.random.default_rng(seed).multinomial(len(tallies), np.full(len(tallies), 1 / len(tallies)), RESAMPLES)
    bounds = {}
    for name, values in figures(combine(tallies, weights.astype(float))).items():
        # By rank, because a wait may be infinite.
        known = np.sort(values[~np.isnan(values)])
        tail = len(known) // 40
        bounds[name] = (float(known[tail]), float(known[-1 - tail])) if len(known) else (np.nan, np.nan)
    return bounds
