"""Finding and reading a tracker's weights."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
import yaml
from torch import Tensor

from tracker_ros.errors import InputError

SHIPPED = Path(__file__).parent / "shipped"
KEYS_NAMED = 8  # in an error, of each kind


@dataclass(frozen=True)
class Weights:
    tracker: str  # its name in the table
    tensors: dict[str, Tensor]
    path: Path
    sha256: str
    # The arguments that the authors' network was built with, if their checkpoint recorded them.
    built_with: dict[str, Any] = field(default_factory=dict)

    def require(self, shapes: Mapping[str, tuple[int, ...]], ignore: Sequence[str] = ()) -> dict[str, Tensor]:
        """Return the tensors of `shapes` as float32. Raise InputError if one is unusable, or if there are others.

        ignore: patterns of keys that a file may or may not hold. Batch norm's counters are always ignored.
        """
        patterns = (*ignore, "*.num_batches_tracked")
        wanted = {key: shape for key, shape in shapes.items() if not _matches(key, patterns)}
        held = {key: tuple(value.shape) for key, value in self.tensors.items() if not _matches(key, patterns)}
        faults = {
            "missing": [key for key in wanted if key not in held],
            "unknown": [f"{key} {list(shape)}" for key, shape in held.items() if key not in wanted],
            "of another shape": [
                f"{key} {list(shape)} for {list(wanted[key])}"
                for key, shape in held.items()
                if shape != wanted.get(key, shape)
            ],
            "not finite": [key for key in held if not self.tensors[key].sum(dtype=torch.float32).isfinite()],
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
    """Read `file`, or else the tracker's own weights. Raise InputError if they are missing or damaged."""
    entry = yaml.safe_load((SHIPPED / "catalogue.yaml").read_text())[tracker]
    path = Path(file).expanduser() if file else SHIPPED / entry["file"]
    try:
        data = path.read_bytes()
        tensors = safetensors.torch.load(data)
    except OSError as error:
        raise InputError(f"cannot read the weights {path}: {error.strerror}") from None
    except safetensors.SafetensorError as error:
        raise InputError(f"the weights {path} are damaged or not a safetensors file: {error}") from None
    sha256 = hashlib.sha256(data).hexdigest()
    if not file and sha256 != entry["sha256"]:
        raise InputError(f"the weights {path} are damaged (wrong checksum); install tracker_ros again")
    return Weights(tracker, tensors, path, sha256)
