"""The losses of ATOM, DiMP and ALT against examples worked by hand."""

import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from tracker_ros.layers.correlation import labels
from tracker_ros.layers.overlap import overlap
from tracker_ros.trackers.atom.loss import draw_proposals, rating_loss
from tracker_ros.trackers.dimp.loss import hinge_loss, tversky

# They share 4 of their 16 and 8 square pixels.
BOX, TRUTH = torch.tensor([0.0, 0, 4, 4]), torch.tensor([2.0, 0, 6, 2])
places, sides = st.floats(-50, 300, width=32), st.floats(0.5, 400, width=32)
boxes = st.builds(lambda x, y, w, h: torch.tensor([x, y, x + w, y + h]), places, places, sides, sides)


def test_a_rating_is_held_to_twice_the_iou_less_one():
    agreement, _ = overlap(torch.stack([BOX, TRUTH]), TRUTH)
    assert rating_loss(torch.tensor([0.0, 0.5]), agreement).item() == pytest.approx((0.6**2 + 0.5**2) / 2)


@pytest.mark.parametrize(("alpha", "beta", "index"), [(1, 1, 0.2), (0.5, 0.5, 1 / 3), (0.4, 0.6, 0.357143)])
def test_the_tversky_index_weighs_background_and_missed_target_apart(alpha, beta, index):
    assert tversky(BOX, TRUTH, alpha, beta).item() == pytest.approx(index, abs=1e-6)


@given(boxes, boxes)
def test_the_tversky_index_is_the_iou_with_both_weights_one(box, truth):
    assert tversky(box, truth, 1, 1).item() == pytest.approx(overlap(box, truth)[0].item(), abs=1e-5)


def test_only_the_background_may_score_below_its_label_for_free():
    scores, wanted = torch.tensor([0.7, -0.1, 0.2, -3.0]), torch.tensor([1.0, 0.05, 0.04, 0.04])
    assert hinge_loss(scores, wanted).item() == pytest.approx((0.3**2 + 0.15**2 + 0.2**2 + 0) / 4)


def test_labels_lie_on_the_target_in_a_map_of_any_size():
    [[wanted]] = labels(torch.tensor([[[2.0, 5.0]]]), cells=7)
    assert wanted.shape == (8, 8)
    assert [wanted[5, 2].item(), wanted[5, 3].item()] == pytest.approx([1, math.exp(-1 / 1.62)])


@given(boxes)
def test_proposals_overlap_a_box_of_any_shape(truth):
    torch.manual_seed(0)
    assert (overlap(draw_proposals(truth[None], 64), truth)[0] > 0.1).all()


def test_proposals_spread_as_the_five_sigmas_do():
    torch.manual_seed(0)
    [drawn] = draw_proposals(torch.tensor([[-50.0, -50, 50, 50]]), 20_000)
    moved, resized = (drawn[:, :2] + drawn[:, 2:]) / 2, drawn[:, 2:] - drawn[:, :2] - 100
    expected = math.sqrt((1 + 25 + 100 + 400 + 900) / 5)  # a little less, for the tries that are refused
    assert [moved.std().item(), resized.std().item()] == pytest.approx([expected] * 2, rel=0.06)
    assert (moved.abs().amax(1) < 4).float().mean().item() == pytest.approx(0.295, abs=0.02)
