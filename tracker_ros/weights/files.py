"""Reading a tracker's weights, and storing them as safetensors."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor

from tracker_ros.atomic import replacing
from tracker_ros.errors import InputError
from tracker_ros.weights.catalogue import catalogue, checksum
from tracker_ros.weights.compact import expanded, is_compact
from tracker_ros.weights.official import read_checkpoint

PLAIN_FORMAT, COMPACT_FORMAT = 1, 2  # the second only for files with int8 tensors, which earlier releases would misread
# The one metadata key, which holds JSON. Several keys would be written in any order, and change the checksum.
RECORD = "tracker_ros"
RECORD_PARTS = ("built_with", "training")
KEYS_NAMED = 8  # in an error, of each kind


@dataclass(frozen=True)
class Weights:
    tracker: str  # its name in the table
    tensors: dict[str, Tensor]
    path: Path
    sha256: str
    # The arguments that the authors' network was built with, if their checkpoint recorded them.
    built_with: dict[str, Any] = field(default_factory=dict)
    # The settings and data of the run that made them, if `tracker-ros train` did.
    training: dict[str, Any] = field(default_factory=dict)

    def require(self, shapes: Mapping[str, tuple[int, ...]], ignore: Sequence[str] = ()) -> dict[str, Tensor]:
        """Return the tensors of `shapes` as float32. Raise InputError if one is unusable, or if there are others.

        ignore: patterns of keys that a file may or may not hold. Batch norm's counters are always ignored.
        """
        patterns = (*ignore, "*.num_batches_tracked")
        wanted = {key: shape for key, shape in shapes.items() if not _matches(key, patterns)}
        held = {key: tuple(value.shape) for key, value in self.tensors.items() if not _matches(key, patterns)}
        fitting = [key for key, shape in held.items() if shape == wanted.get(key)]
        faults = {
            "missing": [key for key in wanted if key not in held],
            "unknown": [f"{key} {list(shape)}" for key, shape in held.items() if key not in wanted],
            "of another shape": [
                f"{key} {list(shape)} for {list(wanted[key])}"
                for key, shape in held.items()
                if shape != wanted.get(key, shape)
            ],
            "not finite": [key for key in fitting if not self.tensors[key].sum(dtype=torch.float32).isfinite()],
        }
        found = [f"{len(keys)} {fault} ({_some(keys)})" for fault, keys in faults.items() if keys]
        if found:
            raise InputError(f"{self.path} does not hold {self.tracker} weights; tensors: {'; '.join(found)}")
        return {key: self.tensors[key].float() for key in wanted}


def _matches(key: str, patterns: Sequence[str]) -> bool:
    return any(fnmatchcase(key, pattern) for pattern in patterns)


def _some(keys: list[str]) -> str:
    return ", ".join(keys[:KEYS_NAMED] + ["..."] * (len(keys) > KEYS_NAMED))


def load_weights(tracker: str, file: str = "") -> Weights:
    """Read `file`, which may be an official checkpoint, or else the tracker's own weights.

    Raise InputError if they are missing or damaged. Whether the tensors fit is for `Weights.require` to say.
    """
    entry = catalogue()[tracker]
    path = Path(os.path.expanduser(file)) if file else entry.path
    if not file and not os.path.exists(path):
        raise InputError(f"{tracker} has no weights on this machine. {entry.remedy}")
    try:
        tensors, record = _read(path)
        sha256 = checksum(path)
        if not file and entry.uses_shipped and sha256 != entry.sha256:
            raise InputError(f"the weights {path} are damaged (wrong checksum)")
    except (OSError, ValueError) as error:
        cause = error if isinstance(error, InputError) else f"cannot read the weights {path}: {_reason(error)}"
        raise InputError(f"{cause}" if file else f"{cause}. {entry.remedy}") from None
    if entry.unpublished and record.get("tracker", tracker) != tracker:
        raise InputError(f"{path} does not hold {tracker} weights. {entry.unpublished}")
    return Weights(tracker, tensors, path, sha256, record.get("built_with", {}), record.get("training", {}))


def recorded_tracker(file: str | os.PathLike[str]) -> str | None:
    """Return the tracker that a weight file names, reading only its header.

    None if it names none, as an official checkpoint, or cannot be read, which `load_weights` then explains.
    """
    path = Path(os.path.expanduser(file))
    try:
        if not path.is_file():  # opening a pipe would block
            return None
        with safetensors.safe_open(path, "pt") as opened:
            name = _record(opened).get("tracker")
    except (OSError, ValueError, safetensors.SafetensorError):
        return None
    return name if isinstance(name, str) else None


def save_weights(weights: Weights, path: Path) -> None:
    """Write a safetensors file whole or not at all, so that a failure leaves the earlier one."""
    version = COMPACT_FORMAT if is_compact(weights.tensors) else PLAIN_FORMAT
    record: dict[str, Any] = {"format": version, "tracker": weights.tracker, "built_with": weights.built_with}
    record |= {"training": weights.training} if weights.training else {}
    # Copies, because safetensors refuses tensors that share memory, as a checkpoint's may.
    tensors = {key: value.clone(memory_format=torch.contiguous_format) for key, value in weights.tensors.items()}
    try:
        with replacing(path) as draft:
            safetensors.torch.save_file(tensors, draft, {RECORD: json.dumps(record, sort_keys=True)})
    except safetensors.SafetensorError as error:
        raise InputError(f"cannot write {path}: {error}") from None


def _reason(error: Exception) -> str:
    return getattr(error, "strerror", None) or str(error)


def _read(path: Path) -> tuple[dict[str, Tensor], dict[str, Any]]:
    """Return the tensors and what the file says of them. Its content tells its kind: downloads get any name."""
    if path.exists() and not path.is_file():
        raise InputError(f"the weights {path} are not a file")
    with path.open("rb") as file:
        start = file.read(9)
    if start[8:] == b"{":
        return _read_safetensors(path)
    if start.startswith((b"PK", b"\x80")):
        tensors, built_with = read_checkpoint(path)
        return tensors, {"tracker": None, "built_with": built_with}
    kind = "a web page" if start.lstrip().startswith(b"<") else "damaged, or of another kind" if start else "empty"
    raise InputError(f"the weights {path} are not a safetensors file or a PyTorch checkpoint: the file is {kind}")


def _read_safetensors(path: Path) -> tuple[dict[str, Tensor], dict[str, Any]]:
    try:
        with safetensors.safe_open(path, "pt") as file:
            record = _record(file)
            # Copies, because these map the file, which may be overwritten while the tracker runs.
            tensors = {key: file.get_tensor(key).clone() for key in file.keys()}  # noqa: SIM118
            return expanded(tensors) if record["format"] == COMPACT_FORMAT else tensors, record
    except safetensors.SafetensorError as error:
        raise InputError(f"the weights {path} are damaged or cut short: {error}") from None


def _record(file: Any) -> dict[str, Any]:
    """Return what an open safetensors file says of itself. Raise ValueError if this release cannot read that."""
    record = json.loads((file.metadata() or {}).get(RECORD, '{"format": 1}'))
    if not isinstance(record, dict) or not all(isinstance(record.get(key, {}), dict) for key in RECORD_PARTS):
        raise ValueError(f"their {RECORD} record is damaged")
    if record.get("format") not in (PLAIN_FORMAT, COMPACT_FORMAT):
        raise ValueError(f"their format is {record.get('format')}, and this release reads 1 and 2")
    return record
