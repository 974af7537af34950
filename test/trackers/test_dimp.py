from dataclasses import replace

import pytest
import torch
from numpy.testing import assert_allclose

from test.trackers import reference
from test.trackers.online import checks
from tracker_ros import Tracker
from tracker_ros.errors import InputError
from tracker_ros.runtime import Runtime
from tracker_ros.trackers.dimp.model import Dimp
from tracker_ros.trackers.dimp.network import Network
from tracker_ros.trackers.seeded import seeded_weights

GOLDEN, CASES = reference.golden("dimp50"), reference.recorded_track("dimp50")


@pytest.fixture(scope="module")
def weights():
    return seeded_weights("dimp", reference.official_shapes("dimp50"))


@pytest.fixture(scope="module")
def exact(weights):
    return Tracker("dimp", weights=weights, device="cpu", precision="exact", motion=False)


@pytest.mark.parametrize("name", ["dimp", "alt"])
def test_it_needs_the_official_keys_except_those_never_run(name):
    official = reference.official_shapes("dimp50")
    unused = ("feature_extractor.layer4.", "feature_extractor.fc.")
    assert Dimp.shapes(name) == {key: shape for key, shape in official.items() if not key.startswith(unused)}


@pytest.mark.parametrize(
    "built_with", [{"score_act": "bentpar"}, {"bin_displacement": 1.0}, {"init_filter_norm": True}]
)
def test_another_variant_with_the_same_keys_is_refused(weights, built_with):
    [(name, value)] = built_with.items()
    with pytest.raises(InputError, match=f"another variant of DiMP: its {name} is {value!r}"):
        Dimp(replace(weights, built_with={"filter_size": 4, **built_with}), Runtime("cpu", "exact"))


def test_network_and_optimiser_reproduce_the_authors_outputs(weights):
    network = checks.folded(Network, weights)
    samples, search = (network.features(maps)[None] for maps in checks.assert_backbone_and_iou_head(network, GOLDEN))
    checks.assert_maps(search[0, 0], GOLDEN["search_clf"])
    boxes = torch.tensor(GOLDEN["template_boxes"]).float()
    centres = (boxes[None, :, :2] + boxes[None, :, 2:] / 2) / 16
    optimiser = network.classifier.filter_optimizer
    label, mask, weight = maps = optimiser.maps(centres)
    assert_allclose(torch.cat(maps), [GOLDEN[f"map_{name}"] for name in "ymv"], atol=1e-4)

    filters = [network.initial_filter(samples[0], boxes).mean(0, keepdim=True)]
    for _ in range(10):
        filters.append(optimiser.descend(samples, centres, torch.full((1, 3), 1 / 3), filters[-1]))
    for filter_, expected_scores, expected_loss in zip(filters, GOLDEN["scores"], GOLDEN["losses"], strict=True):
        assert_allclose(optimiser.correlation(search, filter_)[0, 0], expected_scores, atol=1e-4)
        scores = optimiser.correlation(samples, filter_)
        residuals = weight * (torch.where(scores > 0, scores, mask * scores) - label)
        loss = residuals.square().sum() / 3 + (optimiser.filter_reg * filter_).square().sum()
        assert loss.item() == pytest.approx(expected_loss, abs=1e-4)
    assert_allclose(scores[0], GOLDEN["train_scores"], atol=1e-4)
    checks.assert_maps(filters[0].reshape(4, 4, -1), GOLDEN["filter_init"])
    checks.assert_maps(filters[-1].reshape(4, 4, -1), GOLDEN["filter_final"])
    for _ in range(2):
        filter_ = optimiser.descend(samples, centres, torch.tensor([[0.5, 0.3, 0.2]]), filter_)
    assert_allclose(optimiser.correlation(search, filter_)[0, 0], GOLDEN["score_updated"], atol=1e-4)


@pytest.mark.parametrize("clip", CASES)
def test_loop_reproduces_the_authors_tracks(exact, clip, monkeypatch):
    checks.assert_recorded_track(exact, CASES[clip], monkeypatch, peak_tolerance=1e-3)


@pytest.mark.parametrize("runtime", checks.FAST_RUNTIMES)
def test_fast_path_agrees_with_the_exact_one(weights, exact, runtime):
    fast = Dimp(weights, runtime())
    difference, overlap = checks.disagreement(fast, exact.model, *checks.recorded_clip(CASES["mid"], 4), interval_s=0.4)
    assert difference < 0.04
    assert overlap > 0.8
