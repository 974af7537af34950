"""The list of clips that `select` writes, a person adds boxes to, and `label` reads."""

from __future__ import annotations

import csv
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tracker_ros.box import Box
from tracker_ros.data.tables import read_table, whole_number
from tracker_ros.errors import InputError

FORMAT = 1
LIST = "clips.csv"
NAME_BYTES = 200  # file systems allow 255, and a draft's name is longer than its clip's


@dataclass(frozen=True)
class Excerpt:
    """A stretch of a video, bag or image folder, and the target's box in its first frame."""

    name: str
    source: Path
    start: int = 0
    frames: int | None = None  # None: to the end
    topic: str | None = None
    box: Box | None = None

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[^./\x00-\x1f][^/\x00-\x1f]*", self.name) or len(os.fsencode(self.name)) > NAME_BYTES:
            raise InputError(
                f"{self.name!r} cannot name a clip's folder: "
                f"use 1 to {NAME_BYTES} bytes, with no slash or control character, and no dot in front"
            )
        if self.frames is not None and self.frames < 2:
            raise InputError(f"a clip needs at least 2 frames, not {self.frames}")


def default_name(source: Path, start: int) -> str:
    """Return a name that a shell and a spreadsheet both take for plain text."""
    source = source.resolve()
    stem = re.sub(r"[^\w-]+", "_", source.name if source.is_dir() else source.stem).strip("_-")
    return f"{stem[:40] or 'clip'}_{start:06d}"


def read_list(path: Path) -> list[Excerpt]:
    """Read a list, whose sources are relative to its own folder. Raises InputError with the number of a bad line."""
    names: set[str] = set()

    def parse(cells: dict[str, str], box: Box | None) -> Excerpt:
        if (version := whole_number(cells, "format")) not in (None, FORMAT):
            raise ValueError(f"its format is {version}, and this release reads {FORMAT}")
        if not cells["source"] or "\0" in cells["source"]:
            raise ValueError("source must name a file or a folder")
        source, start = (path.parent / os.path.expanduser(cells["source"])).resolve(), whole_number(cells, "start") or 0
        name = cells.get("clip") or default_name(source, start)
        if name.casefold() in names:
            raise ValueError(f"an earlier clip is named {name} too: give each row its own name in the column clip")
        names.add(name.casefold())
        return Excerpt(name, source, start, whole_number(cells, "frames"), cells.get("topic") or None, box)

    excerpts = read_table(path, ("source", "start", "frames"), parse)
    if not excerpts:
        raise InputError(f"{path} lists no clips")
    return excerpts


def write_list(path: Path, excerpts: Sequence[Excerpt]) -> None:
    """Write a new list with empty boxes. No cell begins with a sign that a spreadsheet would run as a formula."""
    # The byte order mark tells Excel that this is UTF-8.
    with path.open("x", encoding="utf-8-sig", newline="") as file:
        rows = csv.writer(file, lineterminator="\n")
        rows.writerow(["format", "clip", "source", "topic", "start", "frames", "x", "y", "w", "h"])
        for each in excerpts:
            source = os.path.relpath(each.source.resolve(), path.parent.resolve())
            source = source if source.startswith("../") else f"./{source}"
            topic = each.topic and f"/{each.topic.lstrip('/')}"
            rows.writerow([FORMAT, each.name, source, topic, each.start, each.frames, *[""] * 4])
