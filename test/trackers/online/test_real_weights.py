"""Reduced precision on a trained backbone and real footage, whose outliers seeded weights do not have."""

import pytest

from test.trackers.online import checks
from tracker_ros.data.benchmarks import find_clips
from tracker_ros.runtime import Runtime
from tracker_ros.trackers import model_class
from tracker_ros.trackers.seeded import seeded_weights


@pytest.mark.parametrize("runtime", checks.FAST_RUNTIMES)
@pytest.mark.parametrize(("name", "backbone"), [("atom", "timm/resnet18.a1_in1k"), ("dimp", "timm/resnet50.a1_in1k")])
def test_fast_scores_agree_with_exact_ones_on_an_imagenet_backbone(name, backbone, runtime, clips):
    trained, weights = checks.hub_weights(backbone), seeded_weights(name)
    weights.tensors.update({f"feature_extractor.{key}": value for key, value in trained.items()})
    [clip] = (clip[:9:3] for clip in find_clips(clips, ["*Gull1"]))
    models = (model_class(name)(weights, each) for each in (runtime(), Runtime("cpu", "exact")))
    difference, overlap = checks.disagreement(*models, clip.images(), clip.truth, interval_s=0.7)
    assert difference < 0.04
    assert overlap > 0.8
