"""What every kind of step promises."""

import gc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from torch import nn

from test.runtime.capture import replace_cuda
from tracker_ros.errors import InputError
from tracker_ros.runtime import Runtime
from tracker_ros.runtime.cuda_graph import GraphStep
from tracker_ros.runtime.step import Method

MAX_BATCH = 6
cuda = pytest.mark.cuda


class Mixer(nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = nn.Parameter(torch.arange(9.0).reshape(3, 3) / 8)

    def mix(self, pixels, state, unread):
        """The first output is transposed, so it is not contiguous."""
        mixed = pixels.to(self.weight.dtype) @ self.weight + state[:, None].to(self.weight.dtype)
        return mixed.transpose(1, 2), mixed.sum(1)


def row(seed, device):
    random = np.random.default_rng(seed)
    pixels = random.integers(0, 9, (2, 3), np.uint8)[:, ::-1]  # a view, as a frame may hand out
    return pixels, torch.tensor(random.integers(0, 9, 3), dtype=torch.float32, device=device), np.zeros(1, np.float32)


def expected(pixels, state, unread):
    return (pixels @ (np.arange(9).reshape(3, 3) / 8) + state.cpu().numpy()).T


def assert_answers(step, rows):
    results = step(rows)
    assert len(results) == len(rows)
    for arguments, (first, second) in zip(rows, results, strict=True):
        assert_allclose(torch.as_tensor(first).cpu(), expected(*arguments))
        assert_allclose(second.cpu(), expected(*arguments).sum(1))
    return results


@pytest.fixture(
    params=[
        "cpu exact",
        "cpu float",
        "cpu replayed",
        *(pytest.param(f"cuda {precision}", marks=cuda) for precision in ("exact", "float", "fast")),
    ]
)
def engine(request, monkeypatch):
    """A function that compiles the mixer, and the device."""
    device, precision = request.param.split()
    monkeypatch.setattr("tracker_ros.runtime.MAX_BATCH", MAX_BATCH)
    if precision == "replayed":
        replace_cuda(monkeypatch)

    def compile_(example, to_host=True):
        if precision == "replayed":
            module = Method(Mixer().requires_grad_(False).mix)
            return GraphStep(module, example, to_host, torch.device("cpu"), 1 if not to_host else MAX_BATCH)
        return Runtime(device, precision).compile(Mixer().mix, example, to_host=to_host, batched=to_host)

    return compile_, device


def test_any_number_of_rows_gets_its_own_results(engine):
    compile_, device = engine
    step = compile_(row(0, device))
    for count in (0, 1, 3, MAX_BATCH, 2 * MAX_BATCH + 1, 2):
        assert_answers(step, [row(10 * count + index, device) for index in range(count)])


@pytest.mark.parametrize("to_host", [True, False])
def test_results_and_arguments_stay_the_callers(engine, to_host):
    compile_, device = engine
    example = row(0, device)
    step = compile_(example, to_host)
    [(first, second)] = assert_answers(step, [example])
    assert isinstance(first, np.ndarray) == to_host
    assert second.device.type == device
    assert_answers(step, [row(1, device)])
    assert_allclose(torch.as_tensor(first).cpu(), expected(*row(0, device)))
    assert_allclose(second.cpu(), expected(*row(0, device)).sum(1))
    assert torch.equal(example[1], row(0, device)[1])


def test_a_tensor_is_followed_from_slot_to_slot_and_an_array_is_read_anew(engine):
    compile_, device = engine
    one, other = row(1, device), row(2, device)
    step = compile_(one)
    for rows in ([one, other], [other, one], [other], [one, one]):
        assert_answers(step, rows)
        one[0][:] += 1


def test_recording_leaves_the_collector_on(engine):
    compile_, device = engine
    compile_(row(0, device))
    assert gc.isenabled()


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=cuda)])
def test_a_step_keeps_answering_while_other_threads_load(device, tmp_path, monkeypatch):
    def load():
        return Runtime(device, "float").compile(Mixer().mix, row(0, device), batched=True)

    flying = load()
    monkeypatch.setenv("TRACKER_ROS_CACHE", str(tmp_path))
    with ThreadPoolExecutor(2) as pool:
        loading = [pool.submit(load) for _ in range(4)]
        while not all(future.done() for future in loading):
            assert_answers(flying, [row(1, device), row(2, device)])
    for future in loading:
        assert_answers(future.result(), [row(3, device)])


@pytest.mark.parametrize("device", ["gpu", "cuda:", "cuda:-1", "CPU", ""])
def test_an_unknown_device_is_refused(device):
    with pytest.raises(InputError, match="device must be auto, cpu, cuda or cuda:N"):
        Runtime(device)


def test_an_absent_gpu_is_refused_with_the_cause():
    with pytest.raises(InputError, match=r"cuda:99 was asked for, but (PyTorch|the last GPU)"):
        Runtime("cuda:99")


def test_it_says_how_it_runs():
    assert [str(Runtime("cpu", precision)) for precision in ("fast", "float", "exact")] == [
        "cpu, ONNX Runtime, int8",
        "cpu, ONNX Runtime, float32",
        "cpu, eager PyTorch, float32",
    ]
