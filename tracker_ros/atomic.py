"""Write a file whole or not at all."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tracker_ros.errors import InputError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a path to write to, which then takes the place of `path` at once. Raise InputError if writing fails."""
    try:
        # Hidden, so that what a kill leaves behind is not taken for a clip.
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".") as folder:
            draft = Path(folder) / path.name
            yield draft
            draft.chmod(0o644)  # the node may run as another user
            with draft.open("rb") as written:
                os.fsync(written.fileno())  # a drone is switched off by pulling its battery
            draft.replace(path)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror or error}") from None
