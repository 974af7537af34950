"""Reads the authors' checkpoints, which are pickles, without running anything that they name."""

from __future__ import annotations

import re
import warnings
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from tracker_ros.errors import InputError

# Where the tensors lie: ATOM, DiMP and CTTrack; HiFT; SwinTrack. A file may also be the bare tensors.
CONTAINERS = "net", "state_dict", "model"
_TRAINER_PACKAGES = "ltr.admin", "dlframework.common.utils", "lib.train.admin"
_TRAINER_CLASSES = (
    "model_constructor.NetConstructor",
    "stats.AverageMeter",
    "stats.StatValue",
    "settings.Settings",
    "local.EnvironmentSettings",
)
# What the authors' trainers saved beside the tensors. None of it is imported: each becomes a `StandIn`.
BYSTANDERS = (
    *(f"{package}.{name}" for package in _TRAINER_PACKAGES for name in _TRAINER_CLASSES),
    "numpy.core.multiarray.scalar",
    "numpy._core.multiarray.scalar",
    "numpy.dtype",
    "torch.optim.adam.Adam",
    "torch.optim.lr_scheduler.StepLR",
    "builtins.dict",
)


class StandIn:
    """Takes a pickled object's place, and only keeps its attributes."""

    state: Any = None

    def __init__(self, *arguments: Any) -> None:
        pass

    def __setstate__(self, state: Any) -> None:
        self.state = state


def _plain_dict(*arguments: Any) -> dict[Any, Any]:
    """Takes a defaultdict's place: PyTorch's safe reader fills no other kind."""
    return {}


def read_checkpoint(path: Path) -> tuple[dict[str, Tensor], dict[str, Any]]:
    """Return the network's tensors, and the plain arguments that it was built with if the file records them."""
    saved = _unpickle(path)
    state = None
    if isinstance(saved, dict):
        state = next((saved[key] for key in CONTAINERS if isinstance(saved.get(key), dict)), saved)
    if not state or not all(isinstance(key, str) and _is_plain(value) for key, value in state.items()):
        raise InputError(f"{path} holds no network: expected named tensors, bare or under {', '.join(CONTAINERS)}")
    tensors = {key.removeprefix("module."): value.detach() for key, value in state.items()}
    return tensors, _arguments(saved.get("constructor"))


def _is_plain(value: Any) -> bool:
    return isinstance(value, Tensor) and value.layout == torch.strided and not (value.is_meta or value.is_quantized)


def _arguments(constructor: Any) -> dict[str, Any]:
    state = constructor.state if isinstance(constructor, StandIn) else None
    arguments = state.get("kwds") if isinstance(state, dict) else None
    if not isinstance(arguments, dict):
        return {}
    return {str(key): value for key, value in arguments.items() if isinstance(value, bool | int | float | str | None)}


def _unpickle(path: Path) -> Any:
    if torch.__version__ < "2.6":  # a TorchVersion, which compares as a version
        raise InputError(
            f"PyTorch {torch.__version__} cannot read {path} safely (CVE-2025-32434). Run `tracker-ros models import` "
            "where there is PyTorch 2.6 or later, and bring the safetensors file that it writes"
        )
    allowed: list[Any] = [(_plain_dict, "collections.defaultdict"), *((StandIn, name) for name in BYSTANDERS)]
    try:
        # An open file, because given a path torch.load goes by its suffix.
        with path.open("rb") as file, torch.serialization.safe_globals(allowed), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return torch.load(file, map_location="cpu", weights_only=True)
    except Exception as error:  # a damaged pickle can raise anything. PyTorch's text advises an unsafe load.
        if named := re.search(r"GLOBAL (\S+)", str(error)):
            raise InputError(
                f"{path} is refused: it names {named[1]}, which is no part of a known checkpoint and could run code"
            ) from None
        raise InputError(f"the weights {path} are cut short, damaged or not a PyTorch checkpoint") from None
