import cv2
import numpy as np
import pytest

from test.data.numbered import number, picture
from tracker_ros.data.benchmarks import find_clips
from tracker_ros.errors import InputError

# Format 1, as users have it on their disks.
RECORD = '{"format": 1, "labels": "model-labelled", "frames": 4, "fps": 10.0}'
ROWS = ["frame,x,y,w,h,state", "0,1,2,3,4,given", "1,5,6,7,8,doubtful", "2,,,,,absent", "3,2.50,2,3,4,agreed"]


@pytest.fixture
def folder(tmp_path):
    (folder := tmp_path / "car").mkdir()
    (folder / "clip.json").write_text(RECORD)
    (folder / "boxes.csv").write_text("\n".join(ROWS))
    for index in range(4):
        cv2.imwrite(str(folder / f"00000{index}.jpg"), picture(index))
    return folder


@pytest.mark.parametrize("rows", [ROWS, [ROWS[0], *ROWS[:0:-1]]], ids=["as written", "sorted otherwise"])
def test_a_doubtful_frame_is_neither_present_nor_absent(folder, rows):
    (folder / "boxes.csv").write_text("\n".join(rows))
    [clip] = find_clips(folder.parent)
    assert (clip.name, clip.fps, clip.model_labelled) == ("car", 10, True)
    np.testing.assert_array_equal(clip.truth, [[1, 2, 3, 4], [np.nan] * 4, [np.nan] * 4, [2.5, 2, 3, 4]])
    assert clip.known.tolist() == clip[::-1].known.tolist()[::-1] == [True, False, True, True]
    assert [*map(number, clip.images())] == [0, 1, 2, 3]


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("boxes.csv", "2,,,,,absent\n", "", "3 rows for 4 frames, and none for frame 2"),
        ("boxes.csv", "2,,,,,", "1,,,,,", "line 4: frame 1 has a row already"),
        ("boxes.csv", "2,,,,,", "2,1,2,3,4,", "line 4: the frame is absent, but has a box"),
        ("boxes.csv", "absent", "given", "line 4: the frame is given, but has no box"),
        ("boxes.csv", "agreed", "fine", "line 5: state must be one of"),
        ("clip.json", '"format": 1', '"format": 2', "its format is 2"),
        ("clip.json", '"fps"', '"rate"', "it lacks 'fps'"),
        ("clip.json", "}", "", "cannot read"),
    ],
)
def test_a_bad_edit_is_named(folder, name, old, new, message):
    (folder / name).write_text((folder / name).read_text().replace(old, new))
    with pytest.raises(InputError, match=message):
        find_clips(folder)


def test_a_missing_frame_is_named(folder):
    (folder / "000002.jpg").unlink()
    with pytest.raises(InputError, match=r"000002\.jpg is missing"):
        find_clips(folder)
