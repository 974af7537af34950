import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal

from test.trackers.reference import golden
from tracker_ros.trackers.online.memory import Samples


def first(count, slots):
    return Samples.first([*torch.zeros(count, 1)], np.zeros((count, 2), np.float32), slots)


@pytest.mark.parametrize(("name", "count", "slots"), [("atom_r18", 30, 250), ("dimp50", 15, 50)])
def test_slots_and_weights_are_the_authors(name, count, slots):
    samples, vectors = first(count, slots), golden(name)
    for index, slot in enumerate(vectors["memory_slots"]):
        samples = samples.with_sample(torch.tensor([index + 1.0]), (index, 1), 0.02 if index % 7 == 6 else 0.01)
        features, centres, weights = samples.arguments()
        assert (features[slot].item(), *centres[slot]) == (index + 1, index, 1)
    assert len(features) == slots
    assert_allclose(weights, vectors["memory_weights"], atol=1e-6)


def test_adding_leaves_the_earlier_value_as_it_was_and_shares_its_samples():
    before = first(2, 4)
    after = before.with_sample(torch.ones(1), (3, 4), 0.01)
    assert [old is new for old, new in zip(before.features, after.features, strict=True)] == [True, True, False, True]
    for kept, fresh in zip(before.arguments(), first(2, 4).arguments(), strict=True):
        assert_array_equal(kept, fresh)
