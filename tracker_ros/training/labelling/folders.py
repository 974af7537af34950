"""Which clips are yet to be labelled, and which folders must be left alone. Importing this does not load torch."""

from __future__ import annotations

import os
from dataclasses import asdict
from pathlib import Path
from typing import Any

from tracker_ros.data import labelled
from tracker_ros.data.clip_list import Excerpt
from tracker_ros.data.labelled import BOXES, PREVIEW, RECORD, frame_path
from tracker_ros.errors import InputError
from tracker_ros.training.labelling import LabelSettings
from tracker_ros.weights.catalogue import checksum


def request_for(clip: Excerpt, settings: LabelSettings) -> dict[str, Any]:
    """Return what was asked for, as clip.json holds it. Footage may move, so only its name counts."""
    place = {"file": clip.source.name, "topic": clip.topic, "start": clip.start, "frames": clip.frames}
    return {**place, "box": list(clip.box or ()), **asdict(settings)}


def is_due(folder: Path, request: dict[str, Any], redo: bool) -> bool:
    """Tell whether a clip is yet to be labelled into a folder. Raises InputError if other labels are in the way."""
    for path in (folder.with_name(folder.name + suffix) for suffix in (".txt", ".csv")):
        if path.exists():
            raise InputError(f"{path} holds labels of that name already: give the clip another name")
    if not os.path.lexists(folder):
        return True
    if not labelled.is_labelled(folder):
        raise InputError(f"{folder} exists, and was not made by `label`: give the clip another name")
    record = labelled.read_record(folder)
    changes = [name for name, value in request.items() if record.get("request", {}).get(name) != value]
    if not changes:
        return False
    problem = f"{folder} was labelled with another {' and '.join(changes)}"
    ours = {RECORD, BOXES, PREVIEW, *(frame_path(folder, index).name for index in range(record["frames"]))}
    if folder.is_symlink() or {*os.listdir(folder)} - ours or checksum(folder / BOXES) != record.get("boxes_sha256"):
        raise InputError(f"{problem}, and has been edited since: move it away, or give the clip another name")
    if not redo:
        raise InputError(f"{problem}: replace it with --redo, or give the clip another name")
    return True
