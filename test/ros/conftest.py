import pytest

from test.ros.rig import Rig


@pytest.fixture(scope="package")
def shared_rig():
    with Rig("one", {"max_targets": 3}) as rig:
        yield rig.connect()


@pytest.fixture
def rig(shared_rig):
    """An idle tracker_node with its usual parameters, which has seen the scene's first frame."""
    return shared_rig.reset()
