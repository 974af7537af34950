import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from test.trackers import reference
from test.trackers.reference import FAST_DEVICES, large_frame, look
from tracker_ros import Box, Tracker
from tracker_ros.errors import InputError
from tracker_ros.frame import Frame
from tracker_ros.layers.crops import mean_colour
from tracker_ros.layers.folding import load_network, stored_shapes
from tracker_ros.runtime import Runtime
from tracker_ros.trackers.seeded import seeded_weights
from tracker_ros.trackers.swintrack.crop import crop, past_rows, window_around
from tracker_ros.trackers.swintrack.model import DERIVED, SwinTrack, variant_of
from tracker_ros.trackers.swintrack.network import SEARCH, T224, Network
from tracker_ros.trajectory import Trajectory, Waypoint

TRACKERS = {"t224": "swintrack-t", "b224": "swintrack-b", "b384": "swintrack-b"}
CASES = reference.recorded_track("t224")["cases"]
TARGET = Box.from_corners(*CASES["mid"]["init_box"])


@pytest.fixture(scope="module", params=TRACKERS)
def official(request):
    """A variant's name, and weights with every key of its checkpoint."""
    return request.param, seeded_weights(TRACKERS[request.param], reference.official_shapes(request.param))


@pytest.fixture(scope="module")
def with_token():
    return seeded_weights("swintrack-t", stored_shapes(lambda: Network(T224._replace(motion_token=True))))


def path(fps, seconds, **changes):
    """A box that moves right by 10 pixels a second."""
    trajectory = Trajectory()
    for index in range(seconds * fps):
        trajectory.append(Waypoint(index / fps, Box(10 * index / fps + 1, 21, 30, 40), 0.9, True)._replace(**changes))
    return trajectory


def test_network_reproduces_the_authors_outputs(official):
    name, weights = official
    golden, variant = reference.golden(name), variant_of(weights)
    network = load_network(lambda: Network(variant), weights, DERIVED).fold()
    parts = reference.outputs_of(
        network, search_features="backbone", encoder_layer0="encoder.layers.0", decoder_out="decoder.layers.0"
    )
    template, search = (
        reference.as_pixels(reference.uniform(role, (1, 3, side, side)))
        for role, side in zip(("template", "search"), variant.crop_sides, strict=True)
    )
    tokens = network.encode(template)
    [cells] = network.search(search, tokens)
    for part, values in (parts | {"template_features": tokens}).items():
        assert_allclose(values[0, :: math.ceil(values.shape[1] / 16), :16], golden[part], atol=1e-4, err_msg=part)
    assert_allclose(cells[:, 0], golden["score"].ravel(), atol=1e-4)
    assert_allclose(cells[:, 1:], golden["bbox"].reshape(-1, 4), atol=1e-4)


def test_loop_reproduces_the_authors_tracks(official):
    name, weights = official
    tracker = Tracker(TRACKERS[name], weights=weights, device="cpu", precision="exact", motion=False)
    cases = reference.recorded_track(name)["cases"]
    # B-224 has T-224's crops and B-384's layers, so one case will do.
    for case in [cases["border"]] if name == "b224" else cases.values():
        tracker.stop()
        tracker.start(large_frame(case, 0), Box.from_corners(*case["init_box"]))
        for recorded in case["frames"]:
            [track] = tracker.update(large_frame(case, recorded["frame"]))
            assert_allclose(track.box.corners, recorded["box"], atol=0.01)
            assert track.raw_score == pytest.approx(recorded["raw_score"], abs=1e-4)


@pytest.mark.parametrize("name", CASES)
def test_crops_are_the_authors(name):
    case, golden = CASES[name], reference.golden("t224")
    frames = [Frame.from_array(large_frame(case, t)) for t in (0, 1)]
    for role, frame, context, size in zip(("template", "search"), frames, (2, 4), (112, 224), strict=True):
        window = window_around(Box.from_corners(*case["init_box"]), context)
        [expected] = reference.as_pixels(torch.from_numpy(golden[f"crop_{name}_{role}"])[None])
        assert_allclose(crop(frame, window, size, mean_colour(frames[0]), True)[::7, ::7], expected, atol=0.005)


SMOOTH = Frame.from_array(large_frame(CASES["mid"], 0))


