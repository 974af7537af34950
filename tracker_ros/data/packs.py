"""Read a training pack: a zip of small pictures with boxes and masks. docs/training.md gives the format."""

from __future__ import annotations

import io
import json
import math
import zlib
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

import cv2
import numpy as np
from PIL import Image

from tracker_ros.data.reels import LAST_MASK_ID, Reel, Subject
from tracker_ros.data.video import DEFAULT_FPS
from tracker_ros.errors import InputError

INDEX = "index.json"
MAX_BYTES = 4 << 30  # unpacked
AS_STORED = cv2.IMREAD_COLOR | cv2.IMREAD_IGNORE_ORIENTATION
_ABSENT = [math.nan] * 4


def read_pack(path: Path) -> list[Reel]:
    """Return a pack's reels, which decode their frames on demand. Raise InputError for any fault in it."""
    try:
        with ZipFile(path) as pack:
            if sum(entry.file_size for entry in pack.infolist()) > MAX_BYTES:
                raise InputError(f"{path} unpacks to more than the limit of {MAX_BYTES >> 30} GiB: split it")
            # Zipping a folder puts everything under its name.
            index = min((name for name in pack.namelist() if name.split("/")[-1] == INDEX), key=len, default=None)
            if index is None:
                raise InputError(f"{path} is not a training pack, since it has no {INDEX}; unpack a data set first")
            # Reading it all checks every checksum now, and lets threads decode without a lock.
            files = {name.removeprefix(index.removesuffix(INDEX)): pack.read(name) for name in pack.namelist()}
        entries = json.loads(files[INDEX])
    except (BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise InputError(f"{path} is damaged, cut short or not a zip file: {error}") from None
    except (json.JSONDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"the {INDEX} of {path} is not JSON: {error}") from None
    if not isinstance(entries, list):
        raise InputError(f"the {INDEX} of {path} should be a list of clips and stills")
    reels = []
    for number, entry in enumerate(entries):
        try:
            if entry["tracks"]:
                reels.append(_reel(path, files, entry))
        except (AttributeError, KeyError, OverflowError, TypeError, ValueError) as error:
            cause = f"it has no {error}" if isinstance(error, KeyError) else error
            raise InputError(f"{path}, entry {number} of {INDEX}: {cause}") from None
    return reels


def _reel(path: Path, files: dict[str, bytes], entry: dict[str, Any]) -> Reel:
    names, tracks = entry["frames"], entry["tracks"]
    if len(sizes := {_size(files, name + ".webp") for name in names}) != 1:
        raise ValueError("its frames differ in size" if sizes else "it has no frames")
    subjects = [_subject(track, names) for track in tracks]
    for mask in (name + ".png" for name in names):
        if (mask in files or any(subject.mask_id for subject in subjects)) and {_size(files, mask)} != sizes:
            raise ValueError(f"the mask {mask} is not of its picture's size")
    numbers = [int(last) for name in names if (last := name.rpartition("/")[2]).isdecimal()]
    step = (numbers[-1] - numbers[0]) / (len(names) - 1) if len(numbers) == len(names) > 1 else 1
    return Reel(
        f"{names[0]} in {path}",
        str(entry["dataset"]),
        subjects,
        partial(_read, path, files, names),
        DEFAULT_FPS / max(step, 1),
        sizes.pop(),
        packed=True,
        model_labelled=any(track.get("mask") == "model" for track in tracks),
    )


def _subject(track: dict[str, Any], names: list[str]) -> Subject:
    boxes = np.array([box or _ABSENT for box in track["boxes"]], np.float32)
    if len(boxes) != len(names):
        raise ValueError(f"a track of {names[0]} has {len(boxes)} boxes for {len(names)} frames")
    if boxes.shape[1:] != (4,) or np.isfinite(boxes).sum() != 4 * sum(map(bool, track["boxes"])):
        raise ValueError(f"a box of {names[0]} is neither null nor x, y, w, h")
    if not 0 <= int(track["id"]) <= LAST_MASK_ID:
        raise ValueError(f"a track's id must be between 0 and {LAST_MASK_ID}, not {track['id']}")
    return Subject(str(track["category"]), boxes, int(track["id"]))


def _size(files: dict[str, bytes], name: str) -> tuple[int, int]:
    if name not in files:
        raise ValueError(f"{name} is missing")
    try:
        return Image.open(io.BytesIO(files[name])).size
    except OSError:
        raise ValueError(f"{name} is not a readable image") from None


def _read(path: Path, files: dict[str, bytes], names: list[str], indices: Sequence[int]) -> Iterator[np.ndarray]:
    for name in (names[index] for index in indices):
        image = cv2.imdecode(np.frombuffer(files[name + ".webp"], np.uint8), AS_STORED)
        if image is None:
            raise InputError(f"{name}.webp in {path} is not a readable image")
        if mask := files.get(name + ".png"):
            ids = cv2.imdecode(np.frombuffer(mask, np.uint8), cv2.IMREAD_GRAYSCALE)
            if ids is None:
                raise InputError(f"{name}.png in {path} is not a readable image")
            image = cv2.cvtColor(image, cv2.COLOR_BGR2BGRA)
            image[..., 3] = ids
        yield image
