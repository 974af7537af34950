"""Finding and reading a tracker's weights."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import safetensors.torch
import yaml
from torch import Tensor

from tracker_ros.errors import InputError

SHIPPED = Path(__file__).parent / "shipped"


@dataclass(frozen=True)
class Weights:
    tracker: str  # its name in the table
    tensors: dict[str, Tensor]
    path: Path
    sha256: str

    def require(self, shapes: Mapping[str, tuple[int, ...]]) -> None:
        """Raise InputError unless the file holds exactly these tensors."""
        faults = {
            "missing": sorted(shapes.keys() - self.tensors.keys()),
            "unknown": sorted(self.tensors.keys() - shapes.keys()),
            "of another shape": [k for k, v in self.tensors.items() if tuple(v.shape) != shapes.get(k, tuple(v.shape))],
        }
        found = [f"{len(keys)} {fault} ({', '.join(keys[:5])})" for fault, keys in faults.items() if keys]
        if found:
            raise InputError(f"{self.path} does not hold {self.tracker} weights; tensors: {'; '.join(found)}")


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
