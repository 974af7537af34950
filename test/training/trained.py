"""Each recipe after a few steps on fixed samples, trained once for all tests."""

import csv
import tempfile
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import torch

from test.training.footage import write_pack
from tracker_ros.cli import main
from tracker_ros.trackers.cttrack import model as cttrack
from tracker_ros.trackers.swintrack import model as swintrack
from tracker_ros.training.loop import Loop
from tracker_ros.training.synthesis.sampler import Sampler

STEPS = 3  # of each stage
_FOLDER = tempfile.TemporaryDirectory()
_DIMP = ["cells=7", "proposals=4", "frames=1"]
OPTIONS = {
    "atom": ["cells=7", "proposals=4"],
    "dimp": _DIMP,
    "alt": [*_DIMP, "frozen=true"],
    "cttrack-b": ["masked_decoders=false"],
    "cttrack-l": ["masked_decoders=false"],
}
# Whole, these would take minutes and gigabytes. A smaller size of each is trained as it is.
SHORTENED = {
    "swintrack-b": (swintrack.VARIANTS, {"depths": (2, 2, 2), "encoder_layers": 1}),
    "cttrack-b": (cttrack.VARIANTS, {"depth": 1}),
    "cttrack-l": (cttrack.VARIANTS, {"depth": 1}),
}


@contextmanager
def shortened(tracker):
    with pytest.MonkeyPatch.context() as patch:
        if tracker in SHORTENED:
            variants, changes = SHORTENED[tracker]
            patch.setitem(variants, tracker, variants[tracker]._replace(**changes))
        yield patch


@cache
def trained(tracker):
    """Return the weight file, and each stage's losses."""
    out, pack = Path(_FOLDER.name, f"{tracker}.safetensors"), write_pack(Path(_FOLDER.name, "pack.zip"))
    draw, run = Sampler.batch, Loop.run

    def fixed(sampler, sampling, count, _):
        torch.manual_seed(0)
        return draw(sampler, sampling, count, np.random.default_rng(0))

    def evenly(loop, *callbacks):
        loop.recipe.stages = [stage._replace(share=1) for stage in loop.recipe.stages]
        loop._settings = replace(loop._settings, steps=STEPS * len(loop.recipe.stages))
        run(loop, *callbacks)

    with shortened(tracker) as patch:
        patch.setattr(Sampler, "batch", fixed)
        patch.setattr(Loop, "run", evenly)
        options = [word for option in OPTIONS.get(tracker, ()) for word in ("--set", option)]
        words = f"--from random --teacher none --device cpu --batch 2 --pace 0.3 --steps {STEPS}".split()
        assert main(["train", tracker, str(pack), "--out", str(out), *words, *options]) == 0
    losses = {}
    with (out.with_suffix(".run") / "curves.csv").open() as file:
        for point in csv.DictReader(file):
            losses.setdefault(point["stage"], []).append(float(point["loss"]))
    return out, losses
