"""Every tracker's steps can be captured as CUDA graphs, as far as a CPU can tell. test_sam2.py does so for sam2."""

import numpy as np
import pytest
import torch
from torch import nn

from test.runtime.capture import HalfRuntime
from test.trackers.reference import look, small_frame
from test.trackers.test_contract import CLIP, RUN, SIBLINGS, TARGET, assert_usable, past, weights_of
from tracker_ros.frame import Frame
from tracker_ros.trackers import model_class

# ATOM's and DiMP's own tests compare them with the exact path on this runtime.
NAMES = [name for name in RUN if name not in (*SIBLINGS, "atom", "dimp")]


@pytest.mark.parametrize("name", NAMES)
def test_a_tracker_stays_on_the_device_and_within_float16(name):
    model = model_class(name)(weights_of(name), HalfRuntime())
    memory = model.remember(Frame.from_array(small_frame(CLIP, 0)), TARGET)
    assert_usable(look(model, small_frame(CLIP, 1), memory, TARGET, past(TARGET), 0.1))


class Faulty(nn.Module):
    def __init__(self):
        super().__init__()
        self.weight, self.no_buffer = nn.Parameter(torch.ones(2, 2)), torch.ones(2)

    def reads_back(self, values):
        return values * values.max().item()

    def selects(self, values):
        return values[values > 0]

    def makes_a_constant(self, values):
        return values * torch.tensor([1.0, 2.0], device=values.device)

    def indexes_by_a_list(self, values):
        return values[:, [1, 0]]

    def keeps_a_host_tensor(self, values):
        return values * self.no_buffer

    def writes(self, values):
        return values.relu_()

    def mixes_types(self, values):
        return values @ self.weight


@pytest.mark.parametrize("fault", [name for name in vars(Faulty) if not name.startswith("_")])
def test_the_check_finds(fault):
    example = (np.ones(2, np.float32),)
    with pytest.raises((AssertionError, RuntimeError, NotImplementedError)):
        HalfRuntime().compile(getattr(Faulty(), fault), example)([example])
