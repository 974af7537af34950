"""What each part of the motion layer gains: python -m benchmarks.motion_parts CLIPS [--cases ...] [PART ...]

Each part in turn is replaced by one that does nothing, and the clips are played again.
"""

import argparse
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import cv2
import numpy as np

from tracker_ros import MotionSettings, Tracker
from tracker_ros.data.benchmarks import find_clips
from tracker_ros.evaluation import composites, metrics, runner
from tracker_ros.motion import camera, choice, lookalikes, recovery, review

FIGURES = ("auc", "wrong", "regained_in_time", "released_in_time")
JERK = 0.15  # of the frame's width, every half second


def answering(result):
    """Stand in for a step that looks through the network."""

    def step(*_):
        yield from ()
        return result

    return step


PARTS = {
    "nothing": nullcontext(),
    "camera": patch.object(camera.Shot, "change_from", lambda *_: camera.Change(0j, same_scene=True)),
    "lookalikes": patch.object(lookalikes, "objections", lambda *_, **__: (0.0, 0.0)),
    "colour": patch.object(choice, "COLOUR_COST", 0.0),
    "search": patch.object(recovery.Recovery, "queries", lambda *_: []),
    "probation": patch.object(recovery, "CERTAIN", -np.inf),
    "crossing": patch.object(review, "undo_swap", answering(False)),
    "first-view": patch.object(review, "ask_first_view", answering(review.Verdict())),
}


def jerked(clip):
    """Return a clip's first two seconds, thrown sideways and back as by a gimbal."""
    clip = clip[: round(2 * clip.fps)]
    height, width = next(clip.images()).shape[:2]
    inwards = np.sign(width / 2 - clip.truth[0, 0])
    shifts = (clip.times // 0.5 % 2) * round(JERK * width) * inwards

    def read(indices):
        for index, image in zip(indices, clip.read(indices), strict=True):
            matrix = np.array([[1, 0, shifts[index]], [0, 1, 0]])
            yield cv2.warpAffine(image, matrix, (width, height), borderMode=cv2.BORDER_REPLICATE)

    return replace(clip, truth=clip.truth + shifts[:, None] * (1, 0, 0, 0), read=read)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clips", type=Path)
    parser.add_argument("parts", nargs="*", default=list(PARTS), help=", ".join(PARTS))
    parser.add_argument("--cases", nargs="+", default=["clips"], choices=["clips", "cut", "hidden", "twins", "jerks"])
    args = parser.parse_args()
    clips = find_clips(args.clips)
    tracker = Tracker(threads=1, settings=MotionSettings(search_budget_ms=0))  # the same search on any machine
    for case in args.cases:
        played = {"clips": lambda: clips, "jerks": lambda: list(map(jerked, clips))}.get(case)
        cases = played() if played else composites.composites(clips, case)
        for part in args.parts:
            with PARTS[part]:
                figures = metrics.score([runner.run(tracker, clip) for clip in cases])
            shown = "  ".join(f"{key} {figures[key]:.3f}" for key in FIGURES)
            print(f"{case:7} without {part:11} {shown}", flush=True)


if __name__ == "__main__":
    main()
