import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tracker_ros.data.box_files import read_boxes
from tracker_ros.errors import InputError

EXPECTED = [[10, 20.5, 30, 40], [np.nan] * 4, [-1, 2, 3, 4]]


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("boxes") / "a.txt"

    def read(content):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_boxes(path)

    return read


@pytest.mark.parametrize(
    "text",
    [
        "10,20.5,30,40\nnan,nan,nan,nan\n-1,2,3,4",
        "\ufeffx,y,w,h\r\n10,20.5,30,40\r\n,,,\r\n\r\n-1,2,3,4\r\n\r\n",
        "10\t20.5\t30\t40\t\nNaN\tNaN\tNaN\tNaN\t\n-1\t2\t3\t4\t\n",
        "  10  20.5 30 40\r0 0 0 0\r-1e0 2. +3 4\r",
        "10;20,5;30;40\n;;;\n-1;2;3;4\n",
        "10,\t20.5,\t30,\t40\nnan\n-1, 2, 3, 4\n",
        '"10","20,5","30","40"\n"","","",""\n"-1","2","3","4"\n',
        "Flight 7\n,,,,\n# by our detector\nframe,Width,Height,Left,Top\n0,30,40,10,20.5\n1,,,,\n2,3,4,-1,2\n",
        "# x1 y1 x2 y2\n10 20.5 40 60.5\nnan nan nan nan\n-1 2 2 6\n",
        "frame,time,id,x,y,w,h,score,state\n0,0,1,10,20.5,30,40,1,tracking\n1,1,1,,,,,0,lost\n2,2,1,-1,2,3,4,0,coasting",
    ],
)
def test_files_as_people_save_them(read, text):
    np.testing.assert_array_equal(read(text), EXPECTED)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "holds no boxes"),
        ("1,2,3,4\n1,2,3\n", "line 2.*not 3"),
        ("0,1,2,3,4\n", "line 1.*not 5.*header"),
        ("1,2,3,4\n1,2,three,4\n", "line 2.*'three' is not a number"),
        ("1,2,nan,4\n", "missing"),
        ("1,2,1e999,4\n", "missing"),
        ("1,2,-3,4\n", "negative"),
        ("cx,cy,w,h\n1,2,3,4\n", "must name x, y, w and h"),
        ("x,y,w,h\n1,5,2,3,4\n", "5 values under a header of 4"),
        ("1,2,3,4".encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_bad_file_names_its_cause(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


@given(
    boxes=st.lists(st.tuples(*[st.floats(-1e4, 1e4)] * 2, *[st.floats(0.1, 1e4)] * 2), min_size=1, max_size=5),
    separator=st.sampled_from([",", ", ", ";", "\t", " "]),
    ending=st.sampled_from(["\n", "\r\n", "\n\n"]),
)
def test_any_boxes_survive_saving(read, boxes, separator, ending):
    np.testing.assert_array_equal(read(ending.join(separator.join(map(str, box)) for box in boxes)), boxes)


@given(text=st.text('0123456789,;.\t \n"-enaxywh#', max_size=40))
def test_any_text_gives_sound_boxes_or_an_input_error(read, text):
    try:
        boxes = read(text)
    except InputError:
        return
    assert all(np.isnan(box).all() or (np.isfinite(box).all() and min(box[2:]) > 0) for box in boxes)
