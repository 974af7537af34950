import json
from pathlib import Path

import pytest
import torch
from safetensors import safe_open

from tracker_ros.errors import InputError
from tracker_ros.weights.compact import SCALE, compacted
from tracker_ros.weights.files import RECORD, Weights, load_weights, save_weights

NOISE = torch.randn(256, 256, 3, 3, generator=torch.Generator().manual_seed(0))
# Channels of very different sizes, and one of zeros.
SIZES = torch.logspace(-3, 2, 256).index_fill(0, torch.tensor(7), 0)[:, None, None, None]
TENSORS = {"large": (NOISE * SIZES).half(), "small": NOISE[:4].half()}


def saved(tensors, path):
    """Return the format that the file says it has."""
    save_weights(Weights("alt", tensors, Path(), ""), path)
    with safe_open(path, "pt") as file:
        return json.loads(file.metadata()[RECORD])["format"]


def test_int8_halves_a_file_and_keeps_each_channel_to_half_a_step(tmp_path):
    plain, compact = tmp_path / "plain", tmp_path / "compact"
    assert (saved(TENSORS, plain), saved(compacted(TENSORS), compact)) == (1, 2)
    assert compact.stat().st_size < 0.51 * plain.stat().st_size
    read = load_weights("alt", str(compact)).tensors
    assert read.keys() == TENSORS.keys()
    assert torch.equal(read["small"], TENSORS["small"])
    error, largest = (
        each.abs().amax((1, 2, 3)) for each in (read["large"] - TENSORS["large"], TENSORS["large"].float())
    )
    assert (error <= 0.501 * largest / 127).all()


def test_a_scale_that_does_not_fit_is_named(tmp_path):
    saved(compacted(TENSORS) | {"large" + SCALE: torch.ones(3)}, tmp_path / "w")
    with pytest.raises(InputError, match="large is int8, and has no scale for each output channel"):
        load_weights("alt", str(tmp_path / "w"))
