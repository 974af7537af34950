"""What a step is, and the plainest way to run one."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor, nn

# One sample's arguments or results, without a batch axis. A NumPy array is on the host and is copied in each time.
# A tensor is on the device and must never be changed in place, because a step copies it only when it is a new one.
# On ONNX Runtime's GPU providers an opaque value stands for the tensor, which can only be passed to another step.
Row = tuple[Any, ...]


class Step(Protocol):
    """Maps rows of arguments to rows of results, which the caller owns."""

    def __call__(self, rows: Sequence[Row]) -> list[Row]: ...


class Method(nn.Module):
    """A module's bound method as a module of its own that always returns a tuple.

    All tensors have a batch axis. The method must not write to its arguments, read a value back to the host, or make a
    tensor from host values: a CUDA graph can replay none of these.
    """

    def __init__(self, method: Any) -> None:
        super().__init__()
        self.owner: nn.Module = method.__self__
        self.name: str = method.__name__

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        method: Callable[..., Tensor | tuple[Tensor, ...]] = getattr(self.owner, self.name)
        outputs = method(*inputs)
        return outputs if isinstance(outputs, tuple) else (outputs,)


def stack(rows: Sequence[Row], device: torch.device | str) -> tuple[Tensor, ...]:
    """Make one batched tensor of each argument."""
    return tuple(_batch(column, device) for column in zip(*rows, strict=True))


def _batch(column: Sequence[Any], device: torch.device | str) -> Tensor:
    if not isinstance(column[0], Tensor):
        return torch.from_numpy(np.stack(column)).to(device)
    return torch.stack(list(column)) if len(column) > 1 else column[0][None]


class EagerStep:
    """The reference that the fast steps are checked against."""

    def __init__(self, module: Method, to_host: bool, device: torch.device) -> None:
        self._module, self._to_host, self._device = module, to_host, device

    @torch.no_grad()
    def __call__(self, rows: Sequence[Row]) -> list[Row]:
        if not rows:
            return []
        first, *rest = self._module(*stack(rows, self._device))
        return list(zip(first.cpu().numpy() if self._to_host else first, *rest, strict=True))
