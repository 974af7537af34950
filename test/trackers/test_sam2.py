"""At a fraction of the image size, which the weights do not depend on: at the full one a frame takes seconds."""

import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

from test.runtime.capture import HalfRuntime
from test.trackers.online.checks import hub_weights
from test.trackers.reference import look, small_frame
from test.trackers.sam2_extra import require_transformers
from tracker_ros import Box, Tracker, trackers
from tracker_ros.box import iou
from tracker_ros.errors import InputError
from tracker_ros.frame import Frame
from tracker_ros.layers.folding import MEAN, STD
from tracker_ros.runtime import Runtime
from tracker_ros.settings import MotionSettings
from tracker_ros.trackers.contract import Query, Sighting
from tracker_ros.trackers.sam2.attention import MASKS, POINTERS
from tracker_ros.trackers.sam2.model import Memory, Sam2
from tracker_ros.trackers.sam2.network import build
from tracker_ros.trackers.sam2.point import PointSelector
from tracker_ros.trackers.seeded import seeded_weights

transformers = require_transformers()

SMALL_PX, REAL_PX = 96, 256
CLIP = {"init_box": (30.0, 30.0, 40.0, 30.0), "velocity": (1, 1)}
TARGET = Box(*CLIP["init_box"])
PRESENCE_BIAS = "mask_decoder.pred_obj_score_head.proj_out.bias"


@pytest.fixture(scope="module")
def weights():
    seeded = seeded_weights("sam2")
    return replace(seeded, tensors=seeded.tensors | {PRESENCE_BIAS: torch.tensor([5.0])})


@pytest.fixture(scope="module")
def exact(weights):
    return Sam2(weights, Runtime("cpu", "exact"), SMALL_PX)


@pytest.fixture(scope="module")
def real_weights(weights):
    return replace(weights, tensors=hub_weights("facebook/sam2.1-hiera-tiny"))


def square(t):
    return np.ascontiguousarray(small_frame(CLIP, t)[:SMALL_PX, :SMALL_PX])


def two_blocks(red):
    """A wide image with a red block, if its box is given, and a green one that stays put."""
    image = np.random.default_rng(0).integers(90, 110, (300, 480, 3), np.uint8)
    image[200:260, 380:440] = 40, 200, 40
    if red:
        image[red.y : red.y + red.h, red.x : red.x + red.w] = 30, 30, 220
    return image


@torch.no_grad()
def test_the_loop_is_transformers_own_stream_past_the_end_of_its_memory(weights, monkeypatch):
    weights = replace(weights, tensors=weights.tensors | {PRESENCE_BIAS: torch.tensor([5.0])})
    theirs, ours = build(SMALL_PX).eval(), Sam2(weights, Runtime("cpu", "exact"), SMALL_PX)
    theirs.load_state_dict(weights.tensors, assign=True)
    session = transformers.Sam2VideoInferenceSession(dtype=torch.float32)
    corners = {"point_coords": torch.tensor(TARGET.corners).view(1, 1, 2, 2), "point_labels": torch.tensor([[[2, 3]]])}
    session.add_point_inputs(session.obj_id_to_idx(1), 0, corners)
    session.obj_with_new_inputs = [1]

    def their_step(t):
        pixels = (torch.tensor(square(t)).flip(-1) / 255 - torch.tensor(MEAN)) / torch.tensor(STD)
        return theirs(session, frame=pixels.permute(2, 0, 1))

    monkeypatch.setattr(torch, "bfloat16", torch.float32)  # transformers would round its memory to it
    their_step(0)
    loop = ours.loop(Frame.from_array(square(0)), TARGET)
    for t in range(1, POINTERS + 3):
        hidden = t in (3, 4)
        weights.tensors[PRESENCE_BIAS].fill_(-5 if hidden else 5)  # both networks share it
        frame, query, expected = Frame.from_array(square(t)), Query(loop.memory, loop.around, t, None), their_step(t)
        [found] = ours.look(frame, [query])
        box, score = loop.choose(frame, query, found)
        loop.learn(frame, Sighting(query, found, box, score))
        assert_allclose(found.evidence.presence, expected.object_score_logits[0], atol=5e-5)
        assert (score < ours.seen_score) == hidden
        if hidden:
            assert box == query.around
        else:
            assert_allclose(found.evidence.mask, expected.pred_masks[0], atol=5e-5)


