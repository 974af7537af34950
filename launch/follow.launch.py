"""Track an object, and turn the track into gimbal or body rates. Takes the arguments of uav.launch.py too."""

from launch import LaunchDescription
from launch.actions import OpaqueFunction

from tracker_ros.ros.launching import argument, given, include, node


def nodes(context):
    parameters = given(context, mode=str, mount_rpy_deg=str, max_rate_deg_s=float, delay_s=float)
    remappings = [("~/cmd_vel", context.launch_configurations["cmd_vel"])]
    return [node(context, "follow_node", "follow", parameters, remappings=remappings)]


def generate_launch_description():
    return LaunchDescription(
        [
            argument(
                "mode", "", "gimbal (the default): the camera's pitch and yaw rates. body: the vehicle's yaw rate"
            ),
            argument("mount_rpy_deg", "", "Required in body mode: the camera's ROLL,PITCH,YAW on the body"),
            argument("max_rate_deg_s", "", "Limit on the turn rate"),
            argument("delay_s", "", "Delay that stamps do not show: from exposure to stamp, and command to motion"),
            argument("cmd_vel", "follow/cmd_vel", "The topic for the commands"),
            include("uav.launch.py"),
            OpaqueFunction(function=nodes),
        ]
    )
