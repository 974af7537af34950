import json
from importlib.resources import files

import cv2
import numpy as np
import pytest

from tracker_ros.data.benchmarks import UAV123_SKIPPED, find_clips
from tracker_ros.data.rendered import Scene
from tracker_ros.errors import InputError

BOX = "11,21,5,6\n"


def pictures(folder, count, digits=4, first=1):
    """Write pictures whose width is their number plus 8."""
    folder.mkdir(parents=True, exist_ok=True)
    for number in range(first, first + count):
        cv2.imwrite(str(folder / f"{number:0{digits}}.jpg"), np.zeros((8, 8 + number, 3), np.uint8))


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def played(folder):
    return {clip.name: [image.shape[1] - 8 for image in clip.images()] for clip in find_clips(folder)}


def test_videos_and_image_folders_beside_their_boxes(tmp_path):
    scene = Scene(160, 120, frames=4, fps=10)
    scene.save(tmp_path / "car.2.mp4")
    pictures(tmp_path / "stills", 2)
    write(tmp_path / "stills.csv", "x,y,w,h\n,,,\n" + BOX + ",,,\n,,,\n")
    video, stills = find_clips(tmp_path)
    assert (video.name, video.fps, len(list(video.images()))) == ("car.2", 10, 4)
    np.testing.assert_allclose(video.truth, scene.clip().truth, atol=0.01)
    np.testing.assert_array_equal(stills.truth, [[np.nan] * 4, [11, 21, 5, 6]])
    assert [clip.name for clip in find_clips(tmp_path, ["st*"])] == ["stills"]


def test_otb_with_its_special_sequences(tmp_path):
    for name, count, first in [
        ("David", 302, 1),
        ("Diving", 3, 1),
        ("Jogging", 2, 1),
        ("Human4", 2, 1),
        ("Blur", 2, 247),
    ]:
        pictures(tmp_path / name / "img", count, first=first)
    for name in ("David", "Diving", "Blur"):
        write(tmp_path / name / "groundtruth_rect.txt", BOX.replace(",", "\t") * 2)
    for name in ("Jogging/groundtruth_rect.1", "Jogging/groundtruth_rect.2", "Human4/groundtruth_rect.2"):
        write(tmp_path / f"{name}.txt", BOX * 2)
    write(tmp_path / "Human4/groundtruth_rect.1.txt", "")
    starts = {"Blur": 247, "David": 300, "Diving": 1, "Human4": 1, "Jogging.1": 1, "Jogging.2": 1}
    assert played(tmp_path) == {name: [start, start + 1] for name, start in starts.items()}
    assert find_clips(tmp_path / "Diving")[0].truth[0].tolist() == [10, 20, 5, 6]


@pytest.mark.parametrize(("name", "fps", "second"), [("UAV123", 30, 415), ("UAV123_10fps", 10, 139)])
def test_uav123_cuts_its_videos_into_parts(tmp_path, name, fps, second):
    pictures(tmp_path / "data_seq" / name / "car16", second + 1, 6)
    pictures(tmp_path / "data_seq" / name / "car1_s", 2, 6)
    for part in ("car16_1", "car16_2", "car1_s"):
        write(tmp_path / "anno" / name / f"{part}.txt", BOX + "NaN,NaN,NaN,NaN\n")
    write(tmp_path / "anno" / name / "att/car16_1.txt", "1,0,0,1,0,0,0,0,1,1,0,0")
    assert played(tmp_path) == {"car1_s": [1, 2], "car16_1": [1, 2], "car16_2": [second, second + 1]}
    clip = find_clips(tmp_path)[0]
    assert (clip.fps, clip.truth[0].tolist(), clip.present.tolist()) == (fps, [10, 20, 5, 6], [True, False])


def test_uav20l_is_read_when_asked_for(tmp_path):
    pictures(tmp_path / "data_seq/UAV123/bike1", 3, 6)
    write(tmp_path / "anno/UAV123/bike1.txt", BOX * 2)
    write(tmp_path / "anno/UAV20L/bike1.txt", BOX * 3)
    assert played(tmp_path) == {"bike1": [1, 2]}
    assert played(tmp_path / "anno/UAV20L") == {"bike1": [1, 2, 3]}


def test_uav123s_starts_are_those_of_the_got10k_toolkit():
    pytest.importorskip("got10k")
    sequences = json.loads((files("got10k") / "datasets/uav123.json").read_text())["UAV123"]
    theirs = {name: each["start_frame"] - 1 for name, each in sequences.items() if each["start_frame"] > 1}
    assert {
        f"{video}_{n}": skip for video, skips in UAV123_SKIPPED.items() for n, skip in enumerate(skips, 2)
    } == theirs


def test_got10k_with_absence_and_its_withheld_test_set(tmp_path):
    val, test = tmp_path / "val/GOT-10k_Val_000001", tmp_path / "test/GOT-10k_Test_000001"
    for folder, lines in ((val, 4), (test, 1)):
        pictures(folder, 4, 8)
        write(folder / "groundtruth.txt", BOX * lines)
        write(folder.parent / "list.txt", folder.name)
    write(val / "absence.label", "0\n1\n0\n0\n")
    write(val / "cover.label", "8\n0\n0\n3\n")
    hidden, known = find_clips(tmp_path)
    assert (known.fps, known.truth[0].tolist(), known.present.tolist()) == (10, [11, 21, 5, 6], [1, 0, 0, 1])
    assert (hidden.withheld, known.withheld, len(hidden)) == (True, False, 4)


def test_lasot_with_its_two_kinds_of_absence(tmp_path):
    folder = tmp_path / "kite/kite-1"
    pictures(folder / "img", 4, 8)
    write(folder / "groundtruth.txt", BOX * 4)
    write(folder / "full_occlusion.txt", "0,1,0,0")
    write(folder / "out_of_view.txt", "0,0,1,0\n")
    (clip,) = find_clips(tmp_path)
    assert (clip.name, clip.truth[0].tolist(), clip.present.tolist()) == ("kite-1", [10, 20, 5, 6], [1, 0, 0, 1])


def test_a_bad_folder_names_its_cause(tmp_path):
    def refusal(*patterns):
        with pytest.raises(InputError) as error:
            find_clips(tmp_path, patterns)
        return str(error.value)

    assert "holds no clips" in refusal()
    Scene(160, 120, frames=3).save(tmp_path / "a.mp4")
    assert "is named 'b*'" in refusal("b*")
    write(tmp_path / "a.txt", BOX * 2)
    assert "2 boxes for 3 frames" in refusal()
    pictures(tmp_path / "more/a", 2)
    write(tmp_path / "more/a.txt", BOX * 2)
    assert "2 clips" in refusal()


def test_the_real_clips_load(clips):
    found = find_clips(clips)
    assert len(found) == len(list(clips.glob("*.mp4")))
    assert all(clip.present[0] for clip in found)
