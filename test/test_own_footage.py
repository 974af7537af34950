"""The guide. test/ros/test_own_footage.py runs its last command."""

import json

import pytest
from safetensors import safe_open

from test.guide import REAL_WEIGHTS, followed, scene_of
from tracker_ros.box import iou
from tracker_ros.data.benchmarks import find_clips


@pytest.mark.skipif(not REAL_WEIGHTS, reason="run `hf download facebook/sam2.1-hiera-tiny model.safetensors`")
def test_the_labels_are_on_the_target():
    folder, _ = followed()
    for name, count, every in (("labels", 2, 3), ("test-labels", 1, 1)):
        clips = find_clips(folder / name)
        assert len(clips) == count
        for clip in clips:
            scene = scene_of(folder / name / clip.name)
            assert iou(clip.truth, scene.clip().truth[::every]).min() > 0.8


def test_the_weights_say_that_their_labels_are_a_models_and_are_measured():
    folder, printed = followed()
    with safe_open(folder / "my.safetensors", "pt") as file:
        [data] = json.loads(file.metadata()["tracker_ros"])["training"]["data"]
    assert data["model_labelled"] == 2
    for report in printed[-2:]:
        [row] = [line.split() for line in report.splitlines() if line.startswith("b_000000")]
        assert float(row[1]) > 0.6  # AUC
