import csv

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tracker_ros.box import Box
from tracker_ros.data.clip_list import Excerpt, default_name, read_list, write_list
from tracker_ros.errors import InputError

HEADER = "clip,source,start,frames,x,y,w,h\n"


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("list").resolve() / "clips.csv"


@pytest.mark.parametrize(
    "text",
    [
        HEADER + 'a,"1,5.mp4",300,90,10,20.5,30,40\nb,b.mp4,0\n',
        "\ufeffsep=;\r\nClip;Source;Start;Frames;X;Y;W;H\r\na;1,5.mp4;300;90;10;20,5;30;40\r\n;;;\r\nb;b.mp4;;;;;;\r\n",
        (
            "Flight 7\n\nx1\ty1\tx2\ty2\tnote\tframes\tstart\tsource\tclip\n"
            "10\t20.5\t40\t60.5\tcar\t90.0\t300\t./1,5.mp4\ta\n# later\n\t\t\t\t\t\t0\tb.mp4\tb"
        ),
    ],
)
def test_lists_as_people_save_them(path, text):
    path.write_bytes(text.encode())
    first = Excerpt("a", path.parent / "1,5.mp4", 300, 90, None, Box(10, 20.5, 30, 40))
    assert read_list(path) == [first, Excerpt("b", path.parent / "b.mp4")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,a.mp4,0,9,1,2,3,4\n", "no header that names source"),
        (HEADER, "lists no clips"),
        (HEADER + "a,a.mp4,0,9,1,2,3\n", "line 2: some of the four values are missing"),
        (HEADER + "a,a.mp4,0,9,1,2,3,4,5\n", "line 2: 9 values under a header of 8"),
        (HEADER + "a,a.mp4,1.000,9\n", "line 2: start must be a whole number in plain digits, not '1.000'"),
        (HEADER + 'a,a.mp4,0,9,"1,410",2,3,4\n', "line 2: '1,410' may be thousands"),
        (HEADER + "a,a.mp4,0,1\n", "at least 2 frames"),
        (HEADER + "a,a.mp4\nA,b.mp4\n", "line 3: an earlier clip is named A"),
        (HEADER + "../a,a.mp4\n", "cannot name a clip's folder"),
        (HEADER + 'a,"a.mp4,0,9,1,2,3,4\nb,b.mp4,0,9,1,2,3,4\n', "line 3: unexpected end"),
        ("format," + HEADER + "2,a,a.mp4\n", "format is 2"),
    ],
)
def test_a_bad_list_names_its_cause(path, text, message):
    path.write_text(text)
    with pytest.raises(InputError, match=message):
        read_list(path)


@given(st.text("=+-@'\";,\t\n #~.é無a1", min_size=1, max_size=12), st.integers(0, 10**6))
def test_any_file_name_survives_and_is_no_formula(path, stem, start):
    source = path.parent / f"{stem}.mp4"
    clips = [Excerpt(default_name(source, start), source, start, 50, "/eye")]
    path.unlink(missing_ok=True)
    write_list(path, clips)
    assert read_list(path) == clips
    with path.open(newline="") as file:
        assert not [cell for row in csv.reader(file) for cell in row if cell.startswith(tuple("=+-@\t\r"))]


@given(st.text('01,;.\t \n"-ax#/', max_size=40))
def test_any_rows_give_clips_or_an_input_error(path, text):
    path.write_text(HEADER + text)
    try:
        clips = read_list(path)
    except InputError:
        return
    assert all(clip.start >= 0 and "/" not in clip.name for clip in clips)
