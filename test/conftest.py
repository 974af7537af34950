"""What every test shares: the real clips, the GPU and network conditions, and seeded property tests."""

import importlib.util
import os
from pathlib import Path

import pytest
from hypothesis import settings

TESTS = Path(__file__).parent

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=50)
settings.load_profile("seeded")

collect_ignore = [] if importlib.util.find_spec("rclpy") else ["ros"]


def pytest_collection_modifyitems(items):
    for item in items:
        # These tests publish velocity commands, which a vehicle on the same network could obey.
        if item.path.is_relative_to(TESTS / "ros") and os.environ.get("TRACKER_ROS_ISOLATED") != "1":
            item.add_marker(pytest.mark.skip(reason="ROS tests need a private network: see docs/install.md"))
        if item.get_closest_marker("cuda"):
            import torch

            item.add_marker(pytest.mark.skipif(not torch.cuda.is_available(), reason="needs an NVIDIA GPU"))


def pytest_terminal_summary(terminalreporter):
    if collect_ignore:
        terminalreporter.write_line("test/ros was left out: this Python has no rclpy. `make test` runs it.")


@pytest.fixture(scope="session")
def clips():
    """The folder of real clips: NAME.mp4 beside NAME.txt, which has a line x,y,w,h per frame."""
    folder = Path(os.environ.get("TRACKER_ROS_CLIPS", TESTS.parents[1] / "shared/data/clips"))
    if not folder.is_dir():
        pytest.skip("needs the real clips, which may not be redistributed: set TRACKER_ROS_CLIPS to their folder")
    return folder


@pytest.fixture(scope="session", autouse=True)
def _private_cache(tmp_path_factory):
    """Keep exported networks out of the developer's cache, and their pulled weights out of the tests.

    TRACKER_ROS_TEST_CACHE names a folder to keep between runs instead, which saves the exports.
    """
    folder = os.environ.get("TRACKER_ROS_TEST_CACHE") or str(tmp_path_factory.mktemp("cache"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TRACKER_ROS_CACHE", folder)
        patch.setenv("ROS_LOG_DIR", str(tmp_path_factory.mktemp("ros_logs")))
        yield
