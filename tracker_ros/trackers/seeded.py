"""Random weights of the right shapes, for timing a tracker and for testing it. They follow no target.

Each tensor is drawn from its own name, so other implementations can be given the same weights.
"""

from __future__ import annotations

import math
import zlib
from collections.abc import Callable, Mapping
from fnmatch import fnmatchcase
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from tracker_ros.trackers import model_class
from tracker_ros.weights.files import Weights

Values = NDArray[np.float64]
Changes = dict[str, Callable[[Values], Values]]  # by key pattern


def _centred(kernels: Values) -> Values:
    return np.asarray(kernels - kernels.mean((-2, -1), keepdims=True))


def _sine_table(table: Values) -> Values:
    """CTTrack's fixed positions: for a square grid, column first, after a zero row for the class token if any."""
    _, rows, width = table.shape
    side, rates = math.isqrt(rows), 10000.0 ** -(np.arange(width // 4) / (width // 4))
    row, column = np.divmod(np.arange(side**2), side)
    waves = np.hstack([wave(np.outer(at, rates)) for at in (column, row) for wave in (np.sin, np.cos)])
    return np.pad(waves, ((rows - side**2, 0), (0, 0)))[None]


def _swintrack(score_bias: float, box_bias: tuple[float, ...]) -> Changes:
    return {
        "*mlp.fc2.weight": lambda a: 0.2 * a,
        "backbone.*attn.proj.weight": lambda a: 0.2 * a,
        "*rpe_bias_table*": lambda a: 30 * a,
        "head.cls_mlp.layers.2.bias": lambda a: a + score_bias,
        "head.reg_mlp.layers.2.bias": lambda a: a + box_bias,
    }


_HIFT: Changes = {
    "backbone.layer1.0.weight": lambda a: a / 128,
    "backbone.layer[345].0.weight": lambda a: 3 * _centred(a),
    "grader.conv[123].0.weight": lambda a: 0.25 * a,
    "grader.???_embed.weight": lambda a: 10 * a,
    "*.cross_attn.gamma": lambda a: a + 1,
    "grader.convloc.9.weight": lambda a: 0.1 * a,
    "grader.convloc.9.bias": lambda a: 0.1 * a + 0.25,
}
_CTTRACK: Changes = {
    "backbone.*_pos_embed": _sine_table,
    "box_head.conv5_tl.weight": lambda a: 4 * a,
    "box_head.conv5_br.weight": lambda a: -4 * a,
    "score_head.layers.2.bias": lambda a: a + 0.6,
}
_KNOTS = np.arange(100).reshape(1, 100, 1, 1) / 10  # distances in cells
_DIMP: Changes = {
    "classifier.feature_extractor.0.weight": _centred,
    "*.filter_conv.bias": lambda a: 0.01 * a,
    "*.label_map_predictor.weight": lambda a: np.exp(-(_KNOTS**2) / 1.62) + 0.1 * a,
    "*.target_mask_predictor.0.weight": lambda a: 3 * np.tanh(2 - _KNOTS) + a,
    "*.spatial_weight_predictor.weight": lambda a: 1 + a,
}
# A gain and changes that keep a network's outputs in a useful range, and dependent on the template.
RECIPES: dict[str, tuple[float, Changes]] = {
    "swintrack-t": (1.5, _swintrack(-1.5, (1.9, 0.1, -2.9, -4.0))),
    "swintrack-b": (1.5, _swintrack(-2.0, (2.6, -0.5, 0.6, -3.3))),
    "hift": (1.0, _HIFT),
    "cttrack-t": (1.5, _CTTRACK),
    "cttrack-b": (1.5, _CTTRACK),
    "cttrack-l": (1.5, _CTTRACK),
    "dimp": (1.1, _DIMP),
    "alt": (1.1, _DIMP),
}


def stream(name: str) -> np.random.RandomState:
    """Return the random numbers that belong to a name."""
    return np.random.RandomState(zlib.crc32(name.encode()))


def seeded_weights(tracker: str, shapes: Mapping[str, tuple[int, ...]] | None = None) -> Weights:
    """Draw the tensors that a tracker needs, or those of `shapes`, for the `weights` argument of `Tracker`."""
    gain, changes = RECIPES.get(tracker, (1.0, {}))
    tensors = {}
    for key, shape in (shapes or model_class(tracker).shapes(tracker)).items():
        values = _draw(key, shape, gain)
        for pattern, change in changes.items():
            if fnmatchcase(key, pattern):
                values = change(values)
        tensors[key] = torch.from_numpy(np.asarray(values, np.int64 if key.endswith("_tracked") else np.float32))
    return Weights(tracker, tensors, Path(f"<seeded {tracker}>"), sha256="")


def _draw(key: str, shape: tuple[int, ...], gain: float) -> Values:
    normal = stream(key).standard_normal(shape)
    if key.endswith("num_batches_tracked"):
        return np.zeros(shape)
    if key.endswith("running_var"):
        return 1 + 0.1 * np.abs(normal)
    if len(shape) > 1:
        normal *= gain / math.sqrt(math.prod(shape[1:]))
        return normal
    return 0.1 * normal + key.endswith("weight")
