"""Read a text file with one box per frame, as benchmarks and spreadsheets save it."""

from __future__ import annotations

import math
import re
from pathlib import Path

import numpy as np

from tracker_ros.errors import InputError

MAX_BYTES = 64 << 20  # about a day of 30 fps footage
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?|-?nan|", re.IGNORECASE)
_COLUMN_NAMES = (
    {"x", "left", "xmin", "x1"},
    {"y", "top", "ymin", "y1"},
    {"w", "width"},
    {"h", "height"},
)


def read_text(path: Path) -> str:
    """Read a UTF-8 file, with or without a byte order mark, or raise InputError."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path} is larger than the limit of {MAX_BYTES >> 20} MiB")
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text: save it as UTF-8") from None
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None


def read_boxes(path: Path) -> np.ndarray:
    """Return (frames, 4) x, y, w, h, with NaN where the target is absent.

    Values are separated by commas, semicolons, tabs or spaces. Blank lines and # comments are skipped.
    A header picks the columns by name; without one, a line is x, y, w, h.
    NaN, empty cells or a size of zero mean absent. Raises InputError with the number of a bad line.
    """
    boxes: list[list[float]] = []
    header: list[str] = []
    for number, line in enumerate(read_text(path).splitlines(), 1):
        if not line.strip() or line.lstrip().startswith("#"):
            continue
        cells = _split(line)
        if not boxes and not any(cell and _NUMBER.fullmatch(cell) for cell in cells):
            # A title or a header; only the last one before the boxes can name their columns.
            header = cells if sum(map(bool, cells)) >= 4 else header
            continue
        try:
            boxes.append(_box(cells, header))
        except ValueError as error:
            raise InputError(f"{path}, line {number} ({line.strip()[:60]!r}): {error}") from None
    if not boxes:
        raise InputError(f"{path} holds no boxes: each line should be x,y,w,h")
    return np.array(boxes)


def _split(line: str) -> list[str]:
    line = line.replace('"', "")
    separator = next((mark for mark in ";\t," if mark in line.strip()), None)
    # Beside another separator, a comma can only be a decimal one.
    cells = [cell.strip().replace(",", ".") for cell in line.split(separator)]
    return [cell.rstrip(".") if cell[:-1].count(".") else cell for cell in cells]


def _columns(header: list[str]) -> list[int]:
    names = [re.sub(r"^b?box|px$", "", re.sub(r"[\W_]", "", name.lower())) for name in header]
    found = [[index for index, name in enumerate(names) if name in known] for known in _COLUMN_NAMES]
    if any(len(places) != 1 for places in found):
        raise ValueError(f"the header ({', '.join(header)}) must name x, y, w and h once each: top left and size")
    return [places[0] for places in found]


def _box(cells: list[str], header: list[str]) -> list[float]:
    if not any(cells) or [cell.lower() for cell in cells] == ["nan"]:
        return [math.nan] * 4
    while len(cells) > max(4, len(header)) and not cells[-1]:
        cells = cells[:-1]
    if header:
        columns = _columns(header)
        if not max(columns) < len(cells) <= len(header):
            raise ValueError(f"{len(cells)} values under a header of {len(header)}")
        cells = [cells[column] for column in columns]
    if len(cells) != 4:
        raise ValueError(f"expected the 4 values x,y,w,h, not {len(cells)}; a header can name them among others")
    for cell in cells:
        if not _NUMBER.fullmatch(cell):
            raise ValueError(f"{cell!r} is not a number")
    x, y, w, h = box = [float(cell or "nan") for cell in cells]
    if all(map(math.isnan, box)):
        return box
    if not all(map(math.isfinite, box)):
        raise ValueError("some of the four values are missing")
    return [x, y, w, h] if w > 0 and h > 0 else [math.nan] * 4
