"""What is particular to these recipes. That each lowers its loss and loads in the node is tested with the trainer."""

import pytest
import torch
from numpy.testing import assert_allclose

from test.trackers import reference
from test.trackers.online import checks
from tracker_ros.trackers.atom.network import Network
from tracker_ros.trackers.seeded import seeded_weights
from tracker_ros.training.recipes.atom import AtomOptions, AtomRecipe
from tracker_ros.training.recipes.dimp import AltOptions, AltRecipe
from tracker_ros.training.samples import Batch, View


def view(name, corners):
    boxes = torch.tensor([(x, y, x + 48, y + 48) for x, y in corners]) / 112
    images = reference.uniform(name, (len(corners), 3, 112, 112)) / 4 + 0.5
    return View(images, boxes, boxes, torch.ones(len(corners), dtype=torch.bool))


FIRST, SECOND = view("first", [(8, 8), (56, 24)]), view("second", [(56, 40), (24, 56)])
BATCH = Batch((FIRST,), (SECOND,), torch.zeros(2, 0, 4))


@pytest.fixture(scope="module")
def alt():
    torch.manual_seed(0)
    return AltRecipe("alt", AltOptions(cells=7, frames=1, proposals=8, frozen=True), None)


@torch.no_grad()
def losses(recipe, batch):
    torch.manual_seed(0)
    return {name: value.item() for name, value in recipe.losses(batch, "train").items()}


def test_the_backbone_sees_in_training_what_it_sees_in_flight():
    weights = seeded_weights("atom")
    recipe = AtomRecipe("atom", AtomOptions(cells=7), weights).train()
    recipe.begin("train")
    _, coarse, boxes = recipe.encode(BATCH)
    crops = torch.cat([FIRST.images, SECOND.images]).permute(0, 2, 3, 1)[..., [2, 1, 0]] * 255
    assert_allclose(coarse.detach(), checks.folded(Network, weights).feature_extractor(crops)[1], atol=1e-3)
    assert_allclose(boxes[2], [56, 40, 104, 88], atol=1e-4)


@torch.no_grad()
def test_a_filter_is_tested_on_the_other_half_of_its_own_sample(alt, monkeypatch):
    monkeypatch.setattr(alt, "options", AltOptions(cells=7, frames=2))
    looks = reference.uniform("looks", (3, 3, 3, 1024))

    def loss(*shown):
        """Each of four views shows these targets, one in each of three samples, at a place of its own."""
        maps, boxes = torch.zeros(4, 3, 7, 7, 1024), torch.zeros(4, 3, 4)
        for at, ((x, y), targets) in enumerate(zip([(1, 1), (3, 1), (2, 3), (1, 2)], shown, strict=True)):
            maps[at, :, y : y + 3, x : x + 3] = looks[targets]
            boxes[at] = 16 * torch.tensor([x - 0.5, y - 0.5, x + 2.5, y + 2.5])
        return alt.classifier_loss(maps.flatten(0, 1), boxes.flatten(0, 1))

    same, other = [0, 1, 2], [1, 2, 0]
    assert loss(same, same, same, same) < 0.5 * loss(same, same, other, other)


def test_alts_weights_change_the_rating_loss_alone(alt, monkeypatch):
    tversky = losses(alt, BATCH)
    monkeypatch.setattr(alt, "options", AltOptions(cells=7, frames=1, proposals=8, alpha=1, beta=1))
    iou = losses(alt, BATCH)
    assert iou["classifier"] == tversky["classifier"]
    assert iou["rating"] != pytest.approx(tversky["rating"], rel=0.05)
    assert iou["loss"] == pytest.approx(iou["rating"] + 100 * iou["classifier"])


def test_the_loss_reaches_all_that_learns_through_the_descent(alt):
    groups = alt.requires_grad_(False).begin("train")
    learning = [parameter.requires_grad_() for group in groups for parameter in group.parameters]
    assert not set(learning) & set(alt.network.feature_extractor.parameters())
    alt.losses(BATCH, "train")["loss"].backward()
    assert all(parameter.grad.isfinite().all() and parameter.grad.any() for parameter in learning)
