from dataclasses import replace

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

from test.trackers import reference
from test.trackers.reference import FAST_DEVICES, look, small_frame
from test.weights import checkpoints
from tracker_ros import Box, Tracker
from tracker_ros.cli import main
from tracker_ros.frame import Frame
from tracker_ros.layers.folding import load_network, stored_shapes
from tracker_ros.runtime import Runtime
from tracker_ros.trackers.contract import Query, Sighting
from tracker_ros.trackers.cttrack import model as cttrack
from tracker_ros.trackers.cttrack.decoder import MaskedDecoder, pooled_tokens, target_square
from tracker_ros.trackers.cttrack.model import CTTrack
from tracker_ros.trackers.cttrack.network import BASE, Network, Variant
from tracker_ros.trackers.seeded import seeded_weights
from tracker_ros.weights.files import load_weights

CASES = reference.recorded_track("cttrack_b")
IMAGE, TARGET = small_frame(CASES["mid"], 0), Box(*CASES["mid"]["init_box"])
FRAME = Frame.from_array(IMAGE)


@pytest.fixture(scope="module")
def weights():
    return seeded_weights("cttrack-b", reference.official_shapes("cttrack_b"))


@pytest.fixture
def small(monkeypatch):
    """Makes weights for a network that is cut down to one narrow block."""
    variant = Variant(64, 1)
    monkeypatch.setitem(cttrack.VARIANTS, "cttrack-b", variant)
    return lambda **changes: seeded_weights("cttrack-b", stored_shapes(lambda: Network(variant._replace(**changes))))


def golden_crops(name, count=1, side=128):
    return reference.as_pixels(reference.uniform(name, (count, 3, side, side)))


def exact(weights):
    return CTTrack(weights, Runtime("cpu", "exact"))


def learnt(model, memory, score):
    return model.learn(FRAME, Sighting(Query(memory, TARGET, 0, None), None, Box(20, 30, 40, 50), score))


@pytest.mark.parametrize("size", ["b", "l"])
def test_keys_are_the_authors(size):
    ours = {key: shape for key, shape in CTTrack.shapes(f"cttrack-{size}").items() if not key.endswith("_tracked")}
    assert ours == reference.official_shapes(f"cttrack_{size}")


def test_network_reproduces_the_authors_outputs(weights):
    golden, network = reference.golden("cttrack_b"), load_network(lambda: Network(BASE), weights).fold()
    parts = reference.outputs_of(network, tokens="backbone", head="box_head.conv1_tl")
    cache, search = network.encode(*golden_crops("template", 2).split(1)), golden_crops("search", side=320)
    [logits] = network.search(search, cache)
    ours = (golden["token_rows"] == 0) | (golden["token_rows"] > 128)  # the templates' tokens are not kept
    rows = np.maximum(golden["token_rows"][ours] - 128, 0)
    assert_allclose(parts["tokens"][0, rows], golden["tokens_out"][ours], atol=1e-3)
    assert_allclose(parts["head"][0, :4], golden["head_conv1_tl"], atol=1e-3)
    assert_allclose(logits, np.append(golden["corner_logits"], golden["score_logit"]), atol=1e-3)
    gated = golden["gated_corner_logits"].ravel()
    assert_allclose(network.gated_search(search, cache)[0, :-1], gated, atol=1e-4 * np.abs(gated).max())


def test_masked_decoder_reproduces_the_authors_losses(weights, monkeypatch):
    backbone, decoder = load_network(lambda: Network(BASE), weights).backbone, MaskedDecoder(768, 512, 8)
    parts = torch.nn.ModuleDict({"decoder": decoder}).requires_grad_(False)
    parts.load_state_dict(seeded_weights("cttrack-b", stored_shapes(lambda: parts)).tensors)
    cache, templates = backbone.encode(*golden_crops("template", 2).split(1))
    cells = backbone(golden_crops("search", side=320), cache)[:, 1:]
    pooled = pooled_tokens(cells, 20, target_square(torch.tensor([[0.4, 0.35, 0.62, 0.53]])))
    tokens = torch.cat([*backbone.norm(templates).chunk(2, 1), pooled])
    monkeypatch.setattr(torch, "rand", lambda shape, device: reference.uniform("mask", (1, 64), 0, 1).expand(shape))
    errors = decoder(tokens, torch.cat([golden_crops("template", 2), golden_crops("target")]))
    assert_allclose(errors, reference.golden("cttrack_b")["decoder_losses"], atol=1e-4)


