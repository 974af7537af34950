"""The processes that torchrun starts for one run. Without it there is one, and all this does nothing."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeVar

import cv2
import torch
import torch.distributed as dist
from torch import Tensor

from tracker_ros.errors import InputError
from tracker_ros.runtime import Runtime

Value = TypeVar("Value")
MEMORY_SHARE = 1 / 3


@dataclass(frozen=True)
class Ranks:
    device: torch.device
    rank: int = 0
    count: int = 1
    neighbours: int = 1  # on this machine, itself included

    @property
    def leads(self) -> bool:
        """Only the leader reports, and reads and writes the run's files, so machines need share no disk."""
        return self.rank == 0

    @property
    def has_bfloat16(self) -> bool:
        """Whether the hardware has it. Emulated, it is slower than float32."""
        if self.device.type == "cuda":
            return torch.cuda.is_bf16_supported(including_emulation=False)
        return bool(torch.cpu._is_avx512_bf16_supported())

    @property
    def frame_bytes(self) -> float:
        """The memory that frames take at most, unless the user says otherwise."""
        if self.device.type == "cuda":
            return float(MEMORY_SHARE * torch.cuda.get_device_properties(self.device).total_memory)
        return MEMORY_SHARE * os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / self.neighbours

    def agree(self, value: Value) -> Value:
        """Return the leader's value. It goes from host to host, so no GPU is waited for."""
        held = [value]
        if self.count > 1:
            dist.broadcast_object_list(held, 0, device=torch.device("cpu"))
        return held[0]

    def average(self, tensor: Tensor) -> None:
        if self.count > 1:
            dist.all_reduce(tensor.div_(self.count))


@contextmanager
def join(device: str, threads: int) -> Iterator[Ranks]:
    """Take a device, and meet the other ranks. Raise InputError if there is no such device."""
    count, chosen = int(os.environ.get("WORLD_SIZE", "1")), Runtime(device, threads=threads).device
    cv2.setNumThreads(torch.get_num_threads())
    if count > 1 and chosen.type == "cuda":
        if ":" in device:
            raise InputError(f"under torchrun each rank takes its own GPU: set CUDA_VISIBLE_DEVICES, not {device}")
        chosen = Runtime(f"cuda:{os.environ.get('LOCAL_RANK', '0')}").device
    if chosen.type == "cuda":
        torch.cuda.set_device(chosen)
    if count == 1:
        yield Ranks(chosen)
        return
    dist.init_process_group("cpu:gloo,cuda:nccl" if chosen.type == "cuda" else "gloo")
    yield Ranks(chosen, dist.get_rank(), count, int(os.environ.get("LOCAL_WORLD_SIZE", "1")))
    # Not after an error: NCCL would wait here for ranks that wait for this one. It exits, and torchrun ends those.
    dist.destroy_process_group()
