"""Prepare a process to send or receive large images."""

import os
import shutil
from pathlib import Path

from tracker_ros.allocator import reuse_freed_memory

_USERS_DDS = (
    "FASTRTPS_DEFAULT_PROFILES_FILE",
    "FASTDDS_DEFAULT_PROFILES_FILE",
    "FASTDDS_BUILTIN_TRANSPORTS",
    "FASTDDS_ENVIRONMENT_FILE",
)
_USERS_DDS_FILES = ("DEFAULT_FASTRTPS_PROFILES.xml", "DEFAULT_FASTDDS_PROFILES.xml")  # read from the working folder
_SHARED_MEMORY_BYTES = 512 << 20  # the profile takes 128 MiB a process, and a container may have only 64


def prepare_for_images() -> None:
    """Call this before `rclpy.init`. Whatever the user has set is left alone.

    In Fast DDS's default segment a debug image overwrites detections that are not yet read, and resending them can take
    seconds.
    """
    reuse_freed_memory()
    os.environ.update(profile_variable())


def profile_variable() -> dict[str, str]:
    """Return the environment variable that gives Fast DDS our larger shared memory, or none if it should not."""
    package = Path(__file__).resolve().parents[2]
    homes = [package.parent, *(prefix / "share/tracker_ros" for prefix in package.parents)]  # a checkout, or installed
    profile = next(filter(Path.is_file, (home / "config/fastdds.xml" for home in homes)), None)
    configured = any(name in os.environ for name in _USERS_DDS) or any(map(os.path.exists, _USERS_DDS_FILES))
    room = os.path.isdir("/dev/shm") and shutil.disk_usage("/dev/shm").free >= _SHARED_MEMORY_BYTES
    if not profile or configured or not room:
        return {}
    # Fast DDS 3, which came with Kilted, renamed the variable.
    renamed = os.environ.get("ROS_DISTRO", "jazzy") >= "kilted"
    return {"FASTDDS_DEFAULT_PROFILES_FILE" if renamed else "FASTRTPS_DEFAULT_PROFILES_FILE": str(profile)}
