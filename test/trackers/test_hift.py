import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

from test.trackers import reference
from test.trackers.reference import FAST_DEVICES, large_frame
from tracker_ros import Box, Tracker
from tracker_ros.frame import Frame
from tracker_ros.layers.crops import padded_side
from tracker_ros.layers.folding import load_network
from tracker_ros.runtime import Runtime
from tracker_ros.trackers.contract import Query
from tracker_ros.trackers.hift.model import UNUSED, HiFT, PublishedLoop, decode
from tracker_ros.trackers.hift.network import HEADROOM, Network
from tracker_ros.trackers.seeded import seeded_weights

CASES = reference.recorded_track("hift")["cases"]
BLANK = Frame.from_array(np.zeros((100, 200, 3), np.uint8))


@pytest.fixture(scope="module")
def weights():
    return seeded_weights("hift", reference.official_shapes("hift"))


def cells(reach, quality=1.0):
    """What the network would give if all cells said the same."""
    return np.tile(np.float32([*reach, 0, 0, quality])[:, None], 121)


def step(loop, network_output):
    return loop.choose(BLANK, Query(None, loop.around, 0, None), decode(network_output, loop.around))


def test_network_reproduces_the_authors_outputs(weights):
    golden, network = reference.golden("hift"), load_network(Network, weights, UNUSED).fold()
    maps = reference.outputs_of(network, search_layer5="backbone.layer5", m3="grader.conv1", m5="grader.conv2")
    tokens = reference.outputs_of(network, memory="grader.transformer.encoder.norm", dec_out="grader.transformer")
    template, search = (
        reference.uniform(role, (1, 3, side, side), 0, 255).permute(0, 2, 3, 1)
        for role, side in (("template", 127), ("search", 287))
    )
    encoded = network.encode(template)
    [outputs] = network.search(search, *encoded)
    for part, values in (maps | {"template_layer3": encoded[0] * HEADROOM}).items():
        assert_allclose(values[0, :4], golden[part], atol=1e-4, err_msg=part)
    for part, values in tokens.items():
        assert_allclose(values[::8, 0, :16], golden[part], atol=1e-4, err_msg=part)
    assert_allclose(outputs, np.hstack([golden[part] for part in ("loc", "cls1", "cls2")]).reshape(7, -1), atol=1e-4)


def test_loop_reproduces_the_authors_tracks_with_all_targets_in_one_batch(weights):
    tracker = Tracker("hift", weights=weights, device="cpu", precision="exact", motion=False)
    for case in CASES.values():
        tracker.stop()
        for box in (Box(300, 40, 90, 30), Box(*case["init_box"])):
            tracker.start(large_frame(case, 0), box)
        for recorded in case["frames"]:
            _, track = tracker.update(large_frame(case, recorded["frame"]))
            assert_allclose(track.box, recorded["box"], atol=0.01)
            assert track.raw_score == pytest.approx(recorded["score"], abs=1e-4)


@pytest.mark.parametrize("device", FAST_DEVICES)
def test_fast_path_agrees_with_the_exact_one(weights, device):
    models = HiFT(weights, Runtime(device)), HiFT(weights, Runtime("cpu", "exact"))
    for case in CASES.values():
        frames, boxes = [large_frame(case, t) for t in range(6)], [Box(*each["box"]) for each in case["frames"]]
        for around, fast, exact in reference.fast_and_exact(*models, frames, Box(*case["init_box"]), boxes):
            assert np.abs(fast.boxes - exact.boxes).mean() < 0.005 * 4.5 * around.side
            assert_allclose(fast.scores, exact.scores, atol=0.15)


def test_correlation_of_large_features_fits_float16(weights):
    network = load_network(Network, weights, UNUSED).fold()
    network.backbone.layer3[0].bias = torch.nn.Parameter(torch.full((384,), 40.0), requires_grad=False)
    largest = []
    network.grader.register_forward_pre_hook(lambda _, maps: largest.append(maps[0].max()))
    network.search(torch.zeros(1, 287, 287, 3), *network.encode(torch.zeros(1, 127, 127, 3)))
    assert largest[0] < torch.finfo(torch.float16).max < largest[0] * HEADROOM


def test_a_reach_beyond_tanh_is_pulled_back():
    [width, height] = decode(cells([1.0, 7.0, 0.995, 0.0]), Box(0, 0, 63.5, 63.5)).boxes[0, 2:]
    assert (width, height) == pytest.approx([2 * 143 * np.arctanh(0.99), 143 * np.arctanh(0.995)], abs=0.01)


def test_a_cell_whose_sides_cross_is_passed_over():
    output = cells([0.2] * 4)
    output[:, 60] = [-0.3, 0.1, 0.2, 0.2, 0, 0, 50]  # the middle cell
    box, score = step(PublishedLoop(None, Box(80, 30, 40, 40)), output)
    assert score == 0.75
    assert min(box.w, box.h) > 35


def test_a_box_over_half_the_image_is_looked_for_at_the_first_scale():
    loop = PublishedLoop(None, Box(30, 10, 125, 79))
    box, _ = step(loop, cells([0.35, 0.35, 0.22, 0.22]))
    assert box.w * box.h > 0.5 * 200 * 100
    assert padded_side(*loop.around[2:]) == round(padded_side(125, 79))
    assert loop.around.centre == pytest.approx(box.centre)
