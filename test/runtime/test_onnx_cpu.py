import logging

import numpy as np
import onnx
import pytest
import torch
from torch import nn

from tracker_ros.runtime import Runtime, int8, onnx_cpu

EXAMPLE = (np.random.default_rng(0).uniform(-1, 2, (16, 9, 12)).astype(np.float32),)


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TRACKER_ROS_CACHE", str(tmp_path))
    torch.manual_seed(0)
    return tmp_path / "onnx"


def compiled(network, precision="fast", **options):
    return Runtime("cpu", precision).compile(network.forward, EXAMPLE, **options)


def error(network, **options):
    """Of the int8 step, relative to the float32 output."""
    [(fast,)], [(exact,)] = compiled(network, **options)([EXAMPLE]), compiled(network, "exact")([EXAMPLE])
    assert fast.shape == exact.shape
    return np.linalg.norm(fast - exact) / np.linalg.norm(exact)


def operators(cache):
    [path] = cache.iterdir()
    return [node.op_type for node in onnx.load(path).graph.node]


@pytest.mark.parametrize(
    "settings",
    [
        {"kernel_size": 1},
        {"kernel_size": 1, "stride": 2, "bias": False},
        {"kernel_size": 3, "padding": 1},
        {"kernel_size": (2, 5), "stride": (1, 3), "padding": (0, 2)},
    ],
    ids=str,
)
def test_convolutions_become_integer_products(settings, cache):
    assert error(nn.Sequential(nn.Conv2d(16, 24, **settings), nn.ReLU(), nn.Conv2d(24, 5, 3))) < 0.02
    assert "Conv" not in operators(cache)


@pytest.mark.parametrize("settings", [{"groups": 2}, {"dilation": 2}], ids=str)
def test_other_convolutions_stay_as_they_are(settings):
    assert error(nn.Conv2d(16, 8, 3, **settings)) < 1e-5


def test_the_safe_kernels_give_the_same_result(monkeypatch):
    network = nn.Conv2d(16, 8, 3, padding=1)
    [(usual,)] = compiled(network)([EXAMPLE])
    monkeypatch.setattr(onnx_cpu, "overflows", lambda: True)
    np.testing.assert_allclose(compiled(network)([EXAMPLE])[0][0], usual, atol=1e-6)


def test_the_largest_products_do_not_overflow():
    network = nn.Conv2d(16, 8, 3, bias=False)
    nn.init.ones_(network.weight)
    np.testing.assert_allclose(compiled(network)([(np.ones_like(EXAMPLE[0]),)])[0][0], 16 * 9, rtol=1e-5)


def test_chosen_layers_stay_in_float():
    network = nn.Sequential(nn.Conv2d(16, 16, 3), nn.Linear(10, 6), nn.Flatten(), nn.Linear(16 * 7 * 6, 4))
    assert error(network, keep_float=[network]) < 1e-5
    for index in (0, 1, 3):
        assert 1e-4 < error(network, keep_float=[*network[:index], *network[index + 1 :]]) < 0.05


def test_the_rounding_errors_of_a_kernel_cancel():
    kernel = np.random.default_rng(0).normal(size=(5, 20, 3, 3)).astype(np.float32)
    kernel[0] = 0  # a dead channel
    matrix, scale = int8._integer_matrix(kernel)
    errors = matrix.reshape(3, 3, 20, 5) - kernel.transpose(2, 3, 1, 0) / scale
    assert np.abs(errors).max() < 1
    assert np.abs(errors.sum((0, 1))).max() < 0.501


def test_a_network_is_exported_once_and_again_when_it_changes(cache):
    network = nn.Conv2d(16, 8, 3)
    compiled(network)
    [path] = cache.iterdir()
    written = path.stat().st_mtime_ns
    compiled(network)
    assert path.stat().st_mtime_ns == written
    network.bias += 1
    assert error(network) < 0.02
    network.stride = (2, 2)
    assert error(network) < 0.02
    assert len(list(cache.iterdir())) == 3


def test_a_file_that_was_cut_short_is_made_again(cache):
    network = nn.Conv2d(16, 8, 3)
    compiled(network)
    [path] = cache.iterdir()
    path.write_bytes(path.read_bytes()[:100])
    assert error(network) < 0.02


def test_exporting_leaves_logging_as_it_was():
    logging.disable(logging.DEBUG)
    try:
        compiled(nn.Linear(12, 3))
        assert logging.root.manager.disable == logging.DEBUG
    finally:
        logging.disable(logging.NOTSET)
