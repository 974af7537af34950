"""Read a camera's frames from a ROS 2 bag, without ROS."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from rosbags.interfaces import Connection
from rosbags.rosbag2 import Reader
from rosbags.serde import SerdeError
from rosbags.typesys import Stores, get_typestore
from rosbags.typesys.store import Typestore

from tracker_ros.data.sources import Shot
from tracker_ros.data.video import DEFAULT_FPS, list_files
from tracker_ros.errors import InputError
from tracker_ros.frame import Frame

RAW, COMPRESSED = "sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage"
STORAGE_SUFFIXES = {".db3", ".mcap"}


def is_bag(path: Path) -> bool:
    """Tell whether a path is meant as a bag: its folder, its metadata.yaml, or one of its files."""
    if path.is_dir():
        return bool(list_files(path, STORAGE_SUFFIXES | {".zstd"}))
    return path.suffix in STORAGE_SUFFIXES | {".bag"} or path.name == "metadata.yaml"


class Bag:
    """The Image or CompressedImage messages of one topic. Iterating gives a Shot for each.

    `topic` may be left out if the bag has only one such topic. A damaged frame after the first is
    skipped, and noted in `skipped`. Raises InputError if the bag or the topic cannot be read.
    """

    live = False

    def __init__(self, path: Path, topic: str | None = None) -> None:
        self.path = path.parent if path.name == "metadata.yaml" else path
        if not path.exists():
            raise InputError(f"{path} does not exist")
        if path.suffix == ".bag" and path.is_file():
            raise InputError(f"{path} is a ROS 1 bag: convert it with rosbags-convert --src {path} --dst FOLDER")
        if self.path.is_dir() and not (self.path / "metadata.yaml").exists():
            raise InputError(f"{path} has no metadata.yaml, as after a crash: give the .mcap or .db3 file in it")
        with self._open() as reader:
            counts: dict[str, int] = {}
            for each in _image_connections(reader):
                counts[each.topic] = counts.get(each.topic, 0) + each.msgcount
            seconds = reader.duration / 1e9
        self.topic = _choose({name: count for name, count in counts.items() if count}, topic, path)
        self.length = counts[self.topic]
        self.fps = min(round((self.length - 1) / seconds, 2), 1000) if self.length > 1 else DEFAULT_FPS
        self.skipped: list[str] = []

    def __iter__(self) -> Iterator[Shot]:
        last: Shot | None = None
        for number, (recorded_ns, decode) in enumerate(self.messages()):
            try:
                header, frame = decode()
            except InputError as error:
                if last is None:  # the boxes are drawn on this one
                    raise InputError(f"cannot read the first frame of {self.topic}: {error}") from None
                self.skipped.append(f"frame {number}: {error}")
                continue
            stamp_ns = header.stamp.sec * 10**9 + header.stamp.nanosec
            time = last.time + _step_ns(last, stamp_ns, recorded_ns) / 1e9 if last else 0.0
            last = Shot(number, time, frame, stamp_ns, recorded_ns, header.frame_id)
            yield last

    def messages(self) -> Generator[tuple[int, Callable[[], tuple[Any, Frame]]], None, None]:
        """Yield when each was recorded, in ns, and a call that decodes its header and frame or raises InputError."""
        # These two messages are the same in every distro, and Humble's bags do not hold their definitions.
        types = get_typestore(Stores.ROS2_JAZZY)
        with self._open() as reader:
            connections = [each for each in _image_connections(reader) if each.topic == self.topic]
            for connection, recorded_ns, data in reader.messages(connections):
                yield recorded_ns, partial(_decode, types, data, connection.msgtype)

    @contextmanager
    def _open(self) -> Iterator[Reader]:
        try:
            with Reader(self.path) as reader:
                yield reader
        except InputError:
            raise
        except Exception as error:  # SQLite, zstd, lz4 and struct each have their own, and rosbags passes them on
            raise InputError(f"cannot read the bag {self.path}: {' '.join(str(error).split())}") from error


def _image_connections(reader: Reader) -> list[Connection]:
    return [each for each in reader.connections if each.msgtype in (RAW, COMPRESSED)]


def _choose(counts: dict[str, int], topic: str | None, path: Path) -> str:
    if not counts:
        raise InputError(f"the bag {path} holds no Image or CompressedImage messages")
    matching = [name for name in counts if topic is None or name.lstrip("/") == topic.lstrip("/")]
    if len(matching) != 1:
        problem = f"has no images on {topic}" if topic else "has several image topics"
        choices = ", ".join(f"{name} ({count} frames)" for name, count in sorted(counts.items()))
        raise InputError(f"the bag {path} {problem}; choose one with --topic: {choices}")
    return matching[0]


def _decode(types: Typestore, data: bytes, kind: str) -> tuple[Any, Frame]:
    try:
        message: Any = types.deserialize_cdr(data, kind)
    except SerdeError as error:
        raise InputError(str(error)) from None
    if kind == COMPRESSED:
        return message.header, Frame.decode(message.data)
    return message.header, Frame.from_buffer(
        message.data, message.width, message.height, message.step, message.encoding, bool(message.is_bigendian)
    )


def _step_ns(last: Shot, stamp_ns: int, recorded_ns: int) -> int:
    """Return the time between two frames: by their stamps, unless those are zero, stand still or jump back."""
    if 0 < last.stamp_ns < stamp_ns:
        return stamp_ns - last.stamp_ns
    return max(recorded_ns - last.recorded_ns, 1000)
