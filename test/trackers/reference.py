"""Vectors recorded from the authors' networks on seeded weights, and the inputs that they were recorded on.

A name is a file's stem in vectors/: t224, b224, b384, hift, cttrack_b, cttrack_l, atom_r18 or dimp50.
"""

import json
from pathlib import Path

import numpy as np
import pytest
import torch

from tracker_ros.frame import Frame
from tracker_ros.layers.folding import MEAN, STD
from tracker_ros.trackers.contract import Query
from tracker_ros.trackers.seeded import stream

VECTORS = Path(__file__).parent / "vectors"
FAST_DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)]


def official_shapes(name):
    """Every tensor of the authors' checkpoint."""
    keys = json.loads((VECTORS / f"{name}.keys.json").read_text())
    return {key: tuple(entry["shape"]) for key, entry in keys.items()}


def golden(name):
    return dict(np.load(VECTORS / f"{name}.golden.npz"))


def recorded_track(name):
    return json.loads((VECTORS / f"{name}.track.json").read_text())


def uniform(name, shape, low=-2, high=2):
    return torch.from_numpy(stream(name).uniform(low, high, shape).astype(np.float32))


def large_frame(case, t):
    """Frame t, as BGR, of a 480x360 clip of SwinTrack's and HiFT's recorded tracks."""
    y, x, k = np.ogrid[:360, :480, :3]
    (centre_x, centre_y), (w, h) = case["centre"], case["size"]
    u, v = (x - centre_x - 4 * t) / (w / 2), (y - centre_y - 3 * t) / (h / 2)
    back = 100 + 20 * k + 50 * np.sin(0.031 * x + 0.017 * y + 2.1 * k) + 30 * np.cos(0.043 * y - 0.013 * x + 1.3 * k)
    return _blend(back, 128 + 110 * np.sin(3 * u + 2 * k) * np.cos(2.5 * v + k), u, v)


def small_frame(case, t):
    """Frame t, as BGR, of a 320x240 clip of CTTrack's, ATOM's and DiMP's recorded tracks."""
    y, x, c = np.ogrid[:240, :320, :3]
    (left, top, w, h), (speed_x, speed_y) = case["init_box"], case["velocity"]
    a, b = x - (left + w / 2 + speed_x * t), y - (top + h / 2 + speed_y * t)
    back = 128 + 50 * np.sin(x / (17 + 4 * c) + c) * np.cos(y / (23 - 3 * c))
    return _blend(back, 128 + 110 * np.sin(a / 5 + 2 * c) * np.cos(b / 7 + c), 2 * a / w, 2 * b / h)


def _blend(back, fore, u, v):
    share = np.exp(-((u**2 + v**2) ** 2))
    return np.ascontiguousarray(np.floor((1 - share) * back + share * fore + 0.5).astype(np.uint8)[..., ::-1])


def as_pixels(normalised):
    """The (B, S, S, 3) BGR levels that ImageNet's normalisation turns into these (B, 3, S, S) values."""
    return ((normalised.permute(0, 2, 3, 1) * torch.tensor(STD) + torch.tensor(MEAN)) * 255).flip(-1)


def outputs_of(network, **names):
    """A dict that collects the latest output of each named part of a network."""
    outputs = {}
    for name, path in names.items():
        network.get_submodule(path).register_forward_hook(lambda _, __, out, name=name: outputs.update({name: out}))
    return outputs


def look(model, image, memory, around, trajectory=None, time=0.0):
    [candidates] = model.look(Frame.from_array(image), [Query(memory, around, time, trajectory)])
    return candidates


def fast_and_exact(fast, exact, frames, first, boxes):
    """Yield both models' candidates in each later frame, restarting from the recorded box of the frame before."""
    memories = [model.remember(Frame.from_array(frames[0]), first) for model in (fast, exact)]
    for image, around in zip(frames[1:], [first, *boxes], strict=False):
        yield around, *(look(m, image, memory, around) for m, memory in zip((fast, exact), memories, strict=True))
