"""Checks that ATOM's and DiMP's tests share."""

import math

import numpy as np
import pytest
import torch
from huggingface_hub import hf_hub_download
from huggingface_hub.errors import LocalEntryNotFoundError
from numpy.testing import assert_allclose
from safetensors.torch import load_file

from test.runtime.capture import HalfRuntime
from test.trackers import reference
from tracker_ros import Box
from tracker_ros.box import iou
from tracker_ros.frame import Frame
from tracker_ros.layers.folding import load_network
from tracker_ros.layers.iou_head import Ascent
from tracker_ros.runtime import Runtime
from tracker_ros.trackers.contract import Query, Sighting
from tracker_ros.trackers.online.draws import Draws
from tracker_ros.trackers.online.network import UNUSED
from tracker_ros.trackers.seeded import stream

FAST_RUNTIMES = [
    pytest.param(lambda: Runtime("cpu"), id="int8"),
    pytest.param(HalfRuntime, id="float16 on the CPU"),
    pytest.param(lambda: Runtime("cuda"), id="cuda", marks=pytest.mark.cuda),
]


class RecordedDraws(Draws):
    """What stood for chance when the reference tracks were recorded."""

    def generator(self, purpose, turn):
        return stream(purpose)


def hub_weights(model):
    """The tensors of a model in the hub's cache. Tests do not download."""
    try:
        return load_file(hf_hub_download(model, "model.safetensors", local_files_only=True))
    except LocalEntryNotFoundError:
        pytest.skip(f"needs real weights: run `hf download {model} model.safetensors`")


def folded(build, weights):
    network = load_network(build, weights, UNUSED)
    network.fold()
    return network.requires_grad_(False)


def assert_maps(maps, expected):
    """The vectors hold the leading channels, rows and columns, channels first."""
    assert_allclose(maps.movedim(-1, -3)[tuple(map(slice, expected.shape))], expected, atol=1e-4)


def assert_backbone_and_iou_head(network, golden):
    """Return the coarse maps of the three templates and of the search image."""
    trunk, head = network.feature_extractor, network.bb_regressor
    inner = reference.outputs_of(trunk, stem="conv1", layer1="layer1")
    templates = trunk(reference.as_pixels(reference.uniform("template", (3, 3, 288, 288))))
    search = trunk(reference.as_pixels(reference.uniform("search", (1, 3, 288, 288))))
    assert_maps(inner["stem"].relu()[0].movedim(0, -1), golden["search_stem"])
    assert_maps(inner["layer1"][0].movedim(0, -1), golden["search_layer1"])
    assert_maps(search[0][0], golden["search_layer2"])
    assert_maps(search[1][0], golden["search_layer3"])
    assert_maps(templates[1], golden["template_layer3"])

    modulation = head.modulation(*(maps[:1] for maps in templates), torch.tensor(golden["template_boxes"][:1]).float())
    assert_allclose(modulation[0], [golden["mod3"], golden["mod4"]], atol=1e-4)
    for maps, name in zip(head.rating_maps(*search, torch.ones_like(modulation)), ("test3", "test4"), strict=True):
        assert_maps(maps[0], golden[name])
    maps, boxes = head.rating_maps(*search, modulation), torch.tensor(golden["boxes"])[None].float()
    ascent = Ascent(head).requires_grad_(False)
    ratings, gradient = ascent.rate(*ascent.poolings(*maps), boxes)
    assert_allclose(ratings[0], golden["iou"], atol=1e-4)
    assert_allclose(head.rate(*maps, boxes)[0], golden["iou"], atol=1e-4)
    assert_allclose(gradient[0], golden["iou_grad"], atol=1e-5)
    [climbed] = ascent.climb(*maps, boxes)
    assert_allclose(climbed[:, :4], golden["refined_boxes"], atol=2e-3)
    assert_allclose(climbed[:, 4], golden["refined_iou"], atol=1e-4)
    return templates[1], search[1]


def assert_recorded_track(tracker, case, monkeypatch, peak_tolerance, strict_frames=math.inf):
    monkeypatch.setattr(tracker.model, "draws", RecordedDraws())
    tracker.stop()
    tracker.start(reference.small_frame(case, 0), case["init_box"])
    for recorded in case["frames"]:
        [track] = tracker.update(reference.small_frame(case, recorded["t"]))
        assert_allclose(track.box, recorded["box"], atol=0.05 if recorded["t"] <= strict_frames else 1)
        assert track.raw_score == pytest.approx(recorded["peak"], abs=peak_tolerance)


def disagreement(fast, exact, images, boxes, interval_s=0.25):
    """Run both models, each with its own learning, restarting every frame from the same boxes.

    Return the largest difference between their score maps, and the least IoU of what they refine from one start.
    """
    frames, models = [Frame.from_array(image) for image in images], (fast, exact)
    memories = [model.remember(frames[0], Box(*boxes[0])) for model in models]
    differences, overlaps = [], []
    for index in range(1, len(frames)):
        frame, box, maps, fitted = frames[index], Box(*boxes[index]), [], []
        for at, model in enumerate(models):
            query = Query(memories[at], Box(*boxes[index - 1]), index * interval_s, None)
            [candidates] = model.look(frame, [query])
            maps.append(candidates.evidence.map.scores)
            fitted.append(model.fit(frame, query.memory, candidates.evidence, box))
            memories[at] = model.learn(frame, Sighting(query, candidates, box, 1.0))
        differences.append(np.abs(maps[0] - maps[1]).max())
        overlaps.append(iou(*fitted))
    assert all(memory.trained_s > 0 for memory in memories), "too short to cover training"
    return max(differences), min(overlaps)


def recorded_clip(case, count):
    images = [reference.small_frame(case, t) for t in range(count)]
    return images, [case["init_box"], *(frame["box"] for frame in case["frames"])]
