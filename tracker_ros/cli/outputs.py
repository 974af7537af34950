"""Keep results safe: refuse a bad path before the work, and finish a write before Ctrl-C takes effect."""

from __future__ import annotations

import os
import signal
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from tracker_ros.errors import InputError


def check_file(path: Path, inputs: Iterable[Path] = ()) -> None:
    """Raise InputError unless a file can be written there without harm to the inputs. Nothing is created."""
    if path.is_dir():
        raise InputError(f"cannot write {path}: it is a folder")
    if not path.parent.is_dir():
        raise InputError(f"cannot write {path}: the folder {path.parent} does not exist")
    if path.exists() and any(each.exists() and path.samefile(each) for each in inputs):
        raise InputError(f"cannot write {path}: it is an input")
    if not os.access(path if path.exists() else path.parent, os.W_OK):
        raise InputError(f"cannot write {path}: permission denied")


def check_folder(path: Path) -> None:
    """Raise InputError unless files can be written in a folder, which need not exist yet."""
    existing = next(each for each in (path, *path.absolute().parents) if os.path.lexists(each))
    if not existing.exists():
        raise InputError(f"cannot write in {path}: {existing} links to {existing.readlink()}, which is not there")
    if not existing.is_dir():
        raise InputError(f"cannot write in {path}: {existing} is a file")
    if not os.access(existing, os.W_OK):
        raise InputError(f"cannot write in {path}: permission denied")


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Put off Ctrl-C and SIGTERM until the block ends, so that no file is left with half a record."""
    caught: list[int] = []
    stops = (signal.SIGINT, signal.SIGTERM)
    previous = [signal.signal(stop, lambda number, _: caught.append(number)) for stop in stops]
    try:
        yield
    finally:
        for stop, handler in zip(stops, previous, strict=True):
            signal.signal(stop, handler)
    if caught:
        signal.raise_signal(caught[0])
