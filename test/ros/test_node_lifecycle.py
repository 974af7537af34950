"""Starting, managing and ending the node."""

import signal
import subprocess
import sys

import pytest
from diagnostic_msgs.msg import DiagnosticStatus
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState, GetState

from test.ros.harness import ROOT, Process
from test.ros.rig import NODE, Rig, picture


def state(rig):
    return rig.probe.call(GetState, "tracker_node/get_state").current_state.label


def change(rig, transition):
    request = ChangeState.Request(transition=Transition(id=getattr(Transition, f"TRANSITION_{transition}")))
    return rig.probe.call(ChangeState, "tracker_node/change_state", request).success


def test_it_activates_itself(rig):
    assert state(rig) == "active"


def test_a_manager_takes_it_through_every_state():
    with Rig("managed", {"autostart": False}) as rig:
        assert (state(rig), rig.status["state"]) == ("unconfigured", "idle")
        assert not change(rig, "ACTIVATE")
        assert change(rig, "CONFIGURE")
        assert change(rig, "ACTIVATE")
        first = rig.connect().start()
        assert change(rig, "DEACTIVATE")
        rig.wait(lambda: rig.status["state"] == "idle" and not rig.camera.get_subscription_count())
        assert all(change(rig, transition) for transition in ("CLEANUP", "CONFIGURE", "ACTIVATE"))
        assert not rig.connect().send(picture(0)).detections
        assert rig.start() != first
        rig.follows([1, 2])
        assert change(rig, "ACTIVE_SHUTDOWN")
        assert state(rig) == "finalized"
        assert rig.process.stop(signal.SIGINT) == 0
        assert "Traceback" not in rig.process.log


def test_with_missing_weights_it_says_so_and_starts_once_they_are_mended():
    with Rig("mended", {"weights": "/no/such.safetensors"}) as rig:
        rig.wait(lambda: "/no/such.safetensors" in rig.status["error"])
        assert state(rig) == "unconfigured"
        assert rig.diagnostics()["tracker"]["level"] == DiagnosticStatus.ERROR
        assert rig.process.log.count("/no/such.safetensors") == 1
        assert rig.set(weights="").successful
        rig.logs("no frames on /mended/image")
        assert "0 publishers" in rig.new_log
        rig.connect().start()
        rig.follows([1])
        assert rig.process.stop(signal.SIGTERM) == 0
        assert "Traceback" not in rig.process.log


@pytest.mark.parametrize(
    ("parameters", "message"),
    [({"max_age": 1.0}, "did you mean max_age_s?"), ({"coast_s": -1}, "coast_s must be between 0 and 60")],
)
def test_a_bad_parameter_is_an_error(parameters, message):
    with Process(NODE, "refused", parameters) as process:
        assert process.popen.wait(60) == 1
        assert message in process.log
        assert "Traceback" not in process.log


def test_a_parameter_file_that_cannot_be_parsed_is_named(tmp_path):
    (file := tmp_path / "tabs.yaml").write_text("tracker_node:\n\tros__parameters:\n")
    command = [sys.executable, "-m", NODE, "--ros-args", "--params-file", file]
    ended = subprocess.run(command, capture_output=True, text=True, cwd=ROOT, timeout=60, check=False)
    assert ended.returncode == 1
    assert "tabs.yaml" in ended.stderr
    assert "Traceback" not in ended.stderr
