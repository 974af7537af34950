"""Clips and answers that are written down, so that every figure can be worked out on paper."""

import numpy as np

from tracker_ros.box import Box
from tracker_ros.data.clip import Clip
from tracker_ros.evaluation.runner import Run
from tracker_ros.track import State, Track

HERE, ELSEWHERE, NOWHERE = (10, 10, 20, 20), (70, 70, 20, 20), (np.nan,) * 4


def clip_of(truth, fps=10, name="clip", **fields):
    """Make a clip whose frames are filled with their own number."""

    def read(indices):
        return (np.full((100, 100, 3), index, np.uint8) for index in indices)

    return Clip(name, np.array(truth, float), fps, read, **fields)


def run_of(truth, answers, scores=None, name="clip"):
    """Make a run at 10 fps from a letter per frame.

    truth: x where the target is, a dot where not. answers: T tracks it, W tracks something else, c coasts on it, and
    a dot is lost.
    """
    clip = clip_of([HERE if letter == "x" else NOWHERE for letter in truth], name=name)
    boxes = np.array([{"T": HERE, "c": HERE, "W": ELSEWHERE, ".": NOWHERE}[letter] for letter in answers], float)
    tracking = np.array([letter in "TW" for letter in answers])
    scores = np.array(tracking if scores is None else scores, float)
    return Run(clip, (100, 100), boxes, tracking, scores, scores, np.full(len(boxes), 0.002))


class Echo:
    """Answers with a box whose x is the number of the frame that it was given."""

    def start(self, image, box, time=None):
        self.seen = [(int(image[0, 0, 0]), time)]
        return "1"

    def update(self, image, time):
        self.seen.append((int(image[0, 0, 0]), time))
        return [Track("1", Box(self.seen[-1][0], 0, 5, 5), 0.5, State.TRACKING)]

    def stop(self):
        self.seen = []
