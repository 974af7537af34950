"""OpenCV's trackers behind our interface, to be measured beside ours."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import cv2
import numpy as np

from tracker_ros.box import Box
from tracker_ros.errors import InputError
from tracker_ros.evaluation import BASELINES
from tracker_ros.frame import Frame
from tracker_ros.track import State, Track


class Baseline:
    """One of BASELINES. A target is `tracking` whenever OpenCV reports success, and `lost` otherwise.

    `folder` holds the tracker's ONNX files. Raises InputError if they, or the tracker, are missing.
    """

    def __init__(self, name: str, folder: Path | None = None) -> None:
        self.name = name
        self._class, files = BASELINES[name]
        if not hasattr(cv2, f"{self._class}_create"):
            raise InputError(f"OpenCV {cv2.__version__} has no {name}: it needs opencv-contrib-python 4.9 or later")
        self._files = {role: (folder or Path()) / file for role, file in files.items()}
        if not all(path.is_file() for path in self._files.values()):
            raise InputError(f"{name} needs {' and '.join(files.values())} in the folder given by --baseline-weights")
        self._targets: dict[str, Any] = {}
        self._create()  # to find damaged files now

    def __str__(self) -> str:
        return f"{self.name} on cpu, OpenCV {cv2.__version__}"

    def start(self, image: np.ndarray | Frame, box: Box, time: float | None = None) -> str:
        """Add a target, and return its id."""
        frame, tracker = Frame.from_array(image), self._create()
        left, top, right, bottom = map(round, box.selection(frame.width, frame.height).corners)
        try:
            tracker.init(frame.pixels(), (left, top, right - left, bottom - top))
        except cv2.error as error:
            raise InputError(f"{self.name} refuses the box: {error.err}") from None
        target = str(len(self._targets) + 1)
        self._targets[target] = tracker
        return target

    def update(self, image: np.ndarray | Frame, time: float, *, learn: bool = True) -> list[Track]:
        """Follow every target into a frame. OpenCV needs all of it as BGR."""
        pixels = Frame.from_array(image).pixels()
        return [self._follow(target, tracker, pixels) for target, tracker in self._targets.items()]

    def learn(self) -> None:
        """Do nothing: OpenCV learns within `update`."""

    def stop(self) -> None:
        """Forget every target."""
        self._targets.clear()

    def _create(self) -> Any:
        parameters = getattr(cv2, f"{self._class}_Params")()
        for role, path in self._files.items():
            setattr(parameters, role, str(path))
        try:
            return getattr(cv2, f"{self._class}_create")(parameters)
        except cv2.error:
            raise InputError(f"OpenCV cannot load {' and '.join(map(str, self._files.values()))}") from None

    def _follow(self, target: str, tracker: Any, pixels: np.ndarray) -> Track:
        try:
            found, box = tracker.update(pixels)
        except cv2.error:  # its window has left the image
            return Track(target, None, 0.0, State.LOST)
        score = float(tracker.getTrackingScore() if self._files else found)  # only the networks give a score
        if not found or min(box[2:]) <= 0:
            return Track(target, None, score, State.LOST, score)
        return Track(target, Box(*map(float, box)), score, State.TRACKING, score)
