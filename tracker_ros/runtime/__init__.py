"""Runs a network's fixed-shape steps: as CUDA graphs on a GPU, on ONNX Runtime on a CPU, or eagerly."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import nn

from tracker_ros.errors import InputError
from tracker_ros.runtime.step import EagerStep, Method, Row, Step

__all__ = ["Row", "Runtime", "Step"]


class Runtime:
    """A device and a precision; `LoadSettings` describes the arguments."""

    def __init__(self, device: str = "auto", precision: str = "fast", threads: int = 0, max_batch: int = 16) -> None:
        self.device = _choose(device)
        self.precision, self.max_batch = precision, max_batch
        # A batch of one stops gaining beyond four threads, and a drone's computer has other work.
        self.threads = threads or min(4, torch.get_num_threads())
        if threads:
            torch.set_num_threads(threads)

    def __str__(self) -> str:
        on_gpu = self.device.type == "cuda"
        where = f"{self.device} ({torch.cuda.get_device_name(self.device)})" if on_gpu else "cpu"
        if self.precision == "exact":
            return f"{where}, eager PyTorch, float32"
        engine, reduced = ("CUDA graphs", "float16") if on_gpu else ("ONNX Runtime", "int8")
        return f"{where}, {engine}, {reduced if self.precision == 'fast' else 'float32'}"

    def compile(
        self,
        method: Callable[..., Any],
        example: Row,
        *,
        to_host: bool = True,
        batched: bool = False,
        reduced: bool = True,
        exportable: bool = True,
        keep_float: Sequence[nn.Module] = (),
    ) -> Step:
        """Make a warmed-up step from a bound method of a module, which is moved to the device in place.

        example: one row, which fixes the shape, type and place (see `Row`) of each argument.
        to_host: the first output comes back as a NumPy array. All others stay on the device.
        batched: the step often gets several rows. Any step takes any number, if need be in turns.
        reduced: the fast precision may be used. A module must not serve steps of both kinds.
        exportable: ONNX can express it. If not (it takes gradients, say), a CPU runs it eagerly.
        keep_float: parts of the module that are too sensitive for int8.
        """
        module = Method(method).eval().requires_grad_(False).to(self.device)
        reduced = reduced and self.precision == "fast"
        step: Step
        if self.precision != "exact" and self.device.type == "cuda":
            from tracker_ros.runtime.cuda_graph import GraphStep

            module = module.half() if reduced else module
            step = GraphStep(module, example, to_host, self.device, self.max_batch if batched else 1)
        elif self.precision != "exact" and exportable:
            from tracker_ros.runtime.onnx_cpu import OnnxStep

            kept = {weight for part in keep_float for weight in part.parameters()}
            names = [name for name, weight in module.named_parameters() if weight in kept]
            step = OnnxStep(module, example, to_host, reduced, names, self.threads)
        else:
            step = EagerStep(module, to_host, self.device)
        step([example])
        return step


def _choose(device: str) -> torch.device:
    if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", device):
        raise InputError(f"device must be auto, cpu, cuda or cuda:N, not {device!r}")
    if device == "cpu" or (device == "auto" and not torch.cuda.is_available()):
        return torch.device("cpu")
    index, count = int(device.partition(":")[2] or 0), torch.cuda.device_count()
    if not torch.cuda.is_available():
        cause = "finds no usable GPU" if torch.version.cuda else "was built without CUDA"
        raise InputError(f"device {device} was asked for, but PyTorch {torch.__version__} {cause}; use cpu or auto")
    if index >= count:
        raise InputError(f"device {device} was asked for, but the last GPU is cuda:{count - 1}")
    return torch.device("cuda", index)
