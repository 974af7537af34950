import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tracker_ros import Box, InputError
from tracker_ros.box import iou

boxes = st.builds(Box, *[st.floats(-500, 500)] * 2, *[st.floats(1, 500)] * 2)


def test_iou_of_worked_examples():
    assert iou((0, 0, 4, 4), [(2, 0, 4, 2), (0, 0, 4, 4), (9, 9, 1, 1)]).tolist() == pytest.approx([0.2, 1, 0])
    assert math.isnan(iou((0, 0, 4, 4), [math.nan] * 4))


@given(boxes, boxes)
def test_iou_is_symmetric_and_a_share(a, b):
    assert 0 <= iou(a, b) == iou(b, a) <= 1 + 1e-9


@given(boxes)
def test_centre_and_corners_give_the_box_back(box):
    assert Box.from_centre(*box.centre, box.w, box.h) == pytest.approx(box, abs=1e-9)
    assert Box.from_corners(*box.corners[2:], *box.corners[:2]) == pytest.approx(box, abs=1e-9)


@given(st.builds(Box, *[st.floats()] * 4))
def test_a_selection_lies_in_the_image_or_is_refused(box):
    try:
        x1, y1, x2, y2 = box.selection(320, 240).corners
    except InputError:
        return
    assert 0 <= x1 < x2 <= 320 + 1e-9
    assert 0 <= y1 < y2 <= 240 + 1e-9


@pytest.mark.parametrize(
    ("box", "cause"),
    [
        ((5, 5, 0, 9), "empty"),
        ((5, 5, -9, 9), "empty"),
        ((math.nan, 5, 9, 9), "not finite"),
        ((400, 5, 9, 9), "outside the 320x240 image"),
        ((319, 5, 9, 9), "under 2 pixels"),
    ],
)
def test_a_refusal_names_its_cause(box, cause):
    with pytest.raises(InputError, match=cause):
        Box(*box).selection(320, 240)


@pytest.mark.parametrize("text", ["1,2,3.5,4", "1 2 3.5 4", "[1, 2, 3.5, 4]", " (1; 2; 3.5; 4) "])
def test_typed_boxes_are_read(text):
    assert Box.parse(text) == (1, 2, 3.5, 4)


@pytest.mark.parametrize("text", ["", "1,2,3", "1,2,3,4,5", "1,,3,4", "a,b,c,d"])
def test_other_text_is_refused(text):
    with pytest.raises(InputError, match="four numbers"):
        Box.parse(text)
