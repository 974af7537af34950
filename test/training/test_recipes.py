"""What holds for every recipe in the table."""

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

from test.training.footage import box_at, picture, write_pack
from test.training.trained import OPTIONS, SHORTENED, STEPS, shortened, trained
from tracker_ros import Tracker
from tracker_ros.errors import InputError
from tracker_ros.trackers import TRACKERS
from tracker_ros.trackers.seeded import seeded_weights
from tracker_ros.training.descent import Descent, schedule
from tracker_ros.training.ranks import Ranks
from tracker_ros.training.recipes import RECIPES, recipe_class
from tracker_ros.training.recipes.kestrel import SAMPLING
from tracker_ros.training.settings import parse_options
from tracker_ros.training.start import build
from tracker_ros.training.synthesis.sampler import Sampler, TrainingSets


def built(tracker, start="random", teacher="none"):
    options = parse_options(recipe_class(tracker).Options, OPTIONS.get(tracker, ()))
    return build(tracker, options, start, teacher, seed=0).recipe


def test_every_tracker_but_sam2_has_a_recipe():
    assert TRACKERS.keys() ^ RECIPES.keys() == {"sam2"}


@pytest.mark.parametrize("tracker", RECIPES)
def test_a_few_steps_lower_the_loss_and_the_result_tracks_and_trains_on(tracker):
    file, stages = trained(tracker)
    for losses in stages.values():
        assert len(losses) == STEPS
        assert losses[-1] < losses[0]
    with shortened(tracker):
        loaded, again = Tracker(weights=file, device="cpu", precision="exact", motion=False), built(tracker, str(file))
    assert loaded.name == tracker
    loaded.start(picture(box_at(0)), box_at(0))
    assert np.isfinite(loaded.update(picture(box_at(1)))[0].box).all()
    tensors = again.tensors()
    assert all(torch.equal(tensors[key], value) for key, value in load_file(file).items() if value.ndim)


def test_samples_are_made_without_reading_from_the_device(tmp_path):
    """Tensors on the meta device have no values, so anything that would wait for a GPU's raises."""
    sampler = Sampler(TrainingSets([write_pack(tmp_path / "a.zip")]), torch.device("meta"), 1e9)
    batch = sampler.batch(SAMPLING, 64, np.random.default_rng(0))
    assert all(tensor.is_meta and len(tensor) == 64 for view in batch.templates + batch.searches for tensor in view)


def test_alt_starts_from_dimp():
    file, _ = trained("dimp")
    key, value = max(load_file(file).items(), key=lambda item: item[1].numel())
    assert torch.equal(built("alt", str(file)).tensors()[key], value)


def test_a_run_starts_from_a_pytorch_checkpoint(tmp_path):
    tensors = seeded_weights("hift").tensors
    torch.save(tensors, tmp_path / "official.pth")
    key = "backbone.layer1.0.weight"
    assert torch.equal(built("hift", str(tmp_path / "official.pth")).network.state_dict()[key], tensors[key])
    with pytest.raises(InputError, match=r"official\.pth does not hold kestrel-tiny weights"):
        built("kestrel-tiny", str(tmp_path / "official.pth"))


def test_a_backbone_that_cannot_be_fetched_is_named(monkeypatch):
    def offline(*_, **__):
        raise ConnectionError("no network")

    monkeypatch.setattr("timm.create_model", offline)
    with pytest.raises(InputError, match=r"the backbone vit_tiny.* \(no network\)"):
        built("kestrel-tiny", "backbone")


def test_the_rate_warms_up_and_falls_as_a_cosine():
    assert [schedule(at) for at in (0, 0.02, 0.5, 1, 1.2)] == pytest.approx([0.01, 0.5, 0.5, 0.01, 0.01], abs=1e-3)


@pytest.mark.cuda
@pytest.mark.parametrize("tracker", [name for name in RECIPES if name not in SHORTENED])
def test_a_compiled_step_on_a_gpu_never_waits_for_it(tracker, tmp_path):
    ranks = Ranks(torch.device("cuda", 0))
    sampler = Sampler(TrainingSets([write_pack(tmp_path / "a.zip")]), ranks.device, 1e9, compiled=True)
    recipe = built(tracker, teacher="auto").to(ranks.device)
    torch.compiler.reset()
    for block in recipe.repeated_blocks():
        block.compile(dynamic=False)
    for stage in recipe.stages:
        descent = Descent(recipe, stage.name, ranks, 0.1, ranks.has_bfloat16)
        try:
            for mode in ("default", "error"):
                torch.cuda.set_sync_debug_mode(mode)
                _, finite = descent.step(sampler.batch(stage.sampling, 16, np.random.default_rng(0)), 0.5)
        finally:
            torch.cuda.set_sync_debug_mode("default")
        assert finite
