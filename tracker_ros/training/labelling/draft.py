"""A clip's folder while it is being labelled: hidden from `train` and `eval`, and taken up again after a stop."""

from __future__ import annotations

import fcntl
import math
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import cv2
import numpy as np
import torch

from tracker_ros.box import Box
from tracker_ros.data.footage import Footage
from tracker_ros.data.labelled import Label, frame_path
from tracker_ros.errors import InputError
from tracker_ros.trackers.sam2.model import Memory
from tracker_ros.training.arrays import load_arrays, save_arrays
from tracker_ros.training.labelling.checking import Progress

FORMAT = 1
PROGRESS = "progress.npz"
JPEG_QUALITY = 95


@contextmanager
def claim(folder: Path) -> Iterator[Path]:
    """Yield the draft of a clip's folder. Raises InputError if another process is working on it."""
    draft = folder.with_name(f".{folder.name}.draft")
    draft.mkdir(parents=True, exist_ok=True)
    handle = os.open(draft, os.O_RDONLY)
    try:
        try:
            fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError("another run is labelling it") from None
        try:
            yield draft
        finally:
            with suppress(OSError):  # only an empty one goes
                draft.rmdir()
    finally:
        os.close(handle)


def clear(draft: Path) -> None:
    for path in draft.iterdir():
        shutil.rmtree(path) if path.is_dir() else path.unlink()


def extract(footage: Footage, numbers: range, draft: Path) -> int:
    """Store frames as JPEG, and return how many could be read. Raises InputError."""
    count, size = 0, (0, 0)
    for frame in footage.read(numbers):
        data = cv2.imencode(".jpg", frame.pixels(), [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])[1]
        if not count:
            size = frame.width, frame.height
            if (needed := len(data) * len(numbers)) > (free := shutil.disk_usage(draft).free):
                raise InputError(f"its frames need about {needed / 1e9:.1f} GB, and {free / 1e9:.1f} GB are free")
        elif (frame.width, frame.height) != size:
            raise InputError(f"the image's size changes at frame {numbers[count]}: end the clip before that")
        frame_path(draft, count).write_bytes(data.tobytes())
        count += 1
    if count < 2:
        raise InputError(f"only {count} of its {len(numbers)} frames can be read, and a clip needs 2")
    return count


def save_progress(draft: Path, progress: Progress, key: str) -> None:
    """key: what the progress is valid for."""
    memory: Memory = progress.memory
    save_arrays(
        draft / PROGRESS,
        key=f"{FORMAT} {key}",
        boxes=[label.box or (math.nan,) * 4 for label in progress.labels],
        states=[label.state for label in progress.labels],
        failures=progress.failures,
        masks=torch.stack(memory.masks).cpu().numpy(),
        pointers=torch.stack(memory.pointers).cpu().numpy(),
    )


def load_progress(draft: Path, key: str, device: torch.device) -> Progress | None:
    arrays = load_arrays(draft / PROGRESS)
    if arrays is None or str(arrays["key"]) != f"{FORMAT} {key}":
        return None
    boxes = [None if np.isnan(box[0]) else Box(*box) for box in arrays["boxes"].tolist()]
    masks, pointers = (torch.from_numpy(arrays[name]).to(device).unbind() for name in ("masks", "pointers"))
    labels = list(map(Label, boxes, arrays["states"].tolist()))
    return Progress(labels, Memory(masks, pointers, len(labels)), int(arrays["failures"]))
