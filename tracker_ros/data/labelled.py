"""A clip as `tracker-ros label` stores it: a folder of numbered JPEG frames, with boxes.csv and clip.json."""

from __future__ import annotations

import json
import math
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tracker_ros.atomic import replacing
from tracker_ros.box import Box
from tracker_ros.data.box_files import read_text
from tracker_ros.data.clip import Clip, read_files
from tracker_ros.data.tables import read_table, whole_number
from tracker_ros.errors import InputError

FORMAT = 1
RECORD, BOXES, PREVIEW = "clip.json", "boxes.csv", "preview.mp4"
MODEL_LABELLED = "model-labelled"
# `given` is a person's box. `agreed` and `absent` are what both directions of the model found.
STATES = GIVEN, AGREED, ABSENT, DOUBTFUL = "given", "agreed", "absent", "doubtful"


class Label(NamedTuple):
    box: Box | None  # a doubtful frame may have one, as a proposal
    state: str


def is_labelled(folder: Path) -> bool:
    return (folder / RECORD).is_file()


def frame_path(folder: Path, index: int) -> Path:
    return folder / f"{index:06d}.jpg"


def read_labelled(folder: Path, name: str) -> Clip:
    """Raises InputError for a missing frame or row, and for a file that is damaged or of a later format."""
    record = read_record(folder)
    labels = read_labels(folder, record["frames"])
    images = [frame_path(folder, index) for index in range(len(labels))]
    present = {path.name for path in folder.iterdir()}
    if missing := [path for path in images if path.name not in present]:
        raise InputError(f"{missing[0]} is missing ({len(missing)} of the clip's {len(images)} frames are)")
    truth = np.array([box if box and state != DOUBTFUL else (math.nan,) * 4 for box, state in labels], float)
    doubtful = frozenset(index for index, label in enumerate(labels) if label.state == DOUBTFUL)
    by_model = record.get("labels") == MODEL_LABELLED
    return Clip(name, truth, record["fps"], partial(read_files, images), doubtful=doubtful, model_labelled=by_model)


def read_record(folder: Path) -> dict[str, Any]:
    """Return clip.json, which has at least `frames` and `fps`. Raises InputError."""
    path = folder / RECORD
    text = read_text(path)
    try:
        record: dict[str, Any] = json.loads(text)
        if record["format"] != FORMAT:
            raise ValueError(f"its format is {record['format']}, and this release reads {FORMAT}")
        if not (isinstance(record["frames"], int) and record["frames"] > 0 and 0 < record["fps"] < math.inf):
            raise ValueError("frames and fps must be above zero")
    except (ValueError, TypeError, KeyError) as error:
        raise InputError(f"cannot read {path}: {'it lacks ' * isinstance(error, KeyError)}{error}") from None
    return record


def write_record(folder: Path, frames: int, fps: float, **origin: Any) -> None:
    record = {"format": FORMAT, "labels": MODEL_LABELLED, "frames": frames, "fps": fps, **origin}
    with replacing(folder / RECORD) as draft:
        draft.write_text(json.dumps(record, indent=1) + "\n")


def read_labels(folder: Path, frames: int) -> list[Label]:
    """Return boxes.csv in the order of the frames, however its rows were sorted. Raises InputError."""
    labels: dict[int, Label] = {}

    def add(cells: dict[str, str], box: Box | None) -> None:
        frame, state = whole_number(cells, "frame"), cells["state"].lower()
        if frame is None or frame >= frames:
            raise ValueError(f"frame must be 0 to {frames - 1}, not {cells['frame']!r}")
        if frame in labels:
            raise ValueError(f"frame {frame} has a row already")
        if state not in STATES:
            raise ValueError(f"state must be one of {', '.join(STATES)}, not {cells['state']!r}")
        if state != DOUBTFUL and (state == ABSENT) != (box is None):
            raise ValueError(f"the frame is {state}, but has {'a' if box else 'no'} box: change one of the two")
        labels[frame] = Label(box, state)

    read_table(folder / BOXES, ("frame", "state"), add)
    if len(labels) < frames:
        first = next(frame for frame in range(frames) if frame not in labels)
        raise InputError(
            f"{folder / BOXES} has {len(labels)} rows for {frames} frames, and none for frame {first}: "
            f"to leave a frame out, make its state {DOUBTFUL}"
        )
    return [labels[frame] for frame in range(frames)]


def write_labels(folder: Path, labels: Sequence[Label]) -> None:
    with replacing(folder / BOXES) as draft, draft.open("w") as file:
        print("frame,x,y,w,h,state", file=file)
        for frame, (box, state) in enumerate(labels):
            print(frame, *([f"{value:.2f}" for value in box] if box else [""] * 4), state, sep=",", file=file)
