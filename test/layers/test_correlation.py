import torch
from numpy.testing import assert_allclose

from test.trackers.reference import uniform
from tracker_ros.layers.correlation import Correlation


def test_it_is_a_padded_convolution_with_its_adjoint_for_each_of_a_batch():
    samples, filters = uniform("samples", (2, 3, 18, 18, 5)), uniform("filters", (2, 16, 5)).requires_grad_()
    slope, correlation = uniform("slope", (2, 3, 19, 19)), Correlation()
    plain = torch.stack(
        [
            torch.nn.functional.conv2d(maps.permute(0, 3, 1, 2), taps.T.reshape(1, 5, 4, 4), padding=2)[:, 0]
            for maps, taps in zip(samples, filters, strict=True)
        ]
    )
    assert_allclose(correlation(samples, filters.detach()), plain.detach(), atol=1e-4)
    assert_allclose(correlation.adjoint(samples, slope), torch.autograd.grad(plain, filters, slope)[0], atol=1e-3)
