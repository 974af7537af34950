import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from test.trackers.reference import golden, uniform
from tracker_ros.layers.pooling import PrecisePooling, pool

MAPS, STRIDE = uniform("pool", (1, 2, 9, 11)), 8
places, sides = st.floats(-40, 100, width=32), st.floats(2, 90, width=32)
boxes = st.tuples(places, places, sides, sides)


def pooling(bins):
    return PrecisePooling(MAPS.permute(0, 2, 3, 1), bins, STRIDE)


def integrated(box, bins, points=200):
    """The midpoint rule over each bin, on PyTorch's own bilinear interpolation."""
    x, y, w, h = box
    along = (torch.arange(bins * points, dtype=torch.float64) + 0.5) / (bins * points)
    cells = torch.stack(torch.meshgrid(x + w * along, y + h * along, indexing="xy"), -1) / STRIDE
    grid = 2 * cells / torch.tensor([10, 8]) - 1
    values = torch.nn.functional.grid_sample(MAPS.double(), grid[None], align_corners=True)
    return torch.nn.functional.avg_pool2d(values, points)[0].permute(1, 2, 0)


@given(boxes, st.integers(1, 3))
def test_it_is_the_mean_over_each_bin(box, bins):
    one = torch.tensor([[box]])
    for pooled in (pool(MAPS.permute(0, 2, 3, 1), one, bins, STRIDE), pooling(bins).with_gradient(one)[0]):
        assert_allclose(pooled[0, 0], integrated(box, bins), atol=1e-3)


@given(boxes, st.integers(1, 5))
def test_the_written_gradient_is_autograds(box, bins):
    box = torch.tensor([[box]], requires_grad=True)
    pooled, gradient = pooling(bins).with_gradient(box)
    slope = uniform("slope", pooled.shape)
    assert_allclose(gradient(slope).detach(), torch.autograd.grad(pooled, box, slope)[0], atol=2e-4)


def test_it_reproduces_the_reference_values():
    vectors = golden("atom_r18")
    pooled, gradient = pooling(3).with_gradient(torch.tensor(vectors["pool_boxes"])[None].float())
    assert_allclose(pooled[0].permute(0, 3, 1, 2), vectors["pool_out"], atol=1e-4)
    assert_allclose(gradient(2 * pooled)[0], vectors["pool_grad"], atol=1e-4)


def test_a_box_without_area_gives_zeros_and_stays():
    empty = torch.tensor([[[20.0, 20, 0, 10], [20, 20, 10, -5], [20, 20, -5, -5]]])
    pooled, gradient = pooling(2).with_gradient(empty)
    assert not np.any(pooled.numpy())
    assert not np.any(gradient(torch.ones_like(pooled)).numpy())
