import math
import subprocess
import sys

import pytest

from tracker_ros import InputError, MotionSettings
from tracker_ros.settings import LoadSettings


@pytest.mark.parametrize(
    ("group", "name", "value"),
    [
        (MotionSettings, "tracking_score", 1.5),
        (MotionSettings, "coast_s", math.nan),
        (MotionSettings, "coast_s", "1"),
        (LoadSettings, "threads", 1.5),
        (LoadSettings, "threads", True),
        (LoadSettings, "motion", "false"),
        (LoadSettings, "precision", "half"),
    ],
)
def test_a_bad_value_is_refused_by_name(group, name, value):
    with pytest.raises(InputError, match=name):
        group(**{name: value})


def test_a_whole_number_serves_as_a_float():
    assert MotionSettings(coast_s=2).coast_s == 2


def test_importing_the_package_and_its_settings_loads_no_torch():
    code = "import sys; from tracker_ros import Box, MotionSettings; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
