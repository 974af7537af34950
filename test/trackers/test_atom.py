from dataclasses import replace

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

from test.trackers import reference
from test.trackers.online import checks
from test.trackers.reference import small_frame, uniform
from tracker_ros import Box, Tracker
from tracker_ros.errors import InputError
from tracker_ros.frame import Frame
from tracker_ros.layers.correlation import Correlation, labels
from tracker_ros.runtime import Runtime
from tracker_ros.trackers.atom import gauss_newton
from tracker_ros.trackers.atom.model import UPSAMPLING, Atom
from tracker_ros.trackers.atom.network import Network
from tracker_ros.trackers.contract import Query, Sighting
from tracker_ros.trackers.online.crops import crop
from tracker_ros.trackers.seeded import seeded_weights, stream

GOLDEN, CASES = reference.golden("atom_r18"), reference.recorded_track("atom_r18")
SAMPLES = uniform("train_features", (3, 256, 18, 18)).permute(0, 2, 3, 1)[None]
TEST_SAMPLE = uniform("test_features", (1, 256, 18, 18)).permute(0, 2, 3, 1)[None]
CENTRES = torch.tensor(9 + GOLDEN["label_offsets"][None, :, ::-1] / 16).float()
FILTER = torch.tensor(stream("filter").standard_normal((1, 64, 16)) / 1024).float().transpose(1, 2)
PROJECTION = torch.tensor(stream("projection").standard_normal((1, 64, 256)) / 16).float()


@pytest.fixture(scope="module")
def weights():
    return seeded_weights("atom", reference.official_shapes("atom_r18"))


@pytest.fixture(scope="module")
def exact(weights):
    return Tracker("atom", weights=weights, device="cpu", precision="exact", motion=False)


def scores(samples, filter_, projection):
    return Correlation()(samples, filter_ @ projection)[0, :, :18, :18]


def loss(weights, filter_, projection):
    floored = torch.nn.functional.celu(scores(SAMPLES, filter_, projection), 0.05)
    return (
        weights[0] * (floored - torch.tensor(GOLDEN["labels"])).square().sum((1, 2))
    ).sum() + 0.1 * filter_.square().sum()


def test_it_needs_the_official_keys_except_those_never_run(weights):
    official = reference.official_shapes("atom_r18")
    unused = ("feature_extractor.layer4.", "feature_extractor.fc.")
    assert Atom.shapes("atom") == {key: shape for key, shape in official.items() if not key.startswith(unused)}
    lacking = {key: value for key, value in weights.tensors.items() if key != "bb_regressor.fc3_rt.bn.bias"}
    with pytest.raises(InputError, match=r"1 missing \(bb_regressor.fc3_rt.bn.bias\)"):
        Atom(replace(weights, tensors=lacking), Runtime("cpu", "exact"))


def test_network_reproduces_the_authors_outputs(weights):
    network = checks.folded(Network, weights)
    checks.assert_backbone_and_iou_head(network, GOLDEN)
    pixels, _ = crop(Frame.from_array(small_frame(CASES["mid"], 0)), np.array([159.5, 117.5]), 208, 288)
    *_, features = network.look(torch.tensor(pixels)[None], torch.zeros(1, 16, 256))
    checks.assert_maps(features[0], GOLDEN["clip_features"])


def test_labels_and_upsampling_are_the_authors():
    assert_allclose(labels(CENTRES)[0, :, :18, :18], GOLDEN["labels"], atol=1e-6)
    upsampled = UPSAMPLING @ uniform("score", (18, 18)).numpy() @ UPSAMPLING.T
    assert_allclose(upsampled[::7, ::7], GOLDEN["upsampled"], atol=1e-4)


