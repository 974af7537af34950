import cv2
import pytest

from tracker_ros.data.benchmarks import find_clips
from tracker_ros.errors import InputError
from tracker_ros.evaluation import BASELINES
from tracker_ros.evaluation.baselines import Baseline
from tracker_ros.evaluation.metrics import score
from tracker_ros.evaluation.runner import run

pytestmark = pytest.mark.skipif(
    not all(hasattr(cv2, f"{name}_create") for name, _ in BASELINES.values()),
    reason="needs opencv-contrib 4.9 or later",
)


@pytest.mark.parametrize("name", BASELINES)
def test_each_follows_a_real_pedestrian(clips, name):
    if not (clips.parent / "peers").is_dir():
        pytest.skip("needs the baselines' ONNX files in a folder named peers, beside the clips")
    (clip,) = find_clips(clips, ["otb-Crossing"])
    assert score([run(Baseline(name, clips.parent / "peers"), clip[:15])])["auc"] > 0.5


def test_missing_or_damaged_files_are_named(tmp_path):
    with pytest.raises(InputError, match=r"vittrack_2023sep\.onnx.*--baseline-weights"):
        Baseline("vittrack", tmp_path)
    (tmp_path / "object_tracking_vittrack_2023sep.onnx").write_bytes(b"junk")
    with pytest.raises(InputError, match="cannot load"):
        Baseline("vittrack", tmp_path)
