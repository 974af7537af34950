"""The got10k package reads the same benchmark folders and our result files, and must arrive at our figures."""

import cv2
import numpy as np
import pytest
from scipy.io import loadmat

from test.evaluation.scripted import run_of
from tracker_ros.data.benchmarks import find_clips
from tracker_ros.evaluation.metrics import score
from tracker_ros.evaluation.runner import Run
from tracker_ros.evaluation.toolkits import write_results


@pytest.fixture
def experiments(monkeypatch):
    module = pytest.importorskip("got10k.experiments")
    for experiment in (module.ExperimentOTB, module.ExperimentGOT10k):
        monkeypatch.setattr(experiment, "plot_curves", lambda *_: None)  # written for an older matplotlib
    return module


def sequence(folder, images, truth_file, frames, random):
    (folder / images).mkdir(parents=True)
    for number in range(1, frames + 1):
        cv2.imwrite(str(folder / images / f"{number:08}.jpg"), np.zeros((120, 160, 3), np.uint8))
    np.savetxt(folder / truth_file, random.integers((1, 1, 10, 10), (140, 100, 50, 50), (frames, 4)), "%d", ",")


def noisy_runs(folder, out, random):
    """Answer near the truth, at times over the image's edge, and at times not at all."""
    runs = []
    for clip in find_clips(folder):
        boxes = (clip.truth + random.normal(0, (9, 9, 2, 2), clip.truth.shape)).round(3)
        boxes[0], boxes[5::7] = clip.truth[0], np.nan
        ones = np.ones(len(clip))
        runs.append(Run(clip, (160, 120), boxes, ones > 0, ones, ones, ones / 50))
        write_results(out, "ours", runs[-1], len(clip))
    return runs


def test_otb_style_figures(experiments, tmp_path):
    random = np.random.default_rng(0)
    for name, frames in (("Bike", 60), ("Car", 25)):
        sequence(tmp_path / "data" / name, "img", "groundtruth_rect.txt", frames, random)
    ours = score(noisy_runs(tmp_path / "data", tmp_path / "out", random))
    # DTB70's experiment is OTB's, without the download.
    experiment = experiments.ExperimentDTB70(str(tmp_path / "data"), report_dir=str(tmp_path / "reports"))
    experiment.result_dir = str(tmp_path / "out/OTB")
    theirs = experiment.report(["ours"])["ours"]["overall"]
    assert 0.1 < ours["auc"] == pytest.approx(theirs["success_score"])
    assert 1 > ours["precision"] == pytest.approx(theirs["precision_score"])
    assert theirs["speed_fps"] == pytest.approx(50)


def test_got10k_figures(experiments, tmp_path):
    random, names = np.random.default_rng(1), ["GOT-10k_Val_000001", "GOT-10k_Val_000002"]
    for name, frames in zip(names, (60, 25), strict=True):
        folder = tmp_path / "data/val" / name
        sequence(folder, "", "groundtruth.txt", frames, random)
        absent = np.arange(frames) % 9 == 8
        for label, values in (("absence", absent), ("cover", 8 * ~absent), ("cut_by_image", absent)):
            np.savetxt(folder / f"{label}.label", values, "%d")
        (folder / "meta_info.ini").write_text("[METAINFO]\nresolution: (160, 120)")
    (tmp_path / "data/val/list.txt").write_text("\n".join(names))
    ours = score(noisy_runs(tmp_path / "data", tmp_path / "out", random))
    folders = {"result_dir": str(tmp_path / "out"), "report_dir": str(tmp_path / "reports")}
    theirs = experiments.ExperimentGOT10k(str(tmp_path / "data"), "val", **folders).report(["ours"])["ours"]["overall"]
    assert 0.1 < ours["ao"] == pytest.approx(theirs["ao"])
    assert 0 < ours["sr50"] == pytest.approx(theirs["sr"])


def test_the_matlab_file_is_a_cell_array_of_one_struct_with_a_row_per_frame(tmp_path):
    write_results(tmp_path, "ours", run_of("xxx", "TW."), frames=4)
    cells = loadmat(tmp_path / "results_OPE/clip_ours.mat")["results"]
    assert (cells.dtype, cells.shape) == (object, (1, 1))
    result = cells[0, 0][0, 0]
    assert (result["type"].item(), result["len"].item()) == ("rect", 4)
    assert result["res"].tolist() == [[0, 0, 0, 0], [10, 10, 20, 20], [70, 70, 20, 20], [0, 0, 0, 0]]
