"""The search steps on tensors without data, where reading a value on the host or bringing one from it fails.

A CUDA graph allows neither, and this runs without a GPU.
"""

import pytest
import torch

from tracker_ros.layers.folding import load_network, stored_shapes
from tracker_ros.trackers.cttrack import network as cttrack
from tracker_ros.trackers.hift import network as hift
from tracker_ros.trackers.seeded import seeded_weights
from tracker_ros.trackers.swintrack import network as swintrack

NETWORKS = {
    "swintrack-t": (lambda: swintrack.Network(swintrack.Variant(128, (2, 2, 2), 1, 7, True)), [112], 224),
    "hift": (hift.Network, [127], 287),
    "cttrack-b": (lambda: cttrack.Network(cttrack.Variant(64, 2)), [128, 128], 320),
}


@pytest.mark.parametrize("name", NETWORKS)
def test_steps_run_in_half_precision_without_the_host(name):
    build, template_sides, search_side = NETWORKS[name]
    network = load_network(build, seeded_weights(name, stored_shapes(build))).fold().half().to("meta")
    *templates, search = (
        torch.empty(3, side, side, 3, dtype=torch.uint8, device="meta") for side in (*template_sides, search_side)
    )
    encoded = network.encode(*templates)
    encoded = encoded if isinstance(encoded, tuple) else (encoded,)
    past = [torch.empty(3, 16, 4, dtype=torch.int64, device="meta")] * (name == "swintrack-t")
    result = network.search(search, *encoded, *past)
    assert {part.dtype for part in encoded} == {torch.float16}
    assert (result.dtype, len(result)) == (torch.float32, 3)
