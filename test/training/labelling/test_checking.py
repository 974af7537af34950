"""The rules of trust, with a scripted model whose frames hold named boxes."""

import weakref

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tracker_ros.box import Box
from tracker_ros.training.labelling import checking
from tracker_ros.training.labelling.checking import Checker

TARGET, TWIN, SLIVER = Box(0, 0, 20, 20), Box(50, 0, 20, 20), Box(0, 0, 3, 20)
# A letter is a frame. The target is alone in t and s, beside its twin in b, and missing in w and the dot.
FRAMES = {"t": {"target": TARGET}, "s": {"target": SLIVER}, "b": {"target": TARGET, "twin": TWIN}, "w": {"twin": TWIN}}


class Maps(dict):
    """Unlike a dict, it can be referred to weakly."""


class Fickle:
    """Follows its object, and takes to another when that is missing. From a sliver it follows nothing."""

    def prompt(self, frame, box):
        return None if box == SLIVER else next(name for name in frame if frame[name] == box)

    def advance(self, frame, name):
        name = name if name in frame or not name else next(iter(frame), name)
        return frame.get(name), name


def states(script, window=60, encoded=None):
    alive, encoded = weakref.WeakValueDictionary(), [] if encoded is None else encoded

    def encode(index):
        alive[len(encoded)] = maps = Maps(FRAMES.get(script[index], {}))
        encoded.append(index)
        assert len(alive) <= window + 2
        return maps

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(checking, "WINDOW", window)
        checker = Checker(Fickle(), encode, 0.7)
        progress = checker.begin(TARGET)
        while len(progress.labels) < len(script):
            checker.extend(progress, len(script), lambda: None)
    marks = {"given": "G", "agreed": "+", "absent": "-", "doubtful": "?"}
    return "".join(marks[label.state] for label in progress.labels)


@pytest.mark.parametrize("window", [3, 60])
@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("tttttttt", "G+++++++"),
        ("tt.....tt", "G+-----++"),
        ("tttt...", "G+++???"),  # gone, or only lost: nothing tells
        ("ttttss", "G+++??"),
        ("bbbbbwwwww", "G++++?????"),  # both directions agree on the twin, and it is still not trusted
    ],
)
def test_what_is_trusted(script, expected, window):
    assert states(script, window) == expected


@given(before=st.integers(1, 20), after=st.text("bw.", max_size=30), window=st.integers(1, 25))
def test_nothing_after_a_jump_to_a_twin_is_trusted_and_memory_is_bounded(before, after, window):
    assert set(states("b" * before + "w" + after, window)[before:]) == {"?"}


def test_each_frame_is_encoded_once_for_both_directions():
    encoded = []
    states("t" * 50, 8, encoded)
    assert encoded == list(range(50))
