"""The demo and its player, as separate processes."""

import os
import re
import subprocess
import sys

import numpy as np
import pytest
from sensor_msgs.msg import CompressedImage

from test.ros.harness import ROOT, TIMEOUT_S, Probe, Process
from tracker_ros.box import Box, iou
from tracker_ros.data.rendered import Scene
from tracker_ros.data.video import Video
from tracker_ros.drawing import COLOURS
from tracker_ros.ros.common.images import read_image
from tracker_ros.ros.common.messages import stamp_ns
from tracker_ros.track import State

SCENE = Scene(480, 360, frames=15, fps=10)
BOX = ",".join(map(str, SCENE.box(0)))


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    return SCENE.save(tmp_path_factory.mktemp("demo") / "it's a $cene.mp4")


def demo(*arguments):
    environment = {name: value for name, value in os.environ.items() if name != "ROS_DISTRO"}  # no workspace is built
    command = [sys.executable, "-m", "tracker_ros.ros.demo", *map(str, arguments)]
    return subprocess.run(
        command, cwd=ROOT, env=environment, capture_output=True, text=True, timeout=3 * TIMEOUT_S, check=False
    )


def test_prints_detections_and_writes_an_annotated_video(video, tmp_path):
    result = demo("--video", video, "--box", BOX, "--out", tmp_path / "out.mp4")
    assert result.returncode == 0, result.stderr
    last = Box(*map(float, re.findall(r"box (\S+)", result.stdout)[-1].split(",")))
    assert iou(last, SCENE.box(len(SCENE) - 1)) > 0.5
    frames = [image for _, image in Video(tmp_path / "out.mp4")]
    assert len(frames) > len(SCENE) / 2
    assert (abs(frames[-1].astype(int) - COLOURS[State.TRACKING]).max(axis=2) < 40).sum() > 200


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "give both"),
        (["--box", "1,2,3"], "four numbers"),
        (["--box", "900,0,20,20"], "outside the 480x360 image"),
        (["--box", BOX, "--video", "missing.mp4"], "missing.mp4 does not exist"),
        (["--box", BOX, "--out", "{video}"], "would overwrite"),
    ],
)
def test_bad_input_is_named(video, tmp_path, arguments, message):
    arguments = [video if argument == "{video}" else argument for argument in arguments]
    result = demo("--video", video, "--out", tmp_path / "out.mp4", *arguments)
    assert result.returncode == 1
    assert message in result.stderr
    assert "Traceback" not in result.stderr


def test_the_player_loops_with_stamps_that_keep_rising(video):
    parameters = {"video": str(video), "loop": True, "fps": 60.0, "compressed": True}
    with Probe("player_test") as probe, Process("tracker_ros.ros.player_node", "player_test", parameters):
        images = probe.listen(CompressedImage, "image/compressed")
        probe.wait(lambda: len(images) > 2 * len(SCENE), "two rounds")
    assert (np.diff([stamp_ns(image.header.stamp) for image in images]) > 0).all()
    assert len({bytes(image.data) for image in images}) == len(SCENE)
    assert read_image(images[0], 1).width == SCENE.width
