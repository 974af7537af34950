"""Read timed BGR images from a video, an image folder or a camera, and write videos."""

from __future__ import annotations

import math
import os
import re
import time
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from tracker_ros.errors import InputError

DEFAULT_FPS = 30.0
IMAGE_SUFFIXES = {".bmp", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"}
# The codecs that every OpenCV build can write: the wheels have no H.264 encoder.
CODECS = {".avi": "MJPG", ".mkv": "mp4v", ".mov": "mp4v", ".mp4": "mp4v"}
_DIGITS = re.compile(r"\d+")


def natural_order(name: str) -> str:
    """Return a sort key under which 2.jpg comes before 10.jpg."""
    return _DIGITS.sub(lambda digits: digits[0].zfill(24), name)


def list_files(folder: Path, suffixes: set[str]) -> list[Path]:
    """List a folder's files of the given kinds in natural order, without hidden ones such as macOS's ._0001.jpg."""
    endings = tuple(suffixes)
    names = [name for name in os.listdir(folder) if name.lower().endswith(endings) and not name.startswith(".")]
    return [folder / name for name in sorted(names, key=natural_order)]


def utf8_path(path: str | Path) -> str:
    """Return a path as text, or raise InputError: a name in another encoding crashes OpenCV's bindings."""
    try:
        return os.fsencode(path).decode()
    except UnicodeDecodeError:
        raise InputError(f"the path {os.fsencode(path)!r} is not UTF-8 text: rename it") from None


def read_image(path: Path) -> np.ndarray:
    """Read a picture as 8-bit BGR. Deeper pictures, which thermal cameras give, are stretched to that range."""
    image = cv2.imread(utf8_path(path), cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH)
    if image is None:
        raise InputError(f"{path} is not a readable image")
    if image.dtype != np.uint8:
        return cv2.normalize(image, np.empty(image.shape, np.uint8), 0, 255, cv2.NORM_MINMAX, cv2.CV_8U)
    return image


def is_live(source: str | Path) -> bool:
    """Tell whether a source names a camera: a device number, a /dev/video path or a stream's URL."""
    text = str(source)
    return "://" in text or text.startswith(("/dev/video", "/dev/v4l/")) or (text.isdigit() and not Path(text).exists())


def open_capture(source: str | Path) -> cv2.VideoCapture:
    """Open a video file or a camera, or raise InputError."""
    text = str(source)
    if is_live(source):
        capture = cv2.VideoCapture(int(text)) if text.isdigit() else cv2.VideoCapture(utf8_path(text))
        problem = f"cannot open the camera {text}"
    elif Path(source).is_file():
        # An absolute path, because FFmpeg takes the start of a name such as 12:30.mp4 for a protocol.
        capture = cv2.VideoCapture(utf8_path(Path(source).absolute()))
        problem = f"{text} is not a video that OpenCV can read"
    else:
        raise InputError(f"{text} does not exist")
    # FFmpeg would play a text file as pictures of its characters.
    if not capture.isOpened() or capture.get(cv2.CAP_PROP_FOURCC) == cv2.VideoWriter.fourcc(*"ansi"):
        raise InputError(problem)
    return capture


class Video:
    """A video file, image folder or camera. Iterating gives (seconds since the first frame, BGR image).

    A file or folder starts again at each iteration. `fps` replaces the source's own times; an image
    folder has none, and runs at 30 without it. `length` is the number of frames that the source
    promises, or None. Raises InputError when the source is missing or unreadable.
    """

    def __init__(self, source: str | Path, fps: float | None = None) -> None:
        if fps is not None and not 0 < fps < math.inf:
            raise InputError(f"the frame rate must be above zero, not {fps}")
        self.source = source
        self.live = is_live(source)
        self.fps = fps or DEFAULT_FPS
        self.length: int | None = None
        self._fixed_rate = fps is not None
        self._images: list[Path] = []
        self._capture: cv2.VideoCapture | None = None
        if Path(source).is_dir():
            self._images = list_files(Path(source), IMAGE_SUFFIXES)
            if not self._images:
                raise InputError(f"{source} holds no images ({', '.join(sorted(IMAGE_SUFFIXES))})")
            self.length = len(self._images)
            return
        self._capture = open_capture(source)
        own_fps, count = self._capture.get(cv2.CAP_PROP_FPS), self._capture.get(cv2.CAP_PROP_FRAME_COUNT)
        if fps is None and 0 < own_fps <= 1000:
            self.fps = own_fps
        if count > 0 and not self.live:
            self.length = int(count)

    def __iter__(self) -> Iterator[tuple[float, np.ndarray]]:
        if self._images:
            return ((index / self.fps, read_image(path)) for index, path in enumerate(self._images))
        return self._decode()

    def _decode(self) -> Iterator[tuple[float, np.ndarray]]:
        capture, self._capture = self._capture or open_capture(self.source), None
        try:
            index, first, seconds = 0, 0.0, -1 / self.fps
            while (image := capture.read()[1]) is not None:
                if self.live:
                    stamp = time.monotonic()
                else:
                    stamp = index / self.fps if self._fixed_rate else capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
                if index == 0:
                    first = stamp
                # A bare H.264 stream has no stamps, and reports the same one for every frame.
                seconds = stamp - first if stamp - first > seconds else seconds + 1 / self.fps
                yield seconds, image
                index += 1
            if index == 0:
                raise InputError(f"{self.source} gave no frames")
        finally:
            capture.release()


class VideoWriter:
    """Write BGR images to a video, at the size of the first one. Use it as a context manager, or call close."""

    def __init__(self, path: str | Path, fps: float = DEFAULT_FPS) -> None:
        self.path, self.fps = Path(path), fps
        if self.path.suffix.lower() not in CODECS:
            raise InputError(f"cannot write {path}: a video's name must end in {', '.join(CODECS)}")
        if not self.path.parent.is_dir():
            raise InputError(f"cannot write {path}: the folder {self.path.parent} does not exist")
        self._name = utf8_path(self.path.absolute())
        self._writer: cv2.VideoWriter | None = None
        self._size = (0, 0)

    def write(self, image: np.ndarray) -> None:
        """Add a frame. Raises InputError when the file cannot be created."""
        size = image.shape[1], image.shape[0]
        if self._writer is None:
            codec = cv2.VideoWriter.fourcc(*CODECS[self.path.suffix.lower()])
            writer = cv2.VideoWriter(self._name, codec, self.fps, size)
            if not writer.isOpened():
                raise InputError(f"cannot write {self.path} at {size[0]}x{size[1]} and {self.fps:g} frames a second")
            self._writer, self._size = writer, size
        # OpenCV drops a frame of another size without a word.
        self._writer.write(image if size == self._size else cv2.resize(image, self._size))

    def close(self) -> None:
        """Finish the file."""
        if self._writer is not None:
            self._writer.release()

    def __enter__(self) -> VideoWriter:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
