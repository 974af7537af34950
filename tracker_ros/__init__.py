"""Follow an object through camera images, say when it is gone, and find it again."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tracker_ros.box import Box
    from tracker_ros.errors import InputError
    from tracker_ros.frame import Frame
    from tracker_ros.settings import MotionSettings
    from tracker_ros.track import State, Track
    from tracker_ros.tracker import Tracker

__version__ = "0.1.0"
__all__ = ["Box", "Frame", "InputError", "MotionSettings", "State", "Track", "Tracker"]

_HOMES = {
    "Box": "box",
    "Frame": "frame",
    "InputError": "errors",
    "MotionSettings": "settings",
    "State": "track",
    "Track": "track",
    "Tracker": "tracker",
}


def __getattr__(name: str) -> Any:
    # Loading on first use keeps NumPy and OpenCV out of `tracker-ros --help`.
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
