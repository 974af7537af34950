"""On seeded weights at a tiny size. test/test_own_footage.py checks real labels against the truth."""

import json
import os
from dataclasses import replace

import pytest
import torch
from numpy.testing import assert_allclose

from test.data.bags import record
from test.data.numbered import number, picture, write_video
from test.trackers.sam2_extra import require_transformers
from tracker_ros.cli import label as command
from tracker_ros.data.benchmarks import find_clips
from tracker_ros.data.video import Video
from tracker_ros.runtime import Runtime
from tracker_ros.trackers.sam2.model import Sam2
from tracker_ros.trackers.seeded import seeded_weights
from tracker_ros.training.labelling import LabelSettings, checking
from tracker_ros.training.labelling.draft import claim
from tracker_ros.training.labelling.labeller import Labeller

require_transformers()

BOX = "10,10,60,40"


@pytest.fixture(scope="module")
def labeller():
    weights = seeded_weights("sam2")
    present = {"mask_decoder.pred_obj_score_head.proj_out.bias": torch.tensor([5.0])}
    return Labeller(
        replace(weights, tensors=weights.tensors | present), Runtime("cpu", "exact"), LabelSettings(image_px=64)
    )


@pytest.fixture
def label(cli, labeller, tmp_path, monkeypatch):
    """Run the command in a folder that has a.mp4. The model is loaded once for all tests."""

    def load(_, settings):
        monkeypatch.setattr(labeller, "_settings", settings)
        return labeller

    monkeypatch.setattr(command, "_load", load)
    monkeypatch.chdir(tmp_path)
    write_video(tmp_path / "a.mp4", range(40))
    return lambda *words, out="labels": cli("label", *words, "--out", out, "--image-px", 64)


def one(label, *words, box=BOX):
    return label("a.mp4", "--box", box, "--frames", 2, "--name", "car", *words)


def test_a_list_is_labelled_past_its_slips(label, tmp_path):
    record(tmp_path / "bag", [*map(picture, range(100, 110))], {"/eye": "jpeg", "/other": "jpeg"})
    rows = [f"video,a.mp4,,20,5,{BOX}", f"bag,bag,/eye,6,,{BOX}", "unboxed,a.mp4,,0,9"]
    slips = [f"gone,b.mp4,,0,9,{BOX}", "outside,a.mp4,,0,9,500,0,9,9", f"late,a.mp4,,40,9,{BOX}"]
    (tmp_path / "clips.csv").write_text("\n".join(["clip,source,topic,start,frames,x,y,w,h", *slips, *rows]))
    status, out, error = label("clips.csv", "--every", 2)
    assert (status, len(out.splitlines())) == (1, 2)
    for message in (
        "Passing over 1 of 6",
        "b.mp4 does not exist",
        "lies outside",
        "has 40 frames",
        "3 of 5 clips failed",
    ):
        assert message in error
    assert sorted(os.listdir("labels")) == ["bag", "video"]
    bag, video = find_clips("labels")
    assert ([*map(number, bag.images())], [*map(number, video.images())]) == ([106, 108], [20, 22, 24])
    assert (video.fps, video.truth[0].tolist(), video.model_labelled) == (5, [10, 10, 60, 40], True)
    assert Video("labels/video/preview.mp4").length == 3
    assert json.loads((tmp_path / "labels/video/clip.json").read_text())["format"] == 1


def test_a_stopped_run_goes_on_from_its_last_window_to_the_same_labels(label, tmp_path, monkeypatch):
    monkeypatch.setattr(checking, "WINDOW", 3)
    words, advance, memories, stop = ("a.mp4", "--box", BOX, "--frames", 7), Sam2.advance, [], None

    def watched(model, frame, memory):
        if len(memories) == stop:
            raise KeyboardInterrupt
        memories.append((memory.frames, float(sum(each.sum() for each in (*memory.masks, *memory.pointers)))))
        return advance(model, frame, memory)

    monkeypatch.setattr(Sam2, "advance", watched)
    assert label(*words, out="whole")[0] == 0
    whole, memories = memories, []
    second_window = [frames for frames, _ in whole].index(4)
    stop = second_window + 1
    assert label(*words)[0] == 130
    assert os.listdir("labels") == [".a_000000.draft"]
    (tmp_path / "labels/.a_000000.draft/.half-written").mkdir()
    memories, stop = [], None
    assert label(*words)[0] == 0
    assert_allclose(memories, whole[second_window:], rtol=1e-5)
    assert len({(tmp_path / out / "a_000000/boxes.csv").read_text() for out in ("whole", "labels")}) == 1
    assert os.listdir("labels") == ["a_000000"]
    assert {*os.listdir("labels/a_000000")} == {*os.listdir("whole/a_000000")}


def test_only_unedited_model_labels_are_replaced_and_only_when_asked(label, tmp_path):
    boxes, preview = tmp_path / "labels/car/boxes.csv", tmp_path / "labels/car/preview.mp4"
    assert "car: labelled" in one(label)[1]
    assert "car: kept" in one(label)[1]
    assert "another box: replace it with --redo" in one(label, box="5,5,50,50")[2]
    assert "car: labelled" in one(label, "--redo", box="5,5,50,50")[1]
    assert "0,5.00,5.00,50.00,50.00,given" in boxes.read_text()

    (notes := boxes.with_name("notes.txt")).touch()
    assert "has been edited since" in one(label, "--redo")[2]
    notes.unlink()
    boxes.write_text(edited := "frame,x,y,w,h,state\n0,5,5,50,50,given\n1,,,,,absent\n")
    assert "has been edited since" in one(label, "--redo")[2]
    os.utime(preview, (0, 0))
    assert "kept, 2 frames: 1 given, 1 absent" in one(label, "--redo", box="5,5,50,50")[1]
    assert (boxes.read_text(), preview.stat().st_mtime > 0) == (edited, True)


@pytest.mark.parametrize("name", ["car.txt", "car.csv", "car/groundtruth.txt"])
def test_a_persons_labels_are_left_alone(label, tmp_path, name):
    (path := tmp_path / "labels" / name).parent.mkdir(parents=True)
    path.write_text("1,2,3,4")
    status, _, error = one(label, "--redo")
    assert (status, path.read_text(), len(os.listdir("labels"))) == (1, "1,2,3,4", 1)
    assert "give the clip another name" in error


def test_a_folder_whose_name_is_not_utf8_is_refused_before_the_work(label):
    status, _, error = label("a.mp4", "--box", BOX, out=os.fsdecode(b"caf\xe9"))
    assert (status, "is not UTF-8" in error, os.listdir()) == (1, True, ["a.mp4"])


def test_two_runs_do_not_share_a_draft(label, tmp_path):
    with claim(tmp_path / "labels/car"):
        assert "another run is labelling it" in one(label)[2]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["a.mp4"], "or else --box"),
        (["clips.csv", "--start", 3], "--start goes with --box"),
        (["clips.csv"], "has a box yet"),
        (["a.mp4", "--box", BOX, "--name", "../up"], "cannot name a clip's folder"),
        (["a.mp4", "--box", BOX, "--every", 50], "only 1 frame to label"),
        (["a.mp4", "--box", BOX, "--start", 39], "only 1 frame to label"),
        (["b.mp4"], "b.mp4 does not exist"),
    ],
)
def test_refusals(label, tmp_path, words, message):
    (tmp_path / "clips.csv").write_text("source,start,frames,x,y,w,h\na.mp4")
    status, _, error = label(*words)
    assert (status, list(tmp_path.glob("labels/*"))) == (1, [])
    assert message in error