def test_the_memory_of_an_endless_stream_is_bounded():
    memory = Memory((torch.tensor(0),), (torch.tensor(0),))
    for t in range(1, 1001):
        memory = memory.with_frame(torch.tensor(t), torch.tensor(t))
    assert [int(mask) for mask in memory.masks] == [0, *range(1000, 1001 - MASKS, -1)]
    assert [int(pointer) for pointer in memory.pointers] == [0, *range(1000, 1001 - POINTERS, -1)]


def test_a_look_depends_on_its_query_alone(exact):
    first, second = (Frame.from_array(square(t)) for t in (0, 1))
    queries = [Query(exact.remember(first, box), box, 0.1, None) for box in (Box(2, 70, 20, 9), TARGET)]
    other, together = exact.look(second, queries)
    exact.learn(second, Sighting(queries[1], together, together.box(0), 1.0))
    [alone] = exact.look(second, queries[1:])
    assert torch.equal(alone.evidence.mask, together.evidence.mask)
    assert not torch.equal(other.evidence.mask, together.evidence.mask)
    assert exact.look(second, []) == []


@pytest.mark.parametrize(
    "runtime",
    [
        pytest.param(lambda: Runtime("cpu"), id="int8"),
        pytest.param(HalfRuntime, id="float16 on the CPU"),
        pytest.param(lambda: Runtime("cuda"), id="cuda", marks=pytest.mark.cuda),
    ],
)
def test_fast_path_agrees_with_the_exact_one(weights, exact, runtime):
    fast, slow = (
        look(model, square(1), model.remember(Frame.from_array(square(0)), TARGET), TARGET)
        for model in (Sam2(weights, runtime(), SMALL_PX), exact)
    )
    assert (fast.evidence.mask - slow.evidence.mask).norm() < 0.15 * slow.evidence.mask.norm()
    assert_allclose(fast.scores, slow.scores, atol=0.01)


def test_real_weights_follow_an_object_lose_it_and_find_it_again(real_weights, monkeypatch):
    monkeypatch.setattr(trackers, "model_class", lambda name: lambda *arguments: Sam2(*arguments, REAL_PX))
    tracker = Tracker("sam2", weights=real_weights, device="cpu", precision="exact", settings=MotionSettings(coast_s=0))
    tracker.start(two_blocks(Box(60, 50, 90, 60)), Box(60, 50, 90, 60), time=0.0)
    for t, red in enumerate([Box(70, 55, 90, 60), None, *[Box(90, 65, 90, 60)] * 2], 1):
        [track] = tracker.update(two_blocks(red), time=t / 10)
        if t in (1, 4):
            assert track.state == "tracking"
            assert iou(track.box, red) > 0.85
        assert red or track.state != "tracking"


def test_real_weights_give_the_box_around_the_object_at_a_point(real_weights):
    selector = PointSelector(real_weights, Runtime("cpu", "exact"), REAL_PX)
    frame = Frame.from_array(two_blocks(Box(60, 50, 90, 60)))
    assert iou(selector.box_at(frame, 80, 70), Box(60, 50, 90, 60)) > 0.85
    assert iou(selector.box_at(frame, 420, 230), Box(380, 200, 60, 60)) > 0.85


def test_a_point_gives_the_piece_of_the_mask_that_it_is_on_or_an_error(weights):
    selector, mask = PointSelector(weights, HalfRuntime(), SMALL_PX), np.zeros((SMALL_PX, SMALL_PX), bool)
    frame = Frame.from_array(np.zeros((SMALL_PX, 2 * SMALL_PX), np.uint8))
    mask[10:20, 30:50] = mask[90:, 90:] = True
    selector._segment = lambda rows: [(mask,)]
    assert selector.box_at(frame, 70, 15) == Box(60, 10, 40, 10)
    assert selector.box_at(frame, frame.width, frame.height) == Box(180, 90, 12, 6)
    with pytest.raises(InputError, match="no object was found at the point 10,50"):
        selector.box_at(frame, 10, 50)
    for x, y in ((-1, 5), (5, 97), (float("nan"), 5)):
        with pytest.raises(InputError, match="lies outside the 192x96 image"):
            selector.box_at(frame, x, y)


def test_without_the_extra_the_error_says_what_to_install(weights, monkeypatch):
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(InputError, match=r"sam2 needs transformers .* run `pip install"):
        Tracker("sam2", weights=weights)
