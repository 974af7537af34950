import csv
import json
import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from test.training import footage, toy
from tracker_ros import Tracker
from tracker_ros.weights.catalogue import catalogue
from tracker_ros.weights.files import load_weights

ROOT = Path(__file__).parents[2]


@pytest.fixture
def out(tmp_path):
    return tmp_path / "my.safetensors"


@pytest.fixture
def command(tmp_path, out, monkeypatch):
    toy.install(monkeypatch.setitem)
    pack = footage.write_pack(tmp_path / "pack.zip")
    return ["train", "hift", pack, "--out", out, "--from", "random", "--device", "cpu"]


def curves(out):
    with (out.with_suffix(".run") / "curves.csv").open() as file:
        return list(csv.DictReader(file))


def program(*words, **env):
    env = {**os.environ, "OMP_NUM_THREADS": "1", **env}
    words = [sys.executable, "-m", *map(str, words)]
    return subprocess.run(words, cwd=ROOT, env=env, capture_output=True, text=True, timeout=200, check=False)


def interrupt(cli, command, monkeypatch, step):
    def on_step(recipe):
        if recipe.steps == step:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(toy.Toy, "on_step", staticmethod(on_step))
        patch.setattr("tracker_ros.training.loop.monotonic", lambda: 0.0)
        assert cli(*command, "--checkpoint-s", 0)[0] == 130


def test_fine_tuned_weights_record_their_run_and_load_with_no_other_argument(cli, tmp_path, out):
    data = footage.write_got10k(tmp_path / "flights"), footage.write_coco(tmp_path / "stills")
    status, text, _ = cli("train", "kestrel-tiny", *data, "--shares", "3,1", "--out", out, "--steps", 4, "--batch", 1)
    assert status == 0
    assert "samples a second" in text
    record = load_weights("kestrel-tiny", str(out)).training
    assert (record["start"]["sha256"], record["teacher"]["name"]) == (
        catalogue()["kestrel-tiny"].sha256,
        "kestrel.safetensors",
    )
    assert [(each["name"], each["share"], each["clips"], each["stills"]) for each in record["data"]] == [
        ("flights", 0.75, 2, 0),
        ("stills", 0.25, 0, 3),
    ]
    assert (record["pace"], record["done"]["samples"]) == (0.3, 4)
    assert "/" not in json.dumps(record)
    assert sorted(path.name for path in out.with_suffix(".run").iterdir()) == ["curves.csv", "curves.png"]
    assert Tracker(weights=out, precision="exact").name == "kestrel-tiny"


def test_stages_take_their_shares_and_move_only_their_parameters(cli, command, out, monkeypatch):
    seen = []
    monkeypatch.setattr(toy.Toy, "on_step", lambda recipe, _: seen.append(recipe.body[0].weight.clone()))
    assert cli(*command, "--steps", 40)[0] == 0
    points, tensors = curves(out), load_weights("hift", str(out)).tensors
    assert [point["stage"] for point in points] == ["body"] * 30 + ["head"] * 10
    assert float(points[-1]["loss"]) < float(points[0]["loss"]) / 2
    assert [torch.equal(weight, tensors["body.0.weight"]) for weight in seen] == [False] * 30 + [True] * 10
    assert tensors["frozen"].tolist() == [1] * 4


def test_a_time_budget_ends_the_run(cli, command, out, monkeypatch):
    monkeypatch.setattr("tracker_ros.training.loop.monotonic", iter(range(0, 1000, 10)).__next__)
    assert cli(*command, "--minutes", 2, "--checkpoint-s", 1000)[0] == 0
    assert [point["stage"] for point in curves(out)] == ["body"] * 9 + ["head"] * 3


def test_a_killed_run_resumes_to_the_same_weights(cli, command, out):
    command += ["--steps", 8]
    killed = program("test.training.toy", *command, "--checkpoint-s", 0, KILL_AT_STEP="3")
    assert (killed.returncode, out.exists()) == (-signal.SIGKILL, False), killed.stderr
    assert load_weights("hift", str(out.with_suffix(".run") / "unfinished/latest.safetensors")).tensors["steps"] == 2
    assert "Resuming after step 2" in cli(*command)[2]
    resumed, losses = load_weights("hift", str(out)).tensors, [float(point["loss"]) for point in curves(out)]
    assert "Resuming" not in cli(*command, "--overwrite")[2]
    torch.testing.assert_close(resumed, load_weights("hift", str(out)).tensors)
    assert losses == pytest.approx([float(point["loss"]) for point in curves(out)])


def test_two_ranks_resume_a_run_and_keep_the_same_weights(cli, command, out, monkeypatch, tmp_path):
    command += ["--minutes", 0.01]
    interrupt(cli, command, monkeypatch, step=2)
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
    launcher = ["torch.distributed.run", "--nproc-per-node", 2, "--master-addr", "127.0.0.1", "--master-port", port]
    done = program(*launcher, "-m", "test.training.toy", *command, GLOO_SOCKET_IFNAME="lo", NOTE_IN=str(tmp_path))
    assert done.returncode == 0, done.stderr
    assert (done.stdout.count("Wrote"), done.stderr.count("Resuming after step 1")) == (1, 1)
    first, second = ((tmp_path / f"rank{rank}").read_text().splitlines() for rank in range(2))
    assert first == second
    assert first[0].startswith("2 ")
    record = load_weights("hift", str(out)).training["done"]
    assert (record["samples"], record["on"][:7]) == (4 + 8 * len(first), "2 x cpu")


