import contextlib
import json
import os
import re
from dataclasses import replace
from pathlib import Path

import pytest
import safetensors.torch
import torch
from hypothesis import given
from hypothesis import strategies as st

from test.weights import checkpoints
from tracker_ros.errors import InputError
from tracker_ros.weights.catalogue import catalogue
from tracker_ros.weights.files import RECORD, Weights, load_weights, save_weights

TENSORS = {"a.weight": torch.arange(6.0).view(2, 3).T, "a.bias": torch.ones(3)}
SHAPES = {"a.weight": (3, 2), "a.bias": (3,)}
WEIGHTS = Weights("dimp", TENSORS, Path("made.pth"), "", {"filter_size": 4})


def bare(path, tensors):
    safetensors.torch.save_file({key: value.contiguous() for key, value in tensors.items()}, path)


WRITERS = [bare, *(getattr(checkpoints, name) for name in ("swintrack", "hift", "parallel", "cttrack", "atom", "dimp"))]


@pytest.fixture(autouse=True)
def _empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TRACKER_ROS_CACHE", str(tmp_path / "cache"))


@pytest.mark.parametrize("write", WRITERS)
@pytest.mark.parametrize("name", ["model (1).pth.tar", "wrongly named.safetensors"])
def test_every_container_is_read_whatever_its_name(write, name, tmp_path):
    write(tmp_path / name, TENSORS)
    torch.testing.assert_close(load_weights("hift", str(tmp_path / name)).require(SHAPES), TENSORS)


@pytest.mark.parametrize("zipped", [True, False])
def test_a_checkpoint_saved_on_a_gpu_under_numpy_1_is_read(zipped, tmp_path, monkeypatch):
    monkeypatch.setattr(torch.serialization, "location_tag", lambda storage: "cuda:3")
    with checkpoints.foreign_objects() as make:
        monkeypatch.setitem(checkpoints.sys.modules, "numpy.core.multiarray", type(os)("numpy.core.multiarray"))
        saved = {"state_dict": TENSORS, "lr": make("numpy.core.multiarray.scalar")}
        torch.save(saved, tmp_path / "old.pth", _use_new_zipfile_serialization=zipped)
    torch.testing.assert_close(load_weights("hift", str(tmp_path / "old.pth")).tensors, TENSORS)


