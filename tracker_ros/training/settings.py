"""The settings of a training run. Importing this does not load torch."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

from tracker_ros.errors import InputError
from tracker_ros.settings import Settings, setting

FINE_TUNING_PACE = 0.3
_TRUTH = {"true": True, "on": True, "yes": True, "1": True, "false": False, "off": False, "no": False, "0": False}


@dataclass(frozen=True)
class TrainSettings(Settings):
    """What decides a run's result. A run resumes only with the same."""

    minutes: float = setting(8.0, "How long to train, not counting loading and compiling.", 0.001, 1e6)
    steps: int = setting(0, "Train for this many steps in place of a time.", 0, 10**9)
    batch: int = setting(0, "Samples per step on each device. 0 takes the recipe's.", 0, 4096)
    pace: float = setting(
        0.0, f"Factor on every learning rate. 0 takes 1, or {FINE_TUNING_PACE} from trained weights.", 0, 100
    )
    seed: int = setting(0, "For the samples and the first weights.", 0, 2**31)


@dataclass(frozen=True)
class MachineSettings(Settings):
    """How a run uses the machine. These may change when it is resumed."""

    device: str = setting("auto", "auto, cpu, cuda or cuda:N. Under torchrun, each rank takes its own GPU.")
    threads: int = setting(0, "CPU threads for training. 0 takes one per core.", 0, 256)
    memory_gb: float = setting(
        0.0, "The most that frames may take on each device. 0 takes a third of its memory.", 0, 1e4
    )
    mixed_precision: bool = setting(True, "Use bfloat16 where the device has it.")
    compile: bool = setting(True, "On a GPU, compile the network's blocks. That needs Triton and a C compiler.")
    checkpoint_s: float = setting(60.0, "Time between checkpoints.", 0, 1e6)


def parse_options(group: type[Settings], pairs: Sequence[str]) -> Settings:
    """Return a recipe's options, changed by texts NAME=VALUE. Raise InputError for a bad one."""
    kinds: dict[str, type] = {declared.name: type(declared.default) for declared in fields(group)}
    values: dict[str, Any] = {}
    for pair in pairs:
        name, equals, text = (part.strip() for part in pair.partition("="))
        if (name := name.replace("-", "_")) not in kinds or not equals:
            known = "; ".join(f"{each.name}={each.default} ({each.metadata['help']})" for each in fields(group))
            raise InputError(f"cannot set {pair!r}: this recipe has {known or 'no options'}")
        try:
            values[name] = _TRUTH[text.lower()] if kinds[name] is bool else kinds[name](text)
        except (KeyError, ValueError):
            raise InputError(f"{name} must be of type {kinds[name].__name__}, not {text!r}") from None
    return group(**values)
