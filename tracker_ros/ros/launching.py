"""What the launch files share. `ros2 launch` runs on the system's Python, so nothing here may import torch."""

import re
from pathlib import Path
from typing import Any

from ament_index_python.packages import get_package_share_path
from launch import LaunchContext
from launch.actions import DeclareLaunchArgument, IncludeLaunchDescription
from launch.launch_description_sources import PythonLaunchDescriptionSource
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from tracker_ros.errors import InputError

SHARE = get_package_share_path("tracker_ros")
_BOOLEANS = {"true": True, "1": True, "false": False, "0": False}  # as launch's own conditions read them


def argument(name: str, default: str | None, description: str) -> DeclareLaunchArgument:
    """Declare a launch argument. It is required if its default is None."""
    return DeclareLaunchArgument(name, default_value=default, description=description)


def include(name: str, **options: Any) -> IncludeLaunchDescription:
    """Include another of our launch files."""
    return IncludeLaunchDescription(PythonLaunchDescriptionSource(str(SHARE / "launch" / name)), **options)


def given(context: LaunchContext, **kinds: type) -> dict[str, Any]:
    """Return the named launch arguments as parameters of the given types, without those that were left empty."""
    parameters = {}
    for name, kind in kinds.items():
        if text := context.launch_configurations[name]:
            try:
                parameters[name] = _BOOLEANS[text.lower()] if kind is bool else kind(text)
            except (KeyError, ValueError):
                expected = "true or false" if kind is bool else "a number"
                raise InputError(f"{name} must be {expected}, not {text!r}") from None
    return parameters


def node(context: LaunchContext, executable: str, name: str, parameters: dict[str, Any], **options: Any) -> Node:
    """Start one of our nodes under the `namespace`, `params_file` and `use_sim_time` of uav.launch.py."""
    file = Path(context.launch_configurations["params_file"]).expanduser()
    if not file.is_file():  # launch itself would only warn, and fly on the defaults
        raise InputError(f"params_file {file} does not exist")
    # Nodes refuse unknown parameters, so a file that names no node but `/**` is for the tracker alone.
    addressed = name == "tracker_node" or re.search(rf"\b{name}['\"]?\s*:".encode(), file.read_bytes())
    # Typed, or launch would read text as YAML, and a video named 1.50 as a number.
    typed = {
        key: ParameterValue(value, value_type=type(value))
        for key, value in (given(context, use_sim_time=bool) | parameters).items()
    }
    return Node(
        package="tracker_ros",
        executable=executable,
        name=name,
        namespace=context.launch_configurations["namespace"],
        parameters=([file] if addressed else []) + ([typed] if typed else []),
        output="screen",
        **options,
    )
