import math

import numpy as np
import pytest

from test.evaluation.scripted import NOWHERE, clip_of
from test.evaluation.test_composites import white_square
from tracker_ros.evaluation.probing import PROBES, probe
from tracker_ros.trackers.contract import Candidates


class Brightness:
    """A model whose score is the brightest pixel in its region, and which offers a decoy that scores a little more."""

    learn_every_s = 0.0

    def __init__(self, context):
        self.context, self.learnt = context, []

    def remember(self, frame, box):
        return None

    def look(self, frame, queries):
        (query,) = queries
        region = query.around.square(min(self.context, 1e6)).clipped(frame.width, frame.height)
        score = frame.pixels([round(edge) for edge in region.corners]).max() / 255
        return [Candidates(np.array([(-99, -99, 5, 5), query.around]), np.array([score + 0.1, score]))]

    def refine(self, frame, query, candidates, index):
        return candidates.box(index)

    def learn(self, frame, sighting):
        self.learnt.append(sighting.box)


@pytest.mark.parametrize(("context", "background"), [(4, 40), (50, 0), (math.inf, 0)])
def test_wrong_scores_never_see_the_target_and_right_ones_never_take_the_decoy(context, background):
    clip = white_square([NOWHERE, *((20 + index, 50, 16, 16) for index in range(100))])
    model = Brightness(context)
    samples = list(probe(model, clip, [clip, clip_of([(1, 1, 5, 5)], name="black")]))
    assert [score for score, right in samples if not right] == pytest.approx([background / 255 + 0.1] * PROBES)
    assert [score for score, right in samples if right] == [1] * len(model.learnt)
    assert len(model.learnt) > 0.9 * PROBES
    assert all(box.x > 0 for box in model.learnt)
