"""Work that a later run may take up again, stored as named arrays."""

from __future__ import annotations

import tempfile
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np


def save_arrays(path: Path, **arrays: Any) -> None:
    """Write the file whole or not at all."""
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        np.savez(draft := Path(folder) / "draft.npz", **arrays)
        draft.replace(path)


def load_arrays(path: Path) -> dict[str, np.ndarray] | None:
    """Return None if the file is absent or a power cut hurt it: the work can be done again."""
    try:
        with path.open("rb") as file:
            return dict(np.load(file))
    except (OSError, ValueError, EOFError, BadZipFile):
        return None
