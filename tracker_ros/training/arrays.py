"""Work that a later run may take up again, stored as named arrays."""

from __future__ import annotations

from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from tracker_ros.atomic import replacing


def save_arrays(path: Path, **arrays: Any) -> None:
    """path: must end in .npz."""
    with replacing(path) as draft:
        np.savez(draft, **arrays)


def load_arrays(path: Path) -> dict[str, np.ndarray] | None:
    """Return None if the file is absent or a power cut hurt it: the work can be done again."""
    try:
        with path.open("rb") as file:
            return dict(np.load(file))
    except (OSError, ValueError, EOFError, BadZipFile):
        return None