@given(st.floats(-900, 1400), st.floats(-900, 1200), st.floats(4, 3000))
def test_sampled_crop_is_the_exact_one_rounded(x, y, side):
    window = Box.from_centre(x, y, side, side)
    sampled, exact = (crop(SMOOTH, window, 112, (10.4, 120.5, 250.9), exact) for exact in (False, True))
    assert sampled.dtype == np.uint8
    assert_allclose(sampled, exact, atol=1)  # OpenCV 4 also rounds places, to 1/32 pixel


@pytest.mark.parametrize("device", FAST_DEVICES)
def test_fast_path_agrees_with_the_exact_one(device):
    weights = seeded_weights("swintrack-t")
    models = SwinTrack(weights, Runtime(device)), SwinTrack(weights, Runtime("cpu", "exact"))
    for case in CASES.values():
        first, *states = (Box.from_corners(*box) for box in [case["init_box"], *(f["state"] for f in case["frames"])])
        frames = [large_frame(case, t) for t in range(6)]
        for around, fast, exact in reference.fast_and_exact(*models, frames, first, states):
            assert np.abs(fast.boxes - exact.boxes).mean() < 0.03 * window_around(around, 4).w
            assert_allclose(fast.scores, exact.scores, atol=0.1)


@pytest.mark.parametrize("fps", [10, 30, 120])
def test_motion_token_samples_the_past_in_seconds(fps):
    rows = past_rows(path(fps, 10), 10.0, Box(0, 0, 140, 140), bins=28)
    newest_first = 19 - np.arange(16)  # x1 = 96, 91, ... in bins of 5 pixels
    assert (rows - [0, 29, 58, 87] == np.stack([newest_first, [4] * 16, newest_first + 6, [12] * 16], 1)).all()


def test_motion_token_repeats_the_first_box_when_the_past_is_short():
    rows = past_rows(path(30, 1), 1.0, Box(0, 0, 140, 140), bins=28)
    assert rows[:, 0].tolist() == [1] + [0] * 15


@pytest.mark.parametrize("doubt", [{"raw_score": 0.29}, {"seen": False}])
def test_motion_token_does_not_know_doubtful_boxes(doubt):
    assert (past_rows(path(30, 1, **doubt), 1.0, Box(0, 0, 140, 140), bins=14) == [14, 29, 44, 59]).all()


def test_motion_token_does_not_know_coordinates_outside_the_crop():
    assert past_rows(path(30, 1), 1.0, Box(10, 5, 42, 42), bins=14)[0].tolist() == [14, 15 + 5, 30 + 8, 45 + 14]


@pytest.mark.parametrize("device", FAST_DEVICES)
def test_only_weights_with_a_motion_token_read_the_trajectory(with_token, device):
    image, pasts = large_frame(CASES["mid"], 0), (path(30, 1, box=TARGET), path(30, 1, seen=False))

    def scores(weights, runtime):
        model = SwinTrack(weights, runtime)
        memory = model.remember(Frame.from_array(image), TARGET)
        return np.array([look(model, image, memory, TARGET, past, 1.0).scores for past in pasts])

    plain = replace(with_token, tensors={k: v for k, v in with_token.tensors.items() if not k.startswith("motion.")})
    without, exact = (scores(weights, Runtime("cpu", "exact")) for weights in (plain, with_token))
    assert (without[0] == without[1]).all()
    assert np.abs(exact[0] - exact[1]).max() > 1e-3
    assert_allclose(scores(with_token, Runtime(device, "float")), exact, atol=1e-4)


def test_a_tracker_feeds_the_motion_token_its_own_past(with_token, monkeypatch):
    tracker = Tracker("swintrack-t", weights=with_token, device="cpu", precision="exact", motion=False)
    fed = []
    monkeypatch.setattr(
        tracker.model, "_search", lambda rows, step=tracker.model._search: step(fed.extend(rows) or rows)
    )
    tracker.start(large_frame(CASES["mid"], 0), TARGET, time=100.0)
    tracker.update(large_frame(CASES["mid"], 1), time=100.1)
    assert (fed[0][2] % (T224.grids[SEARCH] + 1) == [4, 5, 9, 8]).all()  # the first box, about the middle


def test_another_motion_token_is_refused_by_name(with_token):
    foreign = replace(with_token, tensors=with_token.tensors | {"decoder.trajectory.weight": torch.zeros(15, 6)})
    with pytest.raises(InputError, match=r"1 unknown \(decoder.trajectory.weight \[15, 6\]\)"):
        SwinTrack(foreign, Runtime("cpu", "exact"))
