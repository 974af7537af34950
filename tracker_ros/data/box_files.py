"""Read a text file with one box per frame, as benchmarks and spreadsheets save it."""

from __future__ import annotations

import csv
import math
import re
from pathlib import Path

import numpy as np

from tracker_ros.errors import InputError

MAX_BYTES = 64 << 20  # about a day of 30 fps footage
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?|-?nan", re.IGNORECASE)
_ABSENT = [math.nan] * 4
_COLUMNS = {
    **dict.fromkeys(("x", "left", "xmin", "x1"), "x"),
    **dict.fromkeys(("y", "top", "ymin", "y1"), "y"),
    **dict.fromkeys(("w", "width"), "w"),
    **dict.fromkeys(("h", "height"), "h"),
    **dict.fromkeys(("right", "xmax", "x2"), "right"),
    **dict.fromkeys(("bottom", "ymax", "y2"), "bottom"),
}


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

    Values are separated by commas, semicolons, tabs or spaces. Titles, blank lines and # comments are
    skipped. A header picks the columns by name; without one, a line is x, y, w, h. NaN, empty cells or
    a size of zero mean absent. Raises InputError with the number of a bad line.
    """
    boxes: list[list[float]] = []
    header: list[str] = []
    columns: dict[str, int] = {}
    begun = False
    for number, line in enumerate(read_text(path).splitlines(), 1):
        comment = line.lstrip().startswith("#")
        if not line.strip() or (comment and begun):
            continue
        try:
            cells = _split(line.lstrip("# "))
            numbers = sum(bool(_NUMBER.fullmatch(cell)) for cell in cells)
            if not comment and not any(cells):
                boxes.append(_ABSENT)
            elif not begun and (comment or not numbers or (numbers < 3 and cells[0][:1].isalpha())):
                # NumPy writes its header as a comment. Four words that name no column could be one too.
                if len(named := box_columns(cells)) >= 2 or (
                    not comment and not numbers and sum(map(bool, cells)) == 4
                ):
                    header, columns, boxes = cells, named, []
            else:
                begun = True
                boxes.append(named_box(cells, header, columns) if header else _box(cells))
        except (ValueError, csv.Error) as error:
            raise InputError(f"{path}, line {number} ({line.strip()[:60]!r}): {error}") from None
    if not begun:
        raise InputError(f"{path} holds no boxes: each line should be x,y,w,h")
    return np.array(boxes)


def _split(line: str) -> list[str]:
    line = line.replace(",\t", ",")
    separator = next((mark for mark in ";\t," if mark in line.strip()), None)
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True)) if separator else line.split()
    # A comma that is left in a cell is a decimal one: no coordinate has thousands marked.
    return [cell.strip(' \t\xa0"').replace(",", ".") for cell in cells]


def box_columns(header: list[str]) -> dict[str, int]:
    """Return where a header has the parts of a box. Raises ValueError if it has one twice."""
    names = [re.sub(r"^b?box|px$|pixels$", "", re.sub(r"[\W_]", "", name.lower())) for name in header]
    known = [(_COLUMNS[name], index) for index, name in enumerate(names) if name in _COLUMNS]
    if len(dict(known)) < len(known):
        raise ValueError("the header names a column twice")
    return dict(known)


def named_box(cells: list[str], header: list[str], columns: dict[str, int]) -> list[float]:
    """Return a line's x, y, w, h, or NaN for none. Raises ValueError."""
    names = next(
        (each for each in (("x", "y", "w", "h"), ("x", "y", "right", "bottom")) if {*each} <= {*columns}), None
    )
    if names is None:
        raise ValueError(f"the header ({', '.join(header)}) must name x, y, w and h: the top left corner and the size")
    if max(columns.values()) >= len(cells) or any(cells[len(header) :]):
        raise ValueError(f"{len(cells)} values under a header of {len(header)}")
    return _box([cells[columns[name]] for name in names], corners="right" in names)


def _box(cells: list[str], corners: bool = False) -> list[float]:
    for cell in cells:
        if cell and not _NUMBER.fullmatch(cell):
            raise ValueError(f"{cell!r} is not a number")
    values = [float(cell or "nan") for cell in cells]
    if all(map(math.isnan, values)):
        return _ABSENT
    if len(cells) < 4 or any(cells[4:]):
        raise ValueError(f"expected the 4 values x,y,w,h, not {len(cells)}; a header can name them among others")
    if not all(map(math.isfinite, values[:4])):
        raise ValueError("some of the four values are missing")
    x, y, w, h = values[:4]
    if corners:
        w, h = w - x, h - y
    if min(w, h) < 0 and not x == y == w == h:  # some tools write -1 four times for an absent target
        raise ValueError("the box has a negative size")
    return [x, y, w, h] if min(w, h) > 0 else _ABSENT
