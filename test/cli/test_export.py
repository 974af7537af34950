"""The exported files themselves, read as docs/export.md tells a stranger to read them."""

import json
import re
import runpy
from functools import cache
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from numpy.testing import assert_allclose

from test.trackers.reference import look
from test.trackers.test_contract import past
from tracker_ros import Box, Tracker
from tracker_ros.cli import export, main
from tracker_ros.data.rendered import Scene
from tracker_ros.frame import Frame
from tracker_ros.runtime import Runtime
from tracker_ros.runtime.exporter import Exporter
from tracker_ros.trackers import model_class
from tracker_ros.trackers.cttrack import model as cttrack
from tracker_ros.trackers.seeded import seeded_weights
from tracker_ros.weights.files import load_weights, save_weights

ROOT = Path(__file__).parents[2]
KESTREL = "kestrel-tiny"
NAMES = KESTREL, "swintrack-t", "hift", "cttrack-b"
SCENE = Scene(640, 480, frames=20, fps=15, seed=3)
IMAGE = SCENE.image(0)


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    """A function that exports a tracker once, and returns its folder, record and weights."""

    @cache
    def run(name, *options):
        folder = tmp_path_factory.mktemp(name) / "new folder"
        weights = load_weights(name) if name == KESTREL else seeded_weights(name)
        if name != KESTREL:
            save_weights(weights, file := folder.with_name("seeded.safetensors"))
            options += "--weights", str(file)
        assert main(["export", "--tracker", name, "--out", str(folder), *options]) == 0
        return folder, json.loads((folder / f"{name}.onnx.json").read_text()), weights

    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(cttrack.VARIANTS, "cttrack-b", cttrack.BASE._replace(width=128, depth=2))
        patch.setattr(export, "CHECKED_FRAMES", 3)
        yield run


@pytest.mark.parametrize("words", [*zip(NAMES), (KESTREL, "--float16")], ids=" ".join)
def test_the_files_are_plain_onnx_of_fixed_shapes(exported, words):
    folder, record, _ = exported(*words)
    assert (record["format"], record["tracker"], list(record["steps"])) == (1, words[0], ["encode", "search"])
    assert record["error_px"] < (1 if "--float16" in words else 0.05)
    assert len(list(folder.iterdir())) == 3
    for step in record["steps"].values():
        model = onnx.load(folder / step["file"])
        onnx.checker.check_model(model)
        assert [(opset.domain, opset.version) for opset in model.opset_import] == [("", 17)]
        stored = {
            value.name: [axis.dim_value for axis in value.type.tensor_type.shape.dim]
            for value in (*model.graph.input, *model.graph.output)
        }
        assert stored == {name: each["shape"] for name, each in (step["inputs"] | step["outputs"]).items()}
        # ONNX Runtime would keep these on the CPU, and TensorRT takes uint8 only into a cast.
        assert not {"Shape", "Size", "If", "Loop"} & {node.op_type for node in model.graph.node}
        pixels = {name for name, each in step["inputs"].items() if each["type"] == "uint8"}
        assert {node.op_type for node in model.graph.node if pixels.intersection(node.input)} <= {"Cast"}
        types = {tensor.data_type for tensor in model.graph.initializer}
        assert (onnx.TensorProto.FLOAT16 in types) == ("--float16" in words) == (step["numbers"] == "float16")


@pytest.mark.parametrize("name", NAMES)
def test_the_page_names_every_input_and_output(exported, name):
    section = re.search(rf"(?ims)^## {name.partition('-')[0]}\n.*?(?=^## |\Z)", (ROOT / "docs/export.md").read_text())
    for step in exported(name)[1]["steps"].values():
        for argument, each in (step["inputs"] | step["outputs"]).items():
            assert re.search(rf"`{argument}`.*\| {each['type']} ", section[0]), argument


def test_a_tracker_on_the_files_stays_within_a_pixel_of_pytorch_over_a_clip(exported, monkeypatch):
    """Each follows its own boxes here, where the command's check has both look at the same places."""
    folder, _, weights = exported(KESTREL)
    monkeypatch.setattr("tracker_ros.runtime.exporter.OnnxFile.write", lambda file, path: None)
    trackers = [Tracker(KESTREL, weights=weights, device="cpu", precision="exact", motion=False) for _ in range(2)]
    trackers[0].model = model_class(KESTREL)(weights, Exporter(folder, KESTREL))
    for tracker in trackers:
        tracker.start(IMAGE, SCENE.box(0))
    for time, image in list(SCENE)[1:]:
        [ours], [theirs] = (tracker.update(image, time) for tracker in trackers)
        assert_allclose(ours.box.corners, theirs.box.corners, atol=1)
    assert_allclose(ours.box, SCENE.box(len(SCENE) - 1), atol=6)


