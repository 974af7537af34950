"""Where converted weights and exported networks are kept."""

import os
from pathlib import Path

from platformdirs import user_cache_path

from tracker_ros.errors import InputError


def cache_folder(name: str) -> Path:
    """Return a folder under $TRACKER_ROS_CACHE, or else under the user's cache, making it if need be."""
    folder = Path(os.environ.get("TRACKER_ROS_CACHE") or user_cache_path("tracker_ros")) / name
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"cannot make {folder} ({error.strerror}); set TRACKER_ROS_CACHE to a writable folder"
        ) from None
    return folder
