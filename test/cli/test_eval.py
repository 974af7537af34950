import json
import shutil

import cv2
import numpy as np
import pytest

from tracker_ros.box import Box
from tracker_ros.data import labelled
from tracker_ros.data.benchmarks import find_clips
from tracker_ros.data.rendered import Scene
from tracker_ros.evaluation import runner
from tracker_ros.tracker import Tracker


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clips")
    for seed, name in enumerate(("car", "van")):
        Scene(480, 360, frames=6, fps=10, seed=seed).save(folder / f"{name}.mp4")
    return folder


def test_tables_json_plots_and_result_files(cli, folder, tmp_path):
    status, out, _ = cli("eval", folder, "--reverse", "--composites", "black", "--out", tmp_path / "new")
    report = json.loads((tmp_path / "new/report.json").read_text())
    cases = report["trackers"][0]["cases"]
    auc, (low, high) = cases["clips"]["overall"]["auc"], cases["clips"]["intervals"]["auc"]
    assert (status, report["format"], report["complete"], cases["clips"]["runs"]) == (0, 1, True, 4)
    assert 0.6 < low <= auc <= high
    assert cases["clips"]["overall"]["roc_area"] is None
    assert cases["black"]["overall"]["released_in_time"] == 1
    assert all(text in out for text in (f"{auc:.3f}", "van", "Black", "95% interval"))
    assert (cases["clips"]["model_labelled"], "Model-labelled" in out) == ([], False)
    assert cv2.imread(str(tmp_path / "new/success.png")).std() > 0
    (result,) = tmp_path.glob("new/OTB/*/car.txt")
    np.testing.assert_allclose(
        np.loadtxt(result, delimiter=","), np.loadtxt(folder / "car.txt", delimiter=","), atol=10
    )


def test_model_labelled_clips_are_named(cli, folder, tmp_path):
    clips, car = shutil.copytree(folder, tmp_path / "clips"), find_clips(folder)[0][:2]
    (own := clips / "by-model").mkdir()
    for index, image in enumerate(car.images()):
        cv2.imwrite(str(labelled.frame_path(own, index)), image)
    labelled.write_record(own, len(car), car.fps)
    labelled.write_labels(own, [labelled.Label(Box(*box), labelled.AGREED) for box in car.truth])
    _, out, _ = cli("eval", clips, "--out", tmp_path)
    assert "Model-labelled clips: 1 of 3." in out
    [entry] = json.loads((tmp_path / "report.json").read_text())["trackers"]
    assert entry["cases"]["clips"]["model_labelled"] == ["by-model"]


@pytest.mark.skipif(not hasattr(cv2, "TrackerCSRT_create"), reason="needs opencv-contrib")
def test_a_baseline_shares_the_report_and_latency_drops_frames(cli, folder, tmp_path):
    (tmp_path / "list.txt").write_bytes("\ufeffcar \r\n\r\n".encode())
    words = [
        "--tracker",
        "csrt",
        "--tracker",
        "auto",
        "--clip-list",
        tmp_path / "list.txt",
        "--latency-ms",
        230,
        "--json",
    ]
    trackers = json.loads(cli("eval", folder, *words)[1])["trackers"]
    assert (trackers[0]["tracker"], trackers[0]["cases"]["clips"]["runs"]) == ("csrt", 1)
    assert [each["cases"]["clips"]["per_clip"]["car"]["dropped"] for each in trackers] == [0.4, 0.4]


def test_ctrl_c_reports_the_finished_clips(cli, folder, monkeypatch):
    run = runner.run

    def interrupted(tracker, clip, *rest):
        if clip.name == "van":
            raise KeyboardInterrupt
        return run(tracker, clip, *rest)

    monkeypatch.setattr(runner, "run", interrupted)
    status, out, error = cli("eval", folder, "--json")
    report = json.loads(out)
    assert (status, report["complete"], list(report["trackers"][0]["cases"]["clips"]["per_clip"])) == (
        130,
        False,
        ["car"],
    )
    assert "1 of 2 runs" in error


def test_calibration_is_stored_beside_the_weights_and_then_used(cli, tmp_path):
    weights = shutil.copy(Tracker("kestrel-tiny").weights_path, tmp_path / "mine.safetensors")
    Scene(480, 360, frames=25).save(tmp_path / "car.mp4")
    status, _, error = cli(
        "eval", tmp_path, "--tracker", "kestrel-tiny", "--weights", weights, "--every", 5, "--calibrate"
    )
    assert (status, "24 right and 24 wrong" in error) == (0, True)
    assert 0.1 < Tracker("kestrel-tiny", weights=weights).calibration.midpoint < 0.9


def test_withheld_truth_gives_result_files_only(cli, refusal, tmp_path):
    scene, sequence = Scene(480, 360, frames=3), tmp_path / "test/GOT-10k_Test_000001"
    sequence.mkdir(parents=True)
    for index in range(3):
        cv2.imwrite(str(sequence / f"{index + 1:08}.jpg"), scene.image(index))
    np.savetxt(sequence / "groundtruth.txt", [scene.box(0)], delimiter=",")
    assert "only its first box" in refusal("eval", tmp_path / "test")
    assert cli("eval", tmp_path / "test", "--out", tmp_path / "out")[:2] == (0, "")
    (result,) = tmp_path.glob("out/GOT-10k/*/*/*_001.txt")
    np.testing.assert_allclose(np.loadtxt(result, delimiter=","), scene.clip().truth, atol=10)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("gone", "not a folder"),
        (". --tracker nano", "no tracker 'nano'"),
        (". --tracker nanotrack", "nanotrack"),
        (". --every 0", "between 1 and"),
        (". --out car.txt/report", "is a file"),
        (". --tracker csrt --calibrate", "our own trackers"),
        (". --tracker kestrel --tracker kestrel-tiny --weights a", "exactly one"),
    ],
)
def test_bad_input_gives_one_line(refusal, folder, monkeypatch, words, message):
    monkeypatch.chdir(folder)
    assert message in refusal("eval", *words.split())
