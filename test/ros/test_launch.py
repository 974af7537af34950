"""The launch files under the real `ros2 launch`, from a colcon build of the checkout."""

import os
import signal
import subprocess
import sys
from contextlib import contextmanager
from importlib.util import find_spec
from subprocess import PIPE, STDOUT

import pytest
import yaml
from geometry_msgs.msg import TwistStamped
from rcl_interfaces.srv import GetParameters
from rclpy.parameter import parameter_value_to_python
from sensor_msgs.msg import CompressedImage
from std_srvs.srv import SetBool
from vision_msgs.msg import Detection2D

from test.ros.harness import ROOT, TIMEOUT_S, Probe, Process
from test.ros.rig import PATIENT, overlap
from tracker_ros.data.rendered import Scene

pytestmark = pytest.mark.skipif(
    not all(map(find_spec, ("launch_ros", "ros2launch", "colcon_ros"))),
    reason="needs an installed ROS 2 and colcon: the wheels have no `ros2 launch`",
)

SCENE = Scene(480, 360, frames=20, fps=10)
BOX = ",".join(map(str, SCENE.box(0)))


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    folder = tmp_path_factory.mktemp("workspace")
    subprocess.run([sys.executable, "-m", "colcon", "build", "--paths", ROOT], cwd=folder, check=True)
    SCENE.save(folder / "my scene.mp4")
    (folder / "patient.yaml").write_text(yaml.safe_dump({"/**": {"ros__parameters": PATIENT | {"tracker": "kestrel"}}}))
    return folder


@contextmanager
def ros2(workspace, *arguments):
    command = ["sh", "-c", '. install/local_setup.sh && exec ros2 "$@"', "sh", *arguments]
    with subprocess.Popen(
        command, cwd=workspace, text=True, start_new_session=True, stdout=PIPE, stderr=STDOUT
    ) as process:
        try:
            yield process
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGINT)  # as Ctrl-C does
                output = process.communicate(timeout=TIMEOUT_S)[0]
                print(output)
                assert "Traceback" not in output
                assert "process has died" not in output


def finished(workspace, *arguments):
    with ros2(workspace, *arguments) as process:
        output = process.communicate(timeout=2 * TIMEOUT_S)[0]
        return process.returncode, output


def parameters(probe, node, *names):
    answer = probe.call(GetParameters, f"{node}/get_parameters", GetParameters.Request(names=names))
    return [parameter_value_to_python(value) for value in answer.values]


@pytest.mark.parametrize("name", ["uav", "rviz", "replay", "follow"])
def test_lists_its_arguments(workspace, name):
    status, output = finished(workspace, "launch", "tracker_ros", f"{name}.launch.py", "--show-args")
    assert status == 0
    assert "'namespace'" in output
    assert "no description given" not in output


def test_the_command_line_runs_under_ros2_run(workspace):
    status, output = finished(workspace, "run", "tracker_ros", "tracker-ros", "models")
    assert status == 0
    assert "kestrel-tiny" in output


def test_replay_tracks_a_video_and_ends_with_it(workspace):
    arguments = ["video:=my scene.mp4", f"box:={BOX}", "loop:=false", "compressed:=true", "image:=front/image_raw"]
    arguments += ["namespace:=replay", "params_file:=patient.yaml", "tracker:=kestrel-tiny"]
    with Probe("replay") as probe, ros2(workspace, "launch", "tracker_ros", "replay.launch.py", *arguments) as launch:
        images, detections = (
            probe.listen(CompressedImage, "front/image_raw/compressed"),
            probe.listen(Detection2D, "detection"),
        )
        probe.wait(lambda: launch.poll() is not None, "the end")
        output = launch.communicate()[0]
    assert "loaded kestrel-tiny" in output  # an argument overrides the file
    assert "process has died" not in output
    assert detections[-1].header in [image.header for image in images]
    assert overlap(detections[-1], SCENE.box(len(SCENE) - 1)) > 0.5


def test_follow_turns_towards_a_target(workspace):
    arguments = [
        "mode:=body",
        "mount_rpy_deg:=0,30,0",
        "max_rate_deg_s:=20",
        "cmd_vel:=rates",
        "horizontal_fov_deg:=60",
    ]
    arguments += ["namespace:=uav1", "image:=/camera/image", "params_file:=patient.yaml", "tracker:=auto"]
    arguments += ["mavlink:=udpin:127.0.0.1:14550"]
    player = {"video": str(workspace / "my scene.mp4"), "box": BOX, "fps": 4.0, "loop": True}
    with (
        Probe("uav1") as probe,
        ros2(workspace, "launch", "tracker_ros", "follow.launch.py", *arguments),
        Process("tracker_ros.ros.player_node", "uav1", player, {"image": "/camera/image"}),
    ):
        commands = probe.listen(TwistStamped, "rates")
        probe.wait(lambda: probe.call(SetBool, "follow/enable", SetBool.Request(data=True)).success)
        command = probe.wait(lambda: next((each for each in commands if each.twist.angular.z), None))
        assert command.header.frame_id == "base_link"
        assert SCENE.box(0).centre[0] > SCENE.width / 2  # the target is on the right
        assert command.twist.angular.z < 0
        assert parameters(probe, "follow", "max_rate_deg_s") == [20.0]
        assert parameters(probe, "mavlink", "endpoint") == ["udpin:127.0.0.1:14550"]


@pytest.mark.parametrize(
    ("argument", "message"),
    [
        ("params_file:=missing.yaml", "missing.yaml does not exist"),
        ("compressed:=maybe", "compressed must be true or false"),
        ("video:=1.50", "1.50 does not exist"),
    ],
)
def test_a_bad_argument_ends_the_launch_with_its_cause(workspace, argument, message):
    assert (
        message in finished(workspace, "launch", "tracker_ros", "replay.launch.py", "video:=my scene.mp4", argument)[1]
    )
