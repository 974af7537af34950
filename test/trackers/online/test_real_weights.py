"""Reduced precision on a trained backbone and real footage, whose outliers seeded weights do not have."""

import pytest

from test.trackers.online import checks
from tracker_ros.data.benchmarks import find_clips
from tracker_ros.runtime import Runtime
from tracker_ros.trackers import model_class
from tracker_ros.trackers.seeded import seeded_weights
from tracker_ros.weights.files import load_weights


@pytest.mark.parametrize("runtime", checks.FAST_RUNTIMES)
@pytest.mark.parametrize("name", ["atom", "dimp"])
def test_fast_scores_agree_with_exact_ones_on_trained_weights(name, runtime, clips):
    weights = load_weights(name) if name == "atom" else seeded_weights(name)
    if name == "dimp":
        trained = checks.hub_weights("timm/resnet50.a1_in1k")
        weights.tensors.update({f"feature_extractor.{key}": value for key, value in trained.items()})
    [clip] = (clip[:9:3] for clip in find_clips(clips, ["*Gull1"]))
    models = (model_class(name)(weights, each) for each in (runtime(), Runtime("cpu", "exact")))
    difference, overlap = checks.disagreement(*models, clip.images(), clip.truth, interval_s=0.7)
    assert difference < 0.04
    assert overlap > 0.8