def test_an_unfinished_run_is_not_replaced_unasked(cli, refusal, command, out, monkeypatch):
    interrupt(cli, [*command, "--steps", 8], monkeypatch, step=2)
    assert "differs in options, steps" in refusal(*command, "--steps", 4, "--set", "dropout=off")
    checkpoint = out.with_suffix(".run") / "unfinished/checkpoint.pt"
    checkpoint.write_bytes(checkpoint.read_bytes()[:1000])
    assert "checkpoint.pt is damaged" in refusal(*command, "--steps", 8)
    assert cli(*command, "--steps", 4, "--overwrite")[0] == 0


@pytest.mark.parametrize("checkpoint_s", [0, 1000])
@pytest.mark.parametrize("kind", ["packs", "clips"])
def test_a_run_that_writes_among_its_data_can_be_given_again(cli, command, tmp_path, monkeypatch, kind, checkpoint_s):
    data = tmp_path if kind == "packs" else footage.write_got10k(tmp_path / "clips")
    command[2] = data
    command += ["--out", data / "my.safetensors", "--steps", 4, "--checkpoint-s", checkpoint_s]
    with monkeypatch.context() as patch:
        patch.setattr(toy.Toy, "on_step", lambda recipe, _: recipe.steps == 2 and signal.raise_signal(signal.SIGTERM))
        status, _, said = cli(*command)
    assert (status, "goes on after step 1" in said) == (130, checkpoint_s == 0)
    assert cli(*command, "--checkpoint-s", 1000)[0] == 0


def test_a_compiler_that_fails_is_named_with_the_way_round_it(cli, command, monkeypatch):
    def backend(*_):
        raise RuntimeError("Failed to find C compiler")

    compiled = torch.compile(lambda steps: steps + 1, backend=backend)
    monkeypatch.setattr(toy.Toy, "on_step", lambda recipe, _: compiled(recipe.steps))
    status, _, said = cli(*command, "--steps", 2)
    assert status == 1
    assert all(text in said.splitlines()[-1] for text in ("--no-compile", "Failed to find C compiler"))


def test_running_out_of_memory_is_named(cli, command, monkeypatch):
    monkeypatch.setattr(toy.Toy, "on_step", lambda *_: torch.empty(1 << 60, dtype=torch.uint8))
    assert "out of memory: lower --batch" in cli(*command, "--steps", 2)[2]


def test_weights_are_not_replaced_unasked(cli, refusal, command, out, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(toy.Toy, "on_step", lambda *_: out.write_text("mine"))
        assert "the new weights are in" in cli(*command, "--steps", 2)[2]
    assert "--overwrite" in refusal(*command, "--steps", 2)
    assert out.read_text() == "mine"
    (calibration := out.with_suffix(".calibration.json")).write_text("{}")
    assert cli(*command, "--steps", 2, "--overwrite")[0] == 0
    assert (load_weights("hift", str(out)).tensors["steps"], calibration.exists()) == (2, False)


def test_a_step_that_is_not_finite_is_skipped(cli, command, out):
    status, _, said = cli(*command, "--steps", 8, "--set", "spoilt=1 4")
    assert (status, said.count("not finite")) == (0, 2)
    assert [point["skipped"] for point in curves(out)] == list("10010000")
    assert all(tensor.isfinite().all() for tensor in load_weights("hift", str(out)).tensors.values())


@pytest.mark.parametrize(("steps", "stop"), [(99, 20), (4, 4)])
def test_a_run_that_is_never_finite_stops_with_no_weights(cli, command, out, steps, stop):
    status, _, said = cli(*command, "--steps", steps, "--set", f"spoilt={' '.join(map(str, range(99)))}")
    assert (status, out.exists()) == (1, False)
    assert f"not finite in the {stop} steps up to step {stop}" in said


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--steps", 5, "--minutes", 1], "not both"),
        (["--minutes", "nan"], "minutes must be between"),
        (["--shares", "1,2"], "2 shares for 1 sets"),
        (["--shares", "half"], "such as 3,1"),
        (["--set", "help"], "dropout=True (Whether to draw"),
        (["--set", "dropout=maybe"], "dropout must be of type bool"),
        (["--from", "nothing.pth"], "nothing.pth"),
        (["--teacher", "kestrel-tiny"], "takes no teacher"),
        (["--memory-gb", 1e-6], "fits in memory_gb"),
        (["--out", "my.pt"], "must end in .safetensors"),
        (["--device", "gpu"], "device must be"),
    ],
)
def test_bad_options_are_refused_before_anything_is_written(refusal, command, tmp_path, words, message):
    assert message in refusal(*command, *words)
    assert [path.name for path in tmp_path.iterdir()] == ["pack.zip"]