@pytest.mark.parametrize("zipped", [True, False])
def test_a_pickle_that_names_a_function_is_refused_and_not_run(zipped, tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    torch.save({"net": TENSORS, "stats": MakesAFolder()}, tmp_path / "w.pth", _use_new_zipfile_serialization=zipped)
    with pytest.raises(InputError, match=r"names \w+\.mkdir") as refusal:
        load_weights("atom", str(tmp_path / "w.pth"))
    assert not (tmp_path / "made").exists()
    assert "weights_only" not in str(refusal.value)


def test_a_pytorch_whose_safe_reader_is_not_safe_reads_only_safetensors(tmp_path, monkeypatch):
    checkpoints.hift(tmp_path / "w.pth", TENSORS)
    bare(tmp_path / "w.safetensors", TENSORS)
    monkeypatch.setattr(torch, "__version__", type(torch.__version__)("2.5.0a0+872d972e41.nv24.08"))
    with pytest.raises(InputError, match=r"PyTorch 2\.6 or later"):
        load_weights("hift", str(tmp_path / "w.pth"))
    assert load_weights("hift", str(tmp_path / "w.safetensors")).tensors.keys() == TENSORS.keys()


@pytest.mark.parametrize("saved", [[1, 2], {}, {"epoch": 3}, {"net": {"a": 1.0}}, {"a": torch.eye(2).to_sparse()}])
def test_a_pickle_without_a_network_is_refused(saved, tmp_path):
    torch.save(saved, tmp_path / "w.pth")
    with pytest.raises(InputError, match="holds no network"):
        load_weights("hift", str(tmp_path / "w.pth"))


@pytest.mark.parametrize(
    ("content", "cause"),
    [(b"", "empty"), (b"\n<!DOCTYPE html><title>Quota exceeded</title>", "a web page"), (b"1,2,3,4", "another kind")],
)
def test_a_file_of_another_kind_is_named_as_such(content, cause, tmp_path):
    (tmp_path / "w.pth").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        load_weights("hift", str(tmp_path / "w.pth"))


def test_a_path_that_is_no_file_is_refused(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    for name, cause in (("absent.pth", "No such file"), (".", "not a file"), ("pipe", "not a file")):
        with pytest.raises(InputError, match=cause):
            load_weights("hift", str(tmp_path / name))


@pytest.mark.parametrize("write", [bare, checkpoints.hift, checkpoints.dimp])
def test_a_damaged_file_raises_nothing_but_input_error(write, tmp_path):
    path = tmp_path / "w"
    write(path, TENSORS)
    whole = path.read_bytes()

    @given(st.integers(0, len(whole) - 1), st.integers(1, 255))
    def check(at, flip):
        path.write_bytes(whole[:at])
        with pytest.raises(InputError, match=re.escape(str(path))):
            load_weights("hift", str(path))
        path.write_bytes(whole[:at] + bytes([whole[at] ^ flip]) + whole[at + 1 :])
        with contextlib.suppress(InputError):
            load_weights("hift", str(path)).require(SHAPES)

    check()


def test_each_kind_of_wrong_tensor_is_named():
    held = {"b": torch.ones(2), "c": torch.ones(1, 5), "d": torch.tensor([1.0, torch.nan])}
    with pytest.raises(InputError) as refusal:
        replace(WEIGHTS, tensors=held).require({"a": (1,), "c": (5,), "d": (2,)})
    assert str(refusal.value) == (
        "made.pth does not hold dimp weights; tensors: 1 missing (a); 1 unknown (b [2]); "
        "1 of another shape (c [1, 5] for [5]); 1 not finite (d)"
    )


def test_ignored_tensors_may_be_present_or_absent_and_the_rest_become_float32():
    held = {"a": torch.ones(2).half(), "spare.x": torch.ones(1), "bn.num_batches_tracked": torch.tensor(7)}
    taken = replace(WEIGHTS, tensors=held).require({"a": (2,), "spare.y": (3,)}, ignore=["spare.*"])
    torch.testing.assert_close(taken, {"a": torch.ones(2)})


def test_saving_keeps_everything_and_gives_the_same_file_each_time():
    path, shared = catalogue()["dimp"].path, TENSORS | {"alias": TENSORS["a.bias"]}
    loaded = []
    for _ in range(2):
        save_weights(replace(WEIGHTS, tensors=shared), path)
        loaded.append(load_weights("dimp"))
    torch.testing.assert_close(loaded[0].tensors, shared)
    assert loaded[0].built_with == {"filter_size": 4}
    assert loaded[0].sha256 == loaded[1].sha256
    assert list(path.parent.iterdir()) == [path]


def test_a_failed_save_leaves_the_earlier_file(monkeypatch):
    path = catalogue()["dimp"].path
    save_weights(WEIGHTS, path)
    earlier = path.read_bytes()

    def fill_the_disk(tensors, draft, metadata):
        draft.write_bytes(b"half")
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(safetensors.torch, "save_file", fill_the_disk)
    with pytest.raises(InputError, match="No space left"):
        save_weights(WEIGHTS, path)
    assert list(path.parent.iterdir()) == [path]
    assert path.read_bytes() == earlier


def test_format_1_is_read_and_a_later_one_is_refused(tmp_path):
    def read(record):
        safetensors.torch.save_file({"a": torch.ones(1)}, tmp_path / "w", {RECORD: json.dumps(record)})
        return load_weights("dimp", str(tmp_path / "w"))

    assert read({"format": 1, "tracker": "dimp", "built_with": {"a": 1}}).built_with == {"a": 1}
    with pytest.raises(InputError, match="format is 3, and this release reads 1 and 2"):
        read({"format": 3})


def test_damaged_weights_in_the_cache_give_the_command():
    path = catalogue()["dimp"].path
    save_weights(WEIGHTS, path)
    path.write_bytes(path.read_bytes()[:-4])
    with pytest.raises(InputError, match=r"cut short.*`tracker-ros models pull dimp`"):
        load_weights("dimp")


def test_dimps_weights_do_not_pass_for_alts(tmp_path):
    checkpoints.dimp(tmp_path / "dimp50.pth", TENSORS)
    save_weights(WEIGHTS, tmp_path / "dimp.safetensors")
    save_weights(replace(WEIGHTS, tracker="alt"), tmp_path / "alt.safetensors")
    for name in ("dimp50.pth", "dimp.safetensors"):
        with pytest.raises(InputError, match="is not ALT's, and runs as the tracker dimp"):
            load_weights("alt", str(tmp_path / name))
    assert load_weights("alt", str(tmp_path / "alt.safetensors")).tracker == "alt"
