import signal
import subprocess
import sys
from dataclasses import fields

import pytest

from tracker_ros.cli import COMMANDS
from tracker_ros.cli.outputs import uninterrupted
from tracker_ros.settings import LoadSettings, MotionSettings


def test_help_loads_no_heavy_library():
    code = "import sys, tracker_ros.cli as c; c.build_parser(); print({'numpy', 'cv2', 'torch'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "set()\n"


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_help(cli, command):
    status, out, _ = cli(command, "--help")
    assert (status, out.split()[:3]) == (0, ["usage:", "tracker-ros", command])


def test_every_setting_is_an_option(cli):
    _, out, _ = cli("track", "--help")
    for setting in (*fields(LoadSettings), *fields(MotionSettings)):
        assert f"--{setting.name.replace('_', '-')}" in out


def test_ctrl_c_waits_for_the_end_of_a_write():
    written = []

    def write():
        with uninterrupted():
            signal.raise_signal(signal.SIGINT)
            written.append("whole")

    with pytest.raises(KeyboardInterrupt):
        write()
    assert written == ["whole"]
