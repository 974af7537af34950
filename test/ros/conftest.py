import pytest

from test.ros.rig import Rig


@pytest.fixture(scope="package")
def shared_rig():
    # Humble checks every field's type as it is set; later distributions do so only when asked.
    with Rig("one", {"max_targets": 3}, env={"ROS_PYTHON_CHECK_FIELDS": "1"}) as rig:
        yield rig.connect()


@pytest.fixture
def rig(shared_rig):
    """An idle tracker_node with its usual parameters, which has seen the scene's first frame."""
    return shared_rig.reset()
