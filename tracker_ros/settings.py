"""Settings, declared once: ROS parameters and command-line options are made from these fields.

A field's metadata holds `help`, `low` and `high` (inclusive, or None) and `choices` (or None).
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from numbers import Integral, Real
from typing import Any, TypeVar

from tracker_ros.errors import InputError

Value = TypeVar("Value", bool, int, float, str)
_ACCEPTED: dict[type, type] = {float: Real, int: Integral}


def setting(
    default: Value,
    help: str,
    low: float | None = None,
    high: float | None = None,
    *,
    choices: Sequence[str] | None = None,
) -> Value:
    """Declare a field of a `Settings` class. Its type is that of the default."""
    return field(default=default, metadata={"help": help, "low": low, "high": high, "choices": choices})


@dataclass(frozen=True)
class Settings:
    """A group of settings that checks itself. Raises InputError for a wrong type or a value out of range."""

    def __post_init__(self) -> None:
        for declared in fields(self):
            name, kind = declared.name, type(declared.default)
            value: Any = getattr(self, name)
            low, high, choices = (declared.metadata[key] for key in ("low", "high", "choices"))
            if not isinstance(value, _ACCEPTED.get(kind, kind)) or isinstance(value, bool) != (kind is bool):
                raise InputError(f"{name} must be of type {kind.__name__}, not {value!r}")
            # Written so that NaN fails.
            if (low is not None and not value >= low) or (high is not None and not value <= high):
                allowed = f"at least {low:g}" if high is None else f"between {low:g} and {high:g}"
                raise InputError(f"{name} must be {allowed}, not {value}")
            if choices is not None and value not in choices:
                raise InputError(f"{name} must be one of {', '.join(choices)}, not {value!r}")


@dataclass(frozen=True)
class LoadSettings(Settings):
    """How a tracker is loaded. These are the keyword arguments of `Tracker`."""

    device: str = setting("auto", "auto, cpu, cuda or cuda:N. auto takes a GPU if there is one.")
    weights: str = setting("", "A weight file to use in place of the tracker's own.")
    motion: bool = setting(True, "Use motion history and search for lost targets. Off: the tracker's published loop.")
    precision: str = setting(
        "fast",
        "fast: float16 on a GPU, int8 on a CPU. float: the same runtimes in float32. exact: eager PyTorch in float32.",
        choices=("fast", "float", "exact"),
    )
    provider: str = setting(
        "auto",
        "cuda or tensorrt: run on that provider of ONNX Runtime. auto: CUDA graphs on a GPU, ONNX Runtime on a CPU.",
        choices=("auto", "cuda", "tensorrt"),
    )
    threads: int = setting(0, "CPU threads for the network. 0 takes one per core, up to 4.", 0, 256)
    max_targets: int = setting(16, "More targets than this are refused.", 1, 256)


@dataclass(frozen=True)
class MotionSettings(Settings):
    """When a target counts as seen, lost and found. These can be changed between any two frames."""

    tracking_score: float = setting(
        0.5, "Under this score a target is not `tracking`. Raising it gives fewer wrong boxes and more gaps.", 0, 1
    )
    regain_score: float = setting(
        0.88,
        "The score that a find away from the predicted place needs. Raising it makes recovery safer but rarer.",
        0,
        1,
    )
    coast_s: float = setting(1.5, "How long an unseen target is predicted before it is `lost`.", 0, 60)
    search_budget_ms: float = setting(
        30.0,
        "Time per frame for the search for unseen targets, which gets two regions at least. More finds them sooner.",
        0,
        1000,
    )
