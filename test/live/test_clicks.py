import math

import numpy as np
import pytest

from tracker_ros.errors import InputError
from tracker_ros.frame import Frame
from tracker_ros.ros.live import clicks
from tracker_ros.ros.live.history import History

FRAME = Frame.from_array(np.zeros((100, 200), np.uint8))


@pytest.fixture
def click():
    """Click on a new frame."""
    history = History()
    handler = clicks.Clicks(history)
    return lambda x, y, radius=None: handler.click(history.add(None, 0, 1), FRAME, x, y, radius)


def test_two_corners_make_a_box_on_the_frame_of_the_first(click):
    assert click(0.5, 1.2) is None
    selection = click(0.25, 0.5)
    assert (selection.box, selection.shot.number) == ((50, 50, 50, 50), 1)
    assert click(0.1, 0.1) is None


def test_the_first_corner_expires(click, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(clicks, "CORNER_TIMEOUT_S", -1)
        click(0.1, 0.1)
    assert click(0.5, 0.5) is None
    assert click(1, 1).box == (100, 50, 100, 50)


def test_one_click_selects_with_a_radius(click):
    selection = click(0.5, 0.5, 10)
    assert (selection.box, selection.is_point) == ((90, 40, 20, 20), True)


def test_a_bad_click_keeps_the_first_corner(click):
    click(0, 0)
    with pytest.raises(InputError, match="not finite"):
        click(math.nan, 0)
    assert click(0.5, 0.5).box == (0, 0, 100, 50)