def test_the_example_follows_a_target_without_us(exported):
    source = ROOT / "examples/track_with_onnx.py"
    assert not re.search(r"(import|from) (tracker_ros|torch)", source.read_text())
    follow = runpy.run_path(str(source))["follow"]
    rows = list(follow(exported(KESTREL)[0] / KESTREL, (image for _, image in SCENE), list(SCENE.box(0))))
    assert_allclose(np.array(rows)[:, :4], [SCENE.box(index) for index in range(1, len(SCENE))], atol=6)


def square(side, kind=np.uint8):
    """Around the middle of the image. The tests choose boxes whose crops need no resizing."""
    return IMAGE[None, 240 - side // 2 :, 320 - side // 2 :][:, :side, :side].astype(kind)


def read_swintrack(encode, search):
    [template] = encode(crops=square(112, np.float32))
    [[cells]] = search(crops=square(224, np.float32), template=template)
    return Box.from_centre(320, 240, 56, 56), 224 * np.hstack([cells[:, 1:3] - cells[:, 3:] / 2 - 0.5, cells[:, 3:]])


def read_hift(encode, search):
    maps = encode(crops=square(127))
    [[cells]] = search(crops=square(287), **{f"template{index}": each for index, each in enumerate(maps)})
    left, right, up, down = 143 * np.arctanh(cells[:4])
    row, column = np.divmod(np.arange(121), 11)
    boxes = np.stack([16 * (column - 5) - left, 16 * (row - 5) - up, left + right, up + down], 1)
    return Box.from_centre(321, 241, 63.5, 63.5), boxes + np.array([1, 1, 0, 0])


def read_cttrack(encode, search):
    [cache] = encode(first=square(128), recent=square(128))
    [[logits]] = search(crops=square(320), cache=cache)
    chances = np.exp(logits[:800].reshape(2, 400))
    places = np.stack(np.divmod(np.arange(400), 20)[::-1], 1) / 20
    start, end = 320 * (chances / chances.sum(1, keepdims=True) @ places - 0.5)
    return Box.from_centre(320, 240, 64, 64), np.hstack([start, np.maximum(end - start, 1)])[None]


@pytest.mark.parametrize(
    ("name", "read"), [("swintrack-t", read_swintrack), ("hift", read_hift), ("cttrack-b", read_cttrack)]
)
def test_the_pages_recipe_gives_pytorchs_boxes(exported, name, read):
    folder, record, weights = exported(name)
    sessions = [onnxruntime.InferenceSession(folder / step["file"]) for step in record["steps"].values()]
    box, from_middle = read(*(lambda session=session, **inputs: session.run(None, inputs) for session in sessions))
    model = model_class(name)(weights, Runtime("cpu", "exact"))
    found = look(model, IMAGE, model.remember(Frame.from_array(IMAGE), box), box, past(box))
    assert_allclose(from_middle + np.array([320, 240, 0, 0]), found.boxes, atol=0.05)


def test_files_that_disagree_leave_an_earlier_export_as_it_was(refusal, tmp_path, monkeypatch):
    (earlier := tmp_path / f"{KESTREL}.search.onnx").write_text("earlier")
    monkeypatch.setattr(export, "_disagreement", lambda *models: (float("nan"), 0.0))
    assert "nothing was written" in refusal("export", "--out", tmp_path)
    assert (list(tmp_path.iterdir()), earlier.read_text()) == ([earlier], "earlier")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        *((["--tracker", name], "learns online") for name in ("atom", "dimp", "alt", "sam2")),
        (["--tracker", "kestrl"], "there is no tracker"),
        (["--tracker", "hift"], "models pull hift"),
        (["--weights", "absent.safetensors"], "cannot read the weights"),
        (["--out", __file__], "is a file"),
        (["--out", "caf\udce9"], "is not UTF-8"),
    ],
)
def test_bad_input_is_refused_and_leaves_nothing(refusal, tmp_path, words, message):
    assert message in refusal("export", "--out", tmp_path / "out", *words)
    assert not list(tmp_path.iterdir())