def test_loop_reproduces_the_authors_tracks(weights, monkeypatch):
    tracker = Tracker("cttrack-b", weights=weights, device="cpu", precision="exact", motion=False)
    for case in CASES.values():
        monkeypatch.setattr(cttrack, "REFRESH_FRAMES", case["update_interval"])
        tracker.stop()
        tracker.start(small_frame(case, 0), Box(*case["init_box"]))
        for recorded in case["frames"]:
            [track] = tracker.update(small_frame(case, recorded["t"]))
            assert_allclose(track.box, recorded["box"], atol=0.01)
            assert np.log(track.raw_score / (1 - track.raw_score)) == pytest.approx(recorded["score_logit"], abs=1e-3)


@pytest.mark.parametrize("device", FAST_DEVICES)
def test_fast_path_agrees_with_the_recorded_exact_one(weights, device):
    model = CTTrack(weights, Runtime(device))
    for case in CASES.values():
        around = Box(*case["init_box"])
        memory = model.remember(Frame.from_array(small_frame(case, 0)), around)
        for recorded in case["frames"]:
            image, side = small_frame(case, recorded["t"]), recorded["search_square"][2]
            found = look(model, image, memory, around)
            corners = ((found.evidence - around.centre) / side + 0.5).ravel()
            assert np.abs(corners - recorded["corners"]).mean() < 0.04
            assert found.scores[0] == pytest.approx(1 / (1 + np.exp(-recorded["score_logit"])), abs=0.1)
            around = Box(*recorded["box"])
            if recorded["template_updated"]:
                memory = model.learn(
                    Frame.from_array(image), Sighting(Query(memory, around, 0, None), found, around, 1)
                )


def test_only_a_confident_sighting_renews_the_online_template(small):
    model = exact(small())
    memory = model.remember(FRAME, TARGET)
    assert learnt(model, memory, 0.9) is memory
    renewed = learnt(model, memory, 0.91)
    assert torch.equal(renewed.cache[0, :64], memory.cache[0, :64])
    assert not torch.allclose(renewed.cache[0, 64:], memory.cache[0, 64:])


def test_weights_without_a_score_head_keep_the_first_template(small, caplog):
    model = exact(small(score_head=False))
    memory = model.remember(FRAME, TARGET)
    assert look(model, IMAGE, memory, TARGET).scores.tolist() == [1.0]
    assert learnt(model, memory, 1.0) is memory
    assert "a lost target is never reported" in caplog.text


def test_the_search_size_comes_from_the_weights(small):
    model = exact(small(grid=24))
    assert model.variant.grid == 24
    corners = look(model, IMAGE, model.remember(FRAME, TARGET), TARGET).evidence
    assert (np.abs(corners - TARGET.centre) <= 2.5 * TARGET.side + 1).all()


def test_the_training_decoders_are_ignored_and_the_gate_is_the_files_choice(small):
    plain = small()
    trained = replace(plain, tensors=plain.tensors | {"decoder.mask_token": torch.zeros(1, 1, 512)})
    gated = replace(trained, built_with={"class_gate": True})
    models = exact(plain), exact(trained), exact(gated), CTTrack(gated, Runtime("cpu"))
    corners = [look(model, IMAGE, model.remember(FRAME, TARGET), TARGET).evidence for model in models]
    assert (corners[0] == corners[1]).all()
    assert np.abs(corners[2] - corners[0]).max() > 1
    assert_allclose(corners[3], corners[2], atol=0.05)


def test_import_records_the_gate(small, tmp_path, monkeypatch):
    monkeypatch.setenv("TRACKER_ROS_CACHE", str(tmp_path))
    checkpoints.cttrack(tmp_path / "gated.pth.tar", small().tensors)
    assert main(["models", "import", "cttrack-b", str(tmp_path / "gated.pth.tar"), "--class-gate"]) == 0
    assert load_weights("cttrack-b").built_with == {"class_gate": True}
