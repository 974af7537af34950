import os
from contextlib import closing

import cv2
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from test.data.bags import record
from test.data.numbered import number, picture, write_video
from tracker_ros.data.footage import find_footage, open_footage
from tracker_ros.errors import InputError

FRAMES = 60


@pytest.fixture(scope="module", params=["a.mp4", "a.mkv", "a.avi", "unindexed.ts", "bag", "images"])
def source(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("footage") / request.param
    if path.suffix:  # FFmpeg goes by the content, and we by the name
        return write_video(path.with_suffix(path.suffix.replace("ts", "mp4")), range(FRAMES)).rename(path)
    if path.name == "bag":
        return record(path, [*map(picture, range(FRAMES))], {"/eye": "jpeg"})
    path.mkdir()
    for index in range(FRAMES):
        cv2.imwrite(str(path / f"{index}.png"), picture(index))
    return path


@settings(max_examples=10)
@given(
    st.lists(st.builds(range, st.integers(0, FRAMES - 1), st.integers(1, FRAMES + 9), st.integers(1, 9)), max_size=4)
)
def test_any_stretches_in_any_order_give_exactly_their_frames(source, stretches):
    with closing(open_footage(source)) as footage:
        assert footage.length == FRAMES
        for numbers in stretches:
            assert [number(frame.pixels()) for frame in footage.read(numbers)] == [n for n in numbers if n < FRAMES]


def test_a_damaged_frame_of_a_bag_is_passed_over(tmp_path):
    bag = record(tmp_path / "bag", [*map(picture, range(5))], {"/eye": "jpeg"}, damaged={0, 3})
    with closing(open_footage(bag)) as footage:
        assert [number(frame.pixels()) for frame in footage.read(range(5))] == [1, 2, 4]


def test_a_search_finds_each_recording_once_and_nothing_else(tmp_path):
    wanted = ["bag/metadata.yaml", "card/DJI_2.MP4", "card/DJI_10.MP4", "crashed/a.mcap"]
    for name in [*wanted, "bag/a.mcap", "card/._a.mp4", "photos/1.jpg", "labels/a/clip.json", "labels/a/preview.mp4"]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "card/loop").symlink_to(tmp_path)
    found = find_footage([tmp_path, tmp_path / "card/DJI_2.MP4"], pytest.fail)
    assert [str(path.relative_to(tmp_path)) for path in found] == ["bag", *wanted[1:]]
    assert find_footage([tmp_path / "photos"], pytest.fail) == [tmp_path / "photos"]
    with pytest.raises(InputError, match="labels holds no videos"):
        find_footage([tmp_path / "labels"], pytest.fail)


def test_a_name_that_is_not_utf8_is_refused(tmp_path):
    path = write_video(tmp_path / "a.mp4", range(3)).rename(tmp_path / os.fsdecode(b"\xe9.mp4"))
    with pytest.raises(InputError, match="not plain UTF-8 text: rename it"):
        open_footage(path)
