"""SwinTrack, HiFT and CTTrack in a GPU's precision and under a CUDA graph's rules, both emulated on the CPU."""

import pytest
from numpy.testing import assert_allclose

from test.runtime.capture import HalfRuntime
from test.trackers.reference import large_frame, look, recorded_track
from tracker_ros import Box
from tracker_ros.frame import Frame
from tracker_ros.runtime import Runtime
from tracker_ros.trackers import model_class
from tracker_ros.trackers.cttrack import model as cttrack
from tracker_ros.trackers.seeded import seeded_weights
from tracker_ros.trackers.swintrack import model as swintrack
from tracker_ros.trajectory import Trajectory, Waypoint

CASE = recorded_track("hift")["cases"]["mid"]
TARGET = Box(*CASE["init_box"])


@pytest.mark.parametrize(("name", "box_px"), [("swintrack-t", 4), ("hift", 0.5), ("cttrack-b", 0.5)])
def test_half_precision_agrees_with_the_exact_path(name, box_px, monkeypatch):
    """SwinTrack's margin is for its crops, which the fast path rounds."""
    monkeypatch.setitem(swintrack.VARIANTS, "swintrack-t", swintrack.T224._replace(motion_token=True))
    monkeypatch.setitem(cttrack.VARIANTS, "cttrack-b", cttrack.BASE._replace(depth=2))
    weights, past, found = seeded_weights(name), Trajectory(), []
    past.append(Waypoint(0.0, TARGET, 1.0, True))
    for runtime in (HalfRuntime(), Runtime("cpu", "exact")):
        model = model_class(name)(weights, runtime)
        memory = model.remember(Frame.from_array(large_frame(CASE, 0)), TARGET)
        found.append(look(model, large_frame(CASE, 1), memory, TARGET, past))
    assert_allclose(found[0].boxes, found[1].boxes, atol=box_px)
    assert_allclose(found[0].scores, found[1].scores, atol=0.02)
