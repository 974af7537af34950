import copy
import json
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from test.training import footage
from tracker_ros.data.training_sets import read_training_set
from tracker_ros.errors import InputError

SMALL_PACK = footage.pack_files(1, 2)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.text(max_size=2), inner, max_size=2),
    max_leaves=5,
)


def refusal(path):
    with pytest.raises(InputError) as error:
        read_training_set(path)
    return str(error.value)


@pytest.mark.parametrize("folder", ["", "zipped folder/"])
def test_a_pack_gives_stills_with_masks_and_clips_with_their_rate(tmp_path, folder):
    footage.write_pack(tmp_path / "a.zip", folder=folder, stills=1)
    still, clip = read_training_set(tmp_path)
    [image] = still.read([0])
    assert (still.size, still.model_labelled, still.subjects[0].mask_id) == (footage.SIZE, True, 7)
    assert ((image[..., 3] == 7) == (image[..., :3] == footage.RED).all(2)).all()
    assert (len(clip), clip.fps, clip.subjects[0].boxes[5].tolist()) == (8, 10, footage.box_at(5))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda index, files: files.pop("clip/6.webp"), "entry 6 of index.json: clip/6.webp is missing"),
        (lambda index, files: files.pop("stills/2.png"), "stills/2.png is missing"),
        (
            lambda index, files: files.update({"clip/6.webp": files["clip/6.webp"][:40]}),
            "clip/6.webp is not a readable",
        ),
        (lambda index, files: index[6]["tracks"][0]["boxes"].pop(), "7 boxes for 8 frames"),
        (lambda index, files: index[0]["tracks"][0].update(id=255), "between 0 and 254, not 255"),
        (lambda index, files: index[0]["tracks"][0].update(boxes=[[1, None, 9, 9]]), "neither null nor x, y, w, h"),
        (lambda index, files: index[1].pop("dataset"), "entry 1 of index.json: it has no 'dataset'"),
    ],
)
def test_a_fault_in_a_pack_is_named(tmp_path, spoil, message):
    index, files = footage.pack_files()
    spoil(index, files)
    assert message in refusal(footage.write_pack(tmp_path / "a.zip", index, files))


def test_a_pack_that_is_cut_short_is_named(tmp_path):
    path = footage.write_pack(tmp_path / "a.zip")
    path.write_bytes(path.read_bytes()[:-30])
    assert "a.zip is damaged, cut short" in refusal(path)


@pytest.mark.parametrize(
    ("file", "images", "given"),
    [
        ("annotations/instances_train2017.json", "train2017", ""),
        ("annotations/instances_train2017.json", "images/train2017", "annotations/instances_train2017.json"),
        ("annotations/instances_default.json", "images", ""),
        ("_annotations.coco.json", "", ""),
        ("result.json", "images", "result.json"),
    ],
)
def test_coco_gives_boxes_and_masks_but_no_crowds(tmp_path, file, images, given):
    reels = read_training_set(footage.write_coco(tmp_path, file=file, images=images) / given)
    [subject], [image] = reels[2].subjects, reels[2].read([0])
    assert (len(reels), subject.category, subject.boxes.tolist()) == (3, "block", [footage.box_at(2)])
    rows, columns = np.nonzero(image[..., 3] == subject.mask_id)
    found = columns.min(), rows.min(), np.ptp(columns) + 1, np.ptp(rows) + 1
    assert found == pytest.approx(footage.box_at(2), abs=1)


def test_a_missing_picture_of_coco_is_named(tmp_path):
    (footage.write_coco(tmp_path) / "train2017/0.png").unlink()
    assert "train2017/0.png is missing" in refusal(tmp_path)
    shutil.rmtree(tmp_path / "train2017")
    assert "cannot find 0.png" in refusal(tmp_path)


@pytest.fixture(scope="module")
def coco(tmp_path_factory):
    return footage.write_coco(tmp_path_factory.mktemp("coco"))


@given(st.data(), VALUES)
def test_any_value_anywhere_in_the_labels_is_read_or_refused(coco, data, value):
    labels, (index, files) = footage.coco_labels(), copy.deepcopy(SMALL_PACK)
    for entry in (labels["images"][0], labels["annotations"][0]), (index[0], index[1]["tracks"][0]):
        entry = data.draw(st.sampled_from(entry))
        entry[data.draw(st.sampled_from(sorted(entry)))] = value
    (coco / "annotations/other_train2017.json").write_text(json.dumps(labels))
    for path in (coco / "annotations/other_train2017.json", footage.write_pack(coco / "a.zip", index, files)):
        try:
            reels, problem = read_training_set(path), ""
        except InputError as error:
            reels, problem = [], str(error)
        assert reels or str(coco) in problem
        assert all(subject.boxes.shape == (len(reel), 4) for reel in reels for subject in reel.subjects)


@pytest.mark.parametrize("lasot", [False, True])
def test_got10k_and_lasot_give_a_reel_for_each_clip(tmp_path, lasot):
    (tmp_path / "download.zip").touch()
    reels = read_training_set(footage.write_got10k(tmp_path, lasot=lasot))
    assert [(len(reel), reel.fps) for reel in reels] == [(12, 30 if lasot else 10)] * 2
    assert reels[1].subjects[0].boxes[4].tolist() == footage.box_at(4)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda clip: (clip / "00000005.png").unlink(), "000001/00000005.png is missing"),
        (lambda clip: (clip / "groundtruth.txt").write_text("1,1,5,5\n" * 3), "groundtruth.txt has 3 boxes for 12"),
        (lambda clip: (clip / "groundtruth.txt").write_text("1,1,5,5\n"), "has only its first box"),
        (lambda clip: (clip / "groundtruth.txt").unlink(), "000001 holds frames, but their boxes are missing"),
        (lambda clip: [path.unlink() for path in list(clip.iterdir())], "000001 is empty"),
    ],
)
def test_a_fault_in_a_folder_of_clips_is_named(tmp_path, spoil, message):
    spoil(footage.write_got10k(tmp_path) / "train/GOT-10k_Train_000001")
    assert message in refusal(tmp_path)


def test_what_is_no_training_set_is_named(tmp_path):
    assert "is empty" in refusal(tmp_path)
    assert "does not exist" in refusal(tmp_path / "nothing")
    (tmp_path / "flight.mp4").touch()
    assert "for clips, give their folder" in refusal(tmp_path / "flight.mp4")
