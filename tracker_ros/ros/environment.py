"""Environment variables for a process that sends or receives large images."""

import os
import shutil
from pathlib import Path

_USERS_DDS = (
    "FASTRTPS_DEFAULT_PROFILES_FILE",
    "FASTDDS_DEFAULT_PROFILES_FILE",
    "FASTDDS_BUILTIN_TRANSPORTS",
    "FASTDDS_ENVIRONMENT_FILE",
)
_USERS_DDS_FILES = ("DEFAULT_FASTRTPS_PROFILES.xml", "DEFAULT_FASTDDS_PROFILES.xml")  # read from the working folder
_SHARED_MEMORY_BYTES = 512 << 20  # the profile takes 128 MiB a process, and a container may have only 64
# Without these, glibc maps and unmaps every frame, which costs more than copying it.
_MALLOC = {"MALLOC_MMAP_THRESHOLD_": str(1 << 30), "MALLOC_TRIM_THRESHOLD_": str(1 << 30)}


def large_image_environment(profile: Path) -> dict[str, str]:
    """Return the variables to add, given the path of fastdds.xml. Whatever the user has set is left alone."""
    added = {name: value for name, value in _MALLOC.items() if name not in os.environ}
    configured = any(name in os.environ for name in _USERS_DDS) or any(map(os.path.exists, _USERS_DDS_FILES))
    if not configured and os.path.isdir("/dev/shm") and shutil.disk_usage("/dev/shm").free >= _SHARED_MEMORY_BYTES:
        # Fast DDS 3, which came with Kilted, renamed the variable.
        renamed = os.environ.get("ROS_DISTRO", "jazzy") >= "kilted"
        added["FASTDDS_DEFAULT_PROFILES_FILE" if renamed else "FASTRTPS_DEFAULT_PROFILES_FILE"] = str(profile)
    return added
