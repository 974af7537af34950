import csv
import signal

import cv2
import pytest

from test.data.bags import EPOCH_NS, STEP_NS, record
from tracker_ros.box import iou
from tracker_ros.data.bag_reader import Bag
from tracker_ros.data.rendered import Scene
from tracker_ros.data.video import Video
from tracker_ros.tracker import Tracker

SCENE = Scene(480, 360, frames=6, vehicles=2)
BOX, SECOND_BOX = (",".join(f"{value:.1f}" for value in SCENE.box(0, vehicle)) for vehicle in (0, 1))


@pytest.fixture
def video(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return SCENE.save("in.mp4")


def rows_of(text):
    assert text.startswith("frame,time,id,x,y,w,h,score,state\n")
    return list(csv.DictReader(text.splitlines()))


def follows(row):
    return iou([float(row[key]) for key in "xywh"], SCENE.box(int(row["frame"]), int(row["id"]) - 1)) > 0.6


def test_two_targets_through_a_video(cli, video, tmp_path):
    status, out, _ = cli("track", video, "--box", BOX, "--box", SECOND_BOX, "--out", "a.csv", "--video", "a.mp4")
    rows = rows_of((tmp_path / "a.csv").read_text())
    assert (status, out) == (0, "")
    assert [(row["frame"], row["id"]) for row in rows] == [(str(n), target) for n in range(6) for target in "12"]
    assert all(follows(row) and row["state"] == "tracking" for row in rows)
    assert float(rows[-1]["time"]) == pytest.approx(5 / 30, abs=1e-5)
    assert len(list(Video("a.mp4"))) == 6


def test_a_bag_in_and_a_bag_out(cli, tmp_path):
    images = [image for _, image in SCENE]
    bag = record(tmp_path / "in", images, {"/raw": "nv12", "/other": "mono8"}, "SQLITE3", damaged=[2])
    status, out, error = cli("track", bag, "--topic", "/raw", "--box", BOX, "--bag", tmp_path / "out", "--no-motion")
    assert status == 0
    assert [int(row["frame"]) for row in rows_of(out) if follows(row)] == [0, 1, 3, 4, 5]
    assert "Skipped 1 damaged" in error
    assert [shot.stamp_ns for shot in Bag(tmp_path / "out")] == [EPOCH_NS + n * STEP_NS for n in (0, 1, 3, 4, 5)]


def test_a_lost_target_has_no_box_and_a_bad_image_costs_no_earlier_row(cli, tmp_path):
    for number in range(4):
        cv2.imwrite(str(tmp_path / f"{number}.png"), SCENE.image(0) * (number == 0))
    (tmp_path / "4.png").write_bytes(b"junk")
    status, out, error = cli("track", tmp_path, "--box", BOX, "--fps", 1)
    last = rows_of(out)[-1]
    assert (status, last["frame"], last["state"], [last[key] for key in "xywh"]) == (1, "3", "lost", [""] * 4)
    assert error.endswith("4.png is not a readable image\n")


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_an_interruption_leaves_whole_files(cli, video, tmp_path, monkeypatch, stop):
    update = Tracker.update

    def interrupted(self, image, time, **options):
        if time > 0.09:
            signal.raise_signal(stop)
        return update(self, image, time, **options)

    monkeypatch.setattr(Tracker, "update", interrupted)
    status, _, _ = cli("track", video, "--box", BOX, "--out", "a.csv", "--video", "a.mp4", "--bag", "bag")
    assert status == 130
    assert (
        len(rows_of((tmp_path / "a.csv").read_text()))
        == len(list(Video("a.mp4")))
        == len(list(Bag(tmp_path / "bag")))
        == 3
    )


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("gone.mp4 --box 1,1,9,9", "gone.mp4 does not exist"),
        ("in.mp4", "required: --box"),
        ("in.mp4 --box 1,2,3", "not four numbers"),
        ("in.mp4 --box 1,1,0,9", "empty"),
        ("in.mp4 --box nan,1,9,9", "not finite"),
        ("in.mp4 --box -50,1,9,9", "outside the 480x360 image"),
        ("in.mp4 --box 1,1,9,9 --tracker kestral", "no tracker 'kestral'"),
        ("in.mp4 --box 1,1,9,9 --weights gone.safetensors", "gone.safetensors"),
        ("in.mp4 --box 1,1,9,9 --tracking-score 2", "between 0 and 1"),
        ("in.mp4 --box 1,1,9,9 --topic /image", "applies to a bag"),
        ("in.mp4 --box 1,1,9,9 --video ./in.mp4", "it is an input"),
        ("in.mp4 --box 1,1,9,9 --out link.csv", "it is an input"),
        ("in.mp4 --box 1,1,9,9 --out a.mp4 --video a.mp4", "different names"),
        ("in.mp4 --box 1,1,9,9 --video a.gif", "must end in"),
        ("in.mp4 --box 1,1,9,9 --out no/a.csv", "does not exist"),
        ("in.mp4 --box 1,1,9,9 --out .", "is a folder"),
        ("in.mp4 --box 1,1,9,9 --bag .", "exists already"),
    ],
)
def test_bad_input_gives_one_line_and_touches_no_file(refusal, tmp_path, video, words, message):
    (tmp_path / "earlier.csv").write_text("results")
    (tmp_path / "link.csv").symlink_to(video)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert message in refusal("track", "--out", "earlier.csv", *words.split())
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
