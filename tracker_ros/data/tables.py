"""Read a CSV file with a header and a box in each row, as people and spreadsheets save it."""

from __future__ import annotations

import csv
import io
import math
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

from tracker_ros.box import Box
from tracker_ros.data.box_files import box_columns, named_box, read_text
from tracker_ros.errors import InputError

Item = TypeVar("Item")
HEADER_LINES = 50  # the header must be among the first so many
_GROUPED = re.compile(r"[1-9],\d{3}")


def read_table(path: Path, needed: Sequence[str], parse: Callable[[dict[str, str], Box | None], Item]) -> list[Item]:
    """Return what `parse` makes of each row's cells, keyed by their heading in lower case, and of its box.

    Commas, semicolons or tabs separate the cells. Titles, empty rows and repeats of the header are skipped.
    Raises InputError with the number of a bad line, also for a ValueError of `parse`.
    """
    lines = io.StringIO(read_text(path)).readlines()
    above, separator = _find_header(lines, needed, path)
    items, rows = [], csv.reader(lines[above:], delimiter=separator, skipinitialspace=True, strict=True)
    try:
        header = [_heading(cell) for cell in next(rows)]
        columns = box_columns(header)
        if twice := [name for name in header if name and header.count(name) > 1]:
            raise ValueError(f"the header names {twice[0]} twice")
        for row in rows:
            cells = [cell.strip() for cell in row] + [""] * (len(header) - len(row))
            comment = cells[0].startswith("#") and not any(cells[1:])
            if any(cells) and not comment and [*map(_heading, cells)] != header:
                if separator == "," and (
                    unclear := [cells[at] for at in columns.values() if _GROUPED.fullmatch(cells[at])]
                ):
                    raise ValueError(f"{unclear[0]!r} may be thousands or a decimal: write it without the comma")
                values = named_box([cell.replace(",", ".") for cell in cells], header, columns)  # decimal commas
                items.append(parse(dict(zip(header, cells, strict=False)), _box(values)))
    except (ValueError, csv.Error) as error:
        raise InputError(f"{path}, line {above + rows.line_num}: {error}") from None
    return items


def whole_number(cells: dict[str, str], name: str) -> int | None:
    """Return a cell as a number from 0 up, or None if it is empty. Raises ValueError."""
    # Three zeros after a mark may be a thousand.
    if match := re.fullmatch(r"\+?(\d{1,9})(?:[.,]0{1,2})?", text := cells.get(name, "")):
        return int(match[1])
    if text:
        raise ValueError(f"{name} must be a whole number in plain digits, not {text!r}")
    return None


def _find_header(lines: list[str], needed: Sequence[str], path: Path) -> tuple[int, str]:
    """Return the number of lines above the header, and the separator."""
    for number, line in enumerate(lines[:HEADER_LINES]):
        for separator in ",;\t":
            if {*needed} <= {*map(_heading, line.split(separator))}:
                return number, separator
    raise InputError(f"{path} has no header that names {', '.join(needed)}, x, y, w and h")


def _heading(cell: str) -> str:
    return re.sub(r"[\W_]", "", cell.lower())


def _box(values: list[float]) -> Box | None:
    return None if math.isnan(values[0]) else Box(*values)
