"""Find long recordings, and decode only the frames that are wanted of them."""

from __future__ import annotations

import hashlib
import os
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from pathlib import Path

import cv2

from tracker_ros.data.bag_reader import Bag, is_bag
from tracker_ros.data.benchmarks import VIDEO_SUFFIXES
from tracker_ros.data.clip_list import Excerpt
from tracker_ros.data.labelled import is_labelled
from tracker_ros.data.video import IMAGE_SUFFIXES, Video, list_files, natural_order, open_capture, read_image
from tracker_ros.errors import InputError
from tracker_ros.frame import Frame

STREAM_SUFFIXES = {".h264", ".h265", ".m2ts", ".mts"}
# Containers with an index. In the others a seek lands some frames off, so they are decoded from the start.
INDEXED = {".avi", ".m4v", ".mkv", ".mov", ".mp4", ".webm"}


class Footage(ABC):
    """One recording. Reading it forwards costs least; close it afterwards."""

    length: int  # frames, as the file promises them
    fps: float
    topic: str | None = None

    @abstractmethod
    def read(self, numbers: range) -> Iterator[Frame]:
        """Yield those of some rising frames that can be read. The same start always gives the same first frame."""

    @abstractmethod
    def close(self) -> None: ...


def open_footage(path: Path, topic: str | None = None) -> Footage:
    """Open a video, a bag or a folder of images. `topic` applies to a bag. Raises InputError."""
    if re.search(r"[\r\ud800-\udfff]|\s$", str(path.resolve())):  # it would not come back from a list
        raise InputError(f"the path {os.fsencode(path.resolve())!r} is not plain UTF-8 text: rename it")
    if is_bag(path):
        return _BagFootage(Bag(path, topic))
    return _Images(path) if path.is_dir() else _VideoFootage(path.absolute())


class Opener:
    """Keeps the last recording open, so that clips taken in the order of their footage cost one pass."""

    def __init__(self) -> None:
        self._open: dict[tuple[Path, str | None], Footage] = {}

    def open(self, clip: Excerpt) -> tuple[Footage, range]:
        """Return a clip's recording and the numbers of its frames there. Raises InputError."""
        if (key := (clip.source, clip.topic)) not in self._open:
            self.close()
            self._open = {key: open_footage(*key)}
        footage = self._open[key]
        if clip.start >= footage.length:
            raise InputError(f"it starts at frame {clip.start}, but {clip.source} has {footage.length} frames")
        return footage, range(footage.length)[clip.start :][: clip.frames]

    def first(self, clip: Excerpt) -> Frame:
        """Return the frame on which a clip's box is given. Raises InputError."""
        footage, numbers = self.open(clip)
        for frame in footage.read(numbers):
            return frame
        raise InputError(f"frame {clip.start} of {clip.source} cannot be read: the file is damaged or cut short")

    def close(self) -> None:
        while self._open:
            self._open.popitem()[1].close()


class _VideoFootage(Footage):
    def __init__(self, path: Path) -> None:
        video = Video(path)
        self._path, self._capture, self._position = path, open_capture(path), 0
        self._seeks = bool(video.length) and path.suffix.lower() in INDEXED
        self.fps, self.length = video.fps, video.length or 0
        if not self._seeks:  # the length is then a guess from the bit rate, or unknown
            self.length = self._position = sum(iter(self._capture.grab, False))

    def read(self, numbers: range) -> Iterator[Frame]:
        if not self._go_to(numbers.start):
            return
        for number in numbers:
            while self._position <= number:
                if not self._capture.grab():
                    return
                self._position += 1
            if (image := self._capture.retrieve()[1]) is not None:
                yield Frame.from_array(image)

    def _go_to(self, start: int) -> bool:
        # Also where it is there already: at a varying frame rate, counting and seeking give different frames.
        if self._seeks and start:
            self._capture.set(cv2.CAP_PROP_POS_FRAMES, start)
            self._position = start
            return self._capture.get(cv2.CAP_PROP_POS_FRAMES) == start  # or else it stopped at the real end
        if start < self._position:
            self.close()
            self._capture, self._position = open_capture(self._path), 0
        return True

    def close(self) -> None:
        self._capture.release()


class _BagFootage(Footage):
    def __init__(self, bag: Bag) -> None:
        self._bag, self._messages, self._position = bag, bag.messages(), 0
        self.fps, self.length, self.topic = bag.fps, bag.length, bag.topic

    def read(self, numbers: range) -> Iterator[Frame]:
        if numbers.start < self._position:
            self.close()
            self._messages, self._position = self._bag.messages(), 0
        for number in numbers:
            skipped, self._position = number - self._position, number + 1
            for _, decode in islice(self._messages, skipped, skipped + 1):
                try:
                    yield decode()[1]
                except InputError:
                    continue

    def close(self) -> None:
        self._messages.close()


class _Images(Footage):
    def __init__(self, folder: Path) -> None:
        self.fps, self._paths = Video(folder).fps, list_files(folder, IMAGE_SUFFIXES)
        self.length = len(self._paths)

    def read(self, numbers: range) -> Iterator[Frame]:
        return (Frame.from_array(read_image(path)) for path in self._paths[numbers.start : numbers.stop : numbers.step])

    def close(self) -> None:
        """Nothing is held open."""


def find_footage(paths: Iterable[Path], warn: Callable[[str], object]) -> list[Path]:
    """Return the videos and bags at or below some paths, each once. Raises InputError for a path with none.

    A folder of images counts only if it is given itself: cameras keep photos and thumbnails beside their videos.
    """
    found: dict[Path, Path] = {}
    for path in paths:
        if not path.exists():
            raise InputError(f"{path} does not exist")
        here = [*_search(path, set(), warn)] if path.is_dir() else [path]
        if not here and not list_files(path, IMAGE_SUFFIXES):
            raise InputError(f"{path} holds no videos, bags or images")
        for each in here or [path]:
            found.setdefault(each.resolve(), each)
    return list(found.values())


def _search(folder: Path, seen: set[Path], warn: Callable[[str], object]) -> Iterator[Path]:
    if folder.resolve() in seen:  # links may form a loop
        return
    seen.add(folder.resolve())
    try:
        if is_bag(folder) and (folder / "metadata.yaml").is_file():
            yield folder
        elif not is_labelled(folder):
            for name in sorted((name for name in os.listdir(folder) if not name.startswith(".")), key=natural_order):
                if (path := folder / name).is_dir():
                    yield from _search(path, seen, warn)
                elif path.suffix.lower() in VIDEO_SUFFIXES | STREAM_SUFFIXES or (
                    path.suffix != ".yaml" and is_bag(path)
                ):
                    yield path
    except OSError as error:
        warn(f"{folder}: {error.strerror}")


def fingerprint(path: Path) -> str:
    """Return a digest that changes with a recording's place, size or time of writing, without reading it."""
    files = sorted(path.iterdir()) if path.is_dir() else [path]
    facts = [(file.name, status.st_size, status.st_mtime_ns) for file in files for status in [file.stat()]]
    return hashlib.sha256(ascii((str(path.resolve()), facts)).encode()).hexdigest()
