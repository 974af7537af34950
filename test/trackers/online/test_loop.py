"""The published loop's decisions, on score maps made by hand."""

from types import SimpleNamespace

import numpy as np
import pytest

from tracker_ros import Box
from tracker_ros.frame import Frame
from tracker_ros.trackers.atom.model import Atom
from tracker_ros.trackers.dimp.model import Dimp
from tracker_ros.trackers.online.crops import Window, position
from tracker_ros.trackers.online.loop import OnlineLoop
from tracker_ros.trackers.online.peaks import Flag, ScoreMap

FRAME = Frame.from_array(np.zeros((400, 400), np.uint8))
START = Box(180.5, 180.5, 40, 40)
# Cells, as column and row. A cell is 16 px, the middle one is where START is, and far means over 7.6 from it.
MIDDLE, NEAR, BESIDE, FAR, ALSO_FAR = (9, 9), (13, 9), (11, 9), (9, 17), (1, 9)


def score_map(peaks, around=START):
    scores = np.zeros((19, 19), np.float32)
    for (column, row), score in peaks.items():
        scores[row, column] = score
    return ScoreMap(scores, 16, Window(position(around), 1.0), position(around))


class Scripted:
    """Stands for a model: it fits a box by moving it 1 px, and its memory is the list of what it was asked to learn."""

    assumes_window = False

    def __init__(self, like, fits=True):
        self.fits, self.train_every = fits, like.train_every
        self.trains_in_doubt, self.trusts_first_box = like.trains_in_doubt, like.trusts_first_box

    def remember(self, frame, box, as_published):
        return []

    def fit(self, frame, memory, evidence, box):
        return box._replace(y=box.y + 1) if self.fits else None

    def store(self, memory, evidence, box, hard):
        return [*memory, ("store", box, hard)]

    def train(self, memory, hard):
        return [*memory, ("train", hard)]


def step(loop, peaks):
    """Return the frame's box and what was learnt from it."""
    candidates = SimpleNamespace(evidence=SimpleNamespace(map=score_map(peaks, loop.around)))
    loop.memory = []
    box, _ = loop.choose(FRAME, None, candidates)
    loop.learn(FRAME, SimpleNamespace(candidates=candidates, query=SimpleNamespace(around=None)))
    return box, loop.memory


def moved(cell, fitted=1):
    return START._replace(x=START.x + 16 * (cell[0] - 9), y=START.y + 16 * (cell[1] - 9) + fitted)


@pytest.mark.parametrize(
    ("peaks", "flag", "used"),
    [
        ({NEAR: 0.24}, Flag.NOT_FOUND, None),
        ({NEAR: 0.25}, Flag.NORMAL, NEAR),
        ({NEAR: 1.0, FAR: 0.81}, Flag.HARD_NEGATIVE, NEAR),
        ({NEAR: 0.81, FAR: 1.0}, Flag.HARD_NEGATIVE, NEAR),
        ({NEAR: 1.0, MIDDLE: 0.81}, Flag.UNCERTAIN, NEAR),
        ({FAR: 1.0, ALSO_FAR: 0.81}, Flag.UNCERTAIN, FAR),
        ({NEAR: 0.79, FAR: 1.0}, Flag.HARD_NEGATIVE, FAR),
        ({NEAR: 1.0, FAR: 0.51}, Flag.HARD_NEGATIVE, NEAR),
        ({NEAR: 1.0, FAR: 0.49}, Flag.NORMAL, NEAR),
        ({NEAR: 0.4, FAR: 0.24}, Flag.NORMAL, NEAR),
        ({NEAR: 1.0, BESIDE: 0.99}, Flag.NORMAL, NEAR),
        ({(0, 0): 1.0, (1, 1): 0.99}, Flag.NORMAL, (0, 0)),
    ],
)
def test_each_row_of_the_flag_table(peaks, flag, used):
    loop = OnlineLoop(Scripted(Dimp), FRAME, START)
    box, learnt = step(loop, peaks)
    assert loop.flag is flag
    assert box == loop.around == (moved(used) if used else START)
    lessons = {Flag.NORMAL: [("store", box, False)], Flag.HARD_NEGATIVE: [("store", box, True), ("train", True)]}
    assert learnt == lessons.get(flag, [])


@pytest.mark.parametrize(
    ("like", "peak", "frames"), [(Atom, 1, [10, 20]), (Atom, 0, [10, 20]), (Dimp, 1, [20]), (Dimp, 0, [])]
)
def test_only_dimp_drops_a_scheduled_update_without_its_target(like, peak, frames):
    loop = OnlineLoop(Scripted(like), FRAME, START)
    assert [t for t in range(1, 22) if ("train", False) in step(loop, {MIDDLE: peak})[1]] == frames


@pytest.mark.parametrize(("like", "reported"), [(Atom, START), (Dimp, moved(NEAR, 0))])
def test_a_failed_fit_is_learnt_at_the_peak_and_reported_at_the_last_fit(like, reported):
    model = Scripted(like, fits=False)
    loop = OnlineLoop(model, FRAME, START)
    assert step(loop, {NEAR: 1}) == (reported, [("store", moved(NEAR, 0), False)])
    model.fits = True
    fitted, _ = step(loop, {MIDDLE: 1})
    model.fits = False
    assert step(loop, {FAR: 1})[0] == fitted


def test_the_target_leaves_the_image_by_less_than_its_size():
    box, _ = step(OnlineLoop(Scripted(Atom), FRAME, Box(370, 0, 20, 10)), {(18, 0): 1})
    assert position(box).tolist() == [400 + 0.3 * 20, -0.3 * 10 + 1]


def test_candidates_are_the_highest_summits():
    cells, scores = score_map({NEAR: 0.5, (14, 9): 0.4, FAR: 0.75, MIDDLE: 0.25}).summits(3)
    assert (cells.tolist(), scores.tolist()) == ([[*FAR], [*NEAR], [*MIDDLE]], [0.75, 0.5, 0.25])


@pytest.mark.parametrize(("top", "found"), [((4.3, 11.6), (4.3, 11.6)), ((18.4, 0.7), (18, 0.7))])
def test_a_summit_is_placed_between_cells_unless_at_the_edge(top, found):
    rows, columns = np.mgrid[:19, :19]
    hill = score_map({})._replace(scores=np.float32(1 - (columns - top[0]) ** 2 / 50 - (rows - top[1]) ** 2 / 20))
    assert hill.between_cells(hill.summits(1)[0])[0] == pytest.approx(found, abs=1e-4)


def test_summits_of_a_flat_map_stay():
    flat = score_map({})
    cells, _ = flat.summits(30)
    assert flat.between_cells(cells).tolist() == cells.tolist()
