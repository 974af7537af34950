"""Open RViz on a tracker's picture. Two clicks, on opposite corners of an object, start a track."""

from launch import LaunchDescription
from launch.actions import OpaqueFunction
from launch_ros.actions import Node

from tracker_ros.ros.launching import SHARE, argument, given


def nodes(context):
    # The configuration's topics are relative, so the namespace is all that it takes to choose a vehicle.
    return [
        Node(
            package="rviz2",
            executable="rviz2",
            namespace=context.launch_configurations["namespace"],
            arguments=["-d", str(SHARE / "config/tracker.rviz")],
            parameters=[{"use_sim_time": False} | given(context, use_sim_time=bool)],
        )
    ]


def generate_launch_description():
    return LaunchDescription(
        [
            argument("namespace", "", "The tracker's namespace"),
            argument("use_sim_time", "", "true: take the time from /clock"),
            OpaqueFunction(function=nodes),
        ]
    )
