"""Track an object in a camera's images."""

from launch import LaunchDescription
from launch.actions import OpaqueFunction
from launch.conditions import IfCondition
from launch.substitutions import LaunchConfiguration

from tracker_ros.ros.launching import SHARE, argument, given, include, node


def nodes(context):
    value = context.launch_configurations
    parameters = given(context, tracker=str, weights=str, device=str, provider=str)
    parameters |= given(context, compressed=bool, horizontal_fov_deg=float, click_mode=str)
    remappings = [(topic, value[topic]) for topic in ("image", "camera_info") if value[topic]]
    started = [node(context, "tracker_node", "tracker_node", parameters, remappings=remappings)]
    if value["mavlink"]:
        started.append(node(context, "mavlink_node", "mavlink", {"endpoint": value["mavlink"]}))
    return started


def generate_launch_description():
    # An argument left empty keeps the value in params_file, or else the node's default.
    return LaunchDescription(
        [
            argument("image", "image", "The camera's image topic"),
            argument("compressed", "", "true: read the CompressedImage topic IMAGE/compressed"),
            argument("camera_info", "", "The calibration's topic, if it is not beside the image's"),
            argument("horizontal_fov_deg", "", "The field of view, for bearings from a camera with no calibration"),
            argument("tracker", "", "auto, or a name from `tracker-ros models`"),
            argument("weights", "", "A weight file to use in place of the tracker's own"),
            argument("device", "", "auto, cpu, cuda or cuda:N"),
            argument("provider", "", "cuda or tensorrt: run on that provider of ONNX Runtime"),
            argument("click_mode", "", "corners: two clicks make a box. point: one click selects an object"),
            argument("mavlink", "", "Serve a ground station on this endpoint, such as udpout:127.0.0.1:14550"),
            argument("namespace", "", "A namespace for the nodes and their topics"),
            argument("params_file", str(SHARE / "config/uav.yaml"), "Parameters. The other arguments override them"),
            argument("use_sim_time", "", "true: take the time from /clock"),
            argument("rviz", "false", "true: open RViz, to select the target with two clicks"),
            OpaqueFunction(function=nodes),
            include("rviz.launch.py", condition=IfCondition(LaunchConfiguration("rviz"))),
        ]
    )
