"""ONNX Runtime's GPU providers. `stand-in` runs our side of them on its CPU provider, and shows nothing of CUDA."""

import gc

import numpy as np
import onnxruntime
import pytest
from numpy.testing import assert_allclose

from test.runtime.test_steps import Mixer, expected, row
from tracker_ros import Tracker
from tracker_ros.data.rendered import Scene
from tracker_ros.errors import InputError
from tracker_ros.frame import Frame
from tracker_ros.runtime import Runtime, onnx_gpu
from tracker_ros.runtime.onnx_cpu import cpu_session
from tracker_ros.runtime.onnx_gpu import PROVIDERS, Provider
from tracker_ros.trackers.contract import Query
from tracker_ros.trajectory import Trajectory

BUILT_IN = onnxruntime.get_available_providers()


def on_a_gpu(name):
    absent = pytest.mark.skipif(PROVIDERS[name] not in BUILT_IN, reason=f"needs onnxruntime-gpu with {name}")
    return pytest.param(name, marks=[pytest.mark.cuda, absent])


@pytest.fixture
def listed(monkeypatch):
    """As in a GPU build of ONNX Runtime, which lists its providers whether or not they can start."""
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: [*PROVIDERS.values(), *BUILT_IN])


@pytest.fixture(params=["stand-in", *map(on_a_gpu, PROVIDERS)])
def provider(request, monkeypatch):
    if request.param != "stand-in":
        return request.param
    request.getfixturevalue("listed")
    monkeypatch.setattr(Provider, "session", lambda self, path, half: cpu_session(path, 1))
    monkeypatch.setattr(onnx_gpu, "MEMORY", "cpu")
    return "cuda"


@pytest.mark.parametrize("precision", ["float", "fast"])
def test_results_stay_the_callers_and_feed_another_step(provider, precision):
    runtime, rows = Runtime(precision=precision, provider=provider), [row(seed, "cpu") for seed in range(3)]
    step = runtime.compile(Mixer().mix, rows[0])
    results = step(rows)
    fed = [(pixels, kept, unread) for (pixels, _, unread), (_, kept) in zip(rows, results, strict=True)]
    again = runtime.compile(Mixer().mix, fed[0])(fed)
    del step
    gc.collect()
    for arguments, (first, kept), (second, _) in zip(rows, results, again, strict=True):
        assert_allclose(first, expected(*arguments))
        assert_allclose(kept.numpy()[0], first.sum(1))
        assert_allclose(second - first, np.tile(first.sum(1) - arguments[1].numpy(), (2, 1)).T)


def test_a_tracker_finds_two_targets_as_pytorch_does(provider):
    scene = Scene(640, 480, vehicles=2)
    trackers = Tracker("kestrel-tiny", provider=provider), Tracker("kestrel-tiny", device="cpu", precision="exact")
    assert str(trackers[0]).endswith(f"cuda:0, ONNX Runtime's {provider} provider, float16")
    first, later = (Frame.from_array(scene.image(index)) for index in (0, 3))
    boxes = [scene.box(0, vehicle) for vehicle in range(2)]
    found = [
        model.look(later, [Query(model.remember(first, box), box, 0.1, Trajectory()) for box in boxes])
        for model in (tracker.model for tracker in trackers)
    ]
    for ours, theirs in zip(*found, strict=True):
        assert_allclose(ours.scores, theirs.scores, atol=0.02)
        assert_allclose(ours.boxes[theirs.scores.argmax()], theirs.boxes[theirs.scores.argmax()], atol=1)


@pytest.mark.parametrize("name", PROVIDERS)
def test_a_build_without_the_provider_is_refused(name, monkeypatch):
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: ["CPUExecutionProvider"])
    with pytest.raises(InputError, match=f"provider {name} was asked for.*install onnxruntime-gpu"):
        Tracker(provider=name)


@pytest.mark.filterwarnings("ignore:Specified provider")
@pytest.mark.parametrize("name", PROVIDERS)
def test_a_provider_that_cannot_start_never_falls_back_to_the_cpu(name, listed, capsys):
    with pytest.raises(InputError, match=f"provider {name} did not start on cuda:99"):
        Runtime("cuda:99", provider=name).compile(Mixer().mix, row(0, "cpu"))
    assert not capsys.readouterr().out


@pytest.mark.parametrize(
    ("name", "load", "message"),
    [
        ("auto", {"device": "cpu"}, "cannot go with device cpu"),
        ("auto", {"precision": "exact"}, "cannot go with precision exact"),
        ("dimp", {}, "learns online"),
    ],
)
def test_what_a_provider_cannot_do_is_refused(name, load, message, listed):
    with pytest.raises(InputError, match=message):
        Tracker(name, provider="tensorrt", **load)
