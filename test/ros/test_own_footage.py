"""The last command of docs/own-footage.md, on the weights that its others made."""

from vision_msgs.msg import Detection2D

from test.guide import SCENES, commands, followed
from test.ros.harness import Probe, Process
from test.ros.rig import overlap
from test.ros.test_launch import parameters, pytestmark, ros2, workspace  # noqa: F401


def test_the_launch_file_follows_a_target_with_the_trained_weights(workspace):  # noqa: F811
    folder, video = followed()[0], "test-flights/b.mp4"
    [words], scene = commands("ros2"), SCENES[video]
    (workspace / "exact.yaml").write_text("/**: {ros__parameters: {precision: exact}}")
    player = {"video": str(folder / video), "box": ",".join(map(str, scene.box(0))), "fps": 4.0, "loop": True}
    with (
        Probe("guide") as probe,
        ros2(workspace, *words, "namespace:=guide", "params_file:=exact.yaml"),
        Process("tracker_ros.ros.player_node", "guide", player, {"image": "/camera/image_raw"}),
    ):
        detections = probe.listen(Detection2D, "detection")
        probe.wait(lambda: len(detections) > 2, "detections")
        assert max(overlap(detections[-1], scene.box(index)) for index in range(len(scene))) > 0.5
        assert parameters(probe, "tracker_node", "weights") == [str(folder / "my.safetensors")]
