import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from tracker_ros.box import Box
from tracker_ros.drawing import COLOURS, TRAIL_S, Overlay
from tracker_ros.track import State, Track


def blank():
    return np.zeros((240, 320, 3), np.uint8)


def at(x, state=State.TRACKING):
    return [Track("1", Box(x, 150, 20, 20), 0.9, state)]


def test_the_box_is_drawn_at_the_images_scale_in_its_states_colour():
    image = Overlay().draw(blank(), [Track("1", Box(200, 200, 80, 100), 0.3, State.COASTING)], 0, scale=0.5)
    assert tuple(image[125, 100]) == tuple(image[150, 120]) == COLOURS[State.COASTING]
    assert not image[110:120, 105:135].any()


def test_a_lost_target_gets_a_banner_and_no_box():
    image = Overlay().draw(blank(), [Track("1", None, 0.0, State.LOST)], 0)
    assert tuple(image[0, 0]) == COLOURS[State.LOST]
    assert not image[40:].any()


def test_the_trail_joins_recent_places_only():
    def joined(*steps):
        overlay = Overlay()
        images = [overlay.draw(blank(), tracks, time) for time, tracks in steps]
        return images[-1][160, 100].any()

    assert joined((0, at(20)), (0.1, at(200)))
    assert not joined((0, at(20)), (TRAIL_S + 0.1, at(200)))
    assert not joined((5, at(20)), (0, at(200)))
    assert not joined((0, at(20)), (0.1, [Track("1", None, 0.0, State.LOST)]), (0.2, at(200)))


@given(st.tuples(*[st.floats(-1e12, 1e12)] * 2, *[st.floats(0, 1e12)] * 2), st.text(max_size=8))
def test_any_box_and_id_leave_a_label_in_the_image(box, name):
    assert Overlay().draw(blank(), [Track(name, Box(*box), 0.5, State.TRACKING)], 0).any()