@pytest.mark.parametrize(("steps", "iterations"), [(1, 3), (1, 10), (6, 10)])
def test_first_frame_learning_is_the_authors(steps, iterations, monkeypatch):
    monkeypatch.setattr(gauss_newton, "FIRST_ITERATIONS", iterations)
    layers, weights = [(FILTER, PROJECTION)], torch.full((1, 3), 1 / 3)
    assert_allclose(scores(TEST_SAMPLE, *layers[0])[0], GOLDEN["score_start"], atol=1e-4)
    for _ in range(steps):
        layers.append(gauss_newton.GaussNewton().first(SAMPLES, CENTRES, weights, *layers[-1]))
    losses = [loss(weights, *pair) + 1e-4 * pair[1].square().sum() for pair in layers]
    assert_allclose(losses, GOLDEN[f"loss_gn{steps}x{iterations}"], atol=1e-4)
    assert_allclose(scores(TEST_SAMPLE, *layers[-1])[0], GOLDEN[f"score_gn{steps}x{iterations}"], atol=1e-4)
    if steps == 6:
        assert_allclose(scores(SAMPLES, *layers[-1])[0], GOLDEN["train_score_gn6x10"], atol=1e-4)


def test_later_learning_is_the_authors():
    weights = torch.tensor([[0.5, 0.3, 0.2]])
    trained = gauss_newton.GaussNewton().later(SAMPLES @ PROJECTION[0].T, CENTRES, weights, FILTER)
    assert_allclose([loss(weights, each, PROJECTION) for each in (FILTER, trained)], GOLDEN["loss_cg5"], atol=1e-4)
    assert_allclose(scores(TEST_SAMPLE, trained, PROJECTION)[0], GOLDEN["score_cg5"], atol=1e-4)


def test_a_solve_with_nothing_to_learn_stays_put():
    trained = gauss_newton.GaussNewton().later(0 * SAMPLES[..., :64], CENTRES, torch.ones(1, 3), 0 * FILTER)
    assert torch.equal(trained, 0 * FILTER)


@pytest.mark.parametrize("clip", CASES)
def test_loop_reproduces_the_authors_tracks(exact, clip, monkeypatch):
    # The solves are ill-conditioned on seeded features. A change in the last bit of the first filter moves the peaks
    # by up to 0.006, and in time a peak to the next pixel.
    checks.assert_recorded_track(exact, CASES[clip], monkeypatch, peak_tolerance=0.015, strict_frames=5)


@pytest.mark.parametrize("runtime", checks.FAST_RUNTIMES)
def test_fast_path_agrees_with_the_exact_one(weights, exact, runtime):
    fast = Atom(weights, runtime())
    difference, overlap = checks.disagreement(fast, exact.model, *checks.recorded_clip(CASES["mid"], 5))
    assert difference < 0.03
    assert overlap > 0.95


def test_a_targets_track_does_not_depend_on_the_others(exact):
    case, tracks = CASES["mid"], []
    for others in ([], [Box(20, 30, 50, 40)]):
        exact.stop()
        for box in (*others, case["init_box"]):
            exact.start(small_frame(case, 0), box)
        tracks.append([exact.update(small_frame(case, t))[-1].box for t in (1, 2)])
    assert_allclose(*tracks, atol=0.01)


def test_with_motion_on_it_trains_by_the_clock_and_at_once_beside_a_distractor(exact):
    model, case = exact.model, CASES["mid"]
    frame, box = Frame.from_array(small_frame(case, 0)), Box(*case["init_box"])
    first = model.remember(frame, box)
    [candidates] = model.look(frame, [Query(first, box, 0.0, None)])

    def learnt(memory, time):
        return model.learn(frame, Sighting(Query(memory, box, time, None), candidates, box, candidates.scores[0]))

    early, due = learnt(first, 9 / 30), learnt(first, 10 / 30)
    assert (early.samples.added, due.samples.added, first.samples.added) == (1, 1, 0)
    assert early.classifier is first.classifier
    assert not torch.equal(due.classifier.filter, first.classifier.filter)
    assert learnt(due, 11 / 30).classifier is due.classifier
    candidates.evidence.map.scores[5, 5] = 0.6 * candidates.scores[0]
    distracted = learnt(first, 1 / 30)
    assert distracted.classifier is not first.classifier
    assert distracted.samples.weights[distracted.samples.newest] > 1.9 * early.samples.weights[early.samples.newest]
