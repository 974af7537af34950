"""Track an object in a video file, played as a camera. Takes the arguments of uav.launch.py too."""

from launch import LaunchDescription
from launch.actions import OpaqueFunction, RegisterEventHandler, Shutdown
from launch.event_handlers import OnProcessExit

from tracker_ros.ros.launching import argument, given, include, node


def nodes(context):
    parameters = given(context, video=str, box=str, loop=bool, fps=float, compressed=bool)
    remappings = [("image", context.launch_configurations["image"])]
    return [node(context, "player_node", "player", parameters, remappings=remappings)]


def stop_the_rest(event, context):
    return None if context.is_shutdown else Shutdown(reason=f"{event.process_name} has ended")


def generate_launch_description():
    return LaunchDescription(
        [
            argument("video", None, "A video file or a folder of images"),
            argument("box", "", "The target in the first frame as X,Y,W,H. Without it, select one in RViz"),
            argument("loop", "true", "false: stop everything when the video ends"),
            argument("fps", "", "Frames per second, in place of the video's own"),
            RegisterEventHandler(OnProcessExit(on_exit=stop_the_rest)),
            include("uav.launch.py"),
            OpaqueFunction(function=nodes),
        ]
    )
