"""Runs a network's fixed-shape steps: as CUDA graphs, on ONNX Runtime (CPU, CUDA or TensorRT), or eagerly."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import nn

from tracker_ros.errors import InputError
from tracker_ros.runtime.cuda_graph import GraphStep
from tracker_ros.runtime.onnx_cpu import OnnxStep, cpu_session
from tracker_ros.runtime.onnx_file import OnnxFile
from tracker_ros.runtime.onnx_gpu import Provider
from tracker_ros.runtime.step import EagerStep, Method, Row, Step

__all__ = ["Row", "Runtime", "Step"]
MAX_BATCH = 16  # rows in one CUDA graph; more run in turns


class Runtime:
    """A device and a precision; `LoadSettings` describes the arguments."""

    def __init__(self, device: str = "auto", precision: str = "fast", threads: int = 0, provider: str = "auto") -> None:
        if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", device):
            raise InputError(f"device must be auto, cpu, cuda or cuda:N, not {device!r}")
        gpu = int(device.partition(":")[2] or 0)
        if provider != "auto" and (device == "cpu" or precision == "exact"):
            clash = "device cpu" if device == "cpu" else "precision exact, which is eager PyTorch"
            raise InputError(f"provider {provider} is ONNX Runtime on a GPU, so it cannot go with {clash}")
        self._provider = None if provider == "auto" else Provider(provider, gpu)
        self.device = torch.device("cpu") if self._provider else _torch_device(device, gpu)  # of modules and tensors
        self.precision = precision
        self.exports = precision != "exact" and self.device.type == "cpu"  # so a first load is slow, and fills a cache
        # A batch of one stops gaining beyond four threads, and a drone's computer has other work.
        self.threads = threads or min(4, torch.get_num_threads())
        if threads:
            torch.set_num_threads(threads)

    def __str__(self) -> str:
        if self._provider:
            where, engine = f"cuda:{self._provider.gpu}", f"ONNX Runtime's {self._provider.name} provider"
        elif self.device.type == "cuda":
            where, engine = f"{self.device} ({torch.cuda.get_device_name(self.device)})", "CUDA graphs"
        else:
            where, engine = "cpu", "ONNX Runtime"
        if self.precision == "exact":
            return f"{where}, eager PyTorch, float32"
        reduced = "int8" if where == "cpu" else "float16"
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
        step: Step
        if self.exports and exportable:
            step = self._onnx_step(module, example, to_host, reduced, keep_float)
        elif self.precision != "exact" and self.device.type == "cuda":
            module = module.half() if reduced and self.precision == "fast" else module
            step = GraphStep(module, example, to_host, self.device, MAX_BATCH if batched else 1)
        else:
            step = EagerStep(module, to_host, self.device)
        step([example])
        return step

    def _onnx_step(
        self, module: Method, example: Row, to_host: bool, reduced: bool, keep_float: Sequence[nn.Module]
    ) -> Step:
        reduced = reduced and self.precision == "fast"
        if self._provider:
            return self._provider.step(OnnxFile(module, example, "float16" if reduced else "float32"), to_host)
        file = OnnxFile(module, example, "int8" if reduced else "float32", keep_float)
        return OnnxStep(file, file.cached(partial(cpu_session, threads=self.threads, int8=reduced)), to_host)


def _torch_device(device: str, gpu: int) -> torch.device:
    if device == "cpu" or (device == "auto" and not torch.cuda.is_available()):
        return torch.device("cpu")
    if not torch.cuda.is_available():
        cause = "finds no usable GPU" if torch.version.cuda else "was built without CUDA"
        raise InputError(f"device {device} was asked for, but PyTorch {torch.__version__} {cause}; use cpu or auto")
    if gpu >= (count := torch.cuda.device_count()):
        raise InputError(f"device {device} was asked for, but the last GPU is cuda:{count - 1}")
    return torch.device("cuda", gpu)
