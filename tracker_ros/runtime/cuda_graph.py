"""A step as one CUDA graph, from pinned input to pinned output."""

from __future__ import annotations

import gc
import threading
import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, ClassVar, NamedTuple

import torch
from torch import Tensor

from tracker_ros.runtime.step import Method, Row, stack

WARM_UP_RUNS = 3  # cuBLAS and cuDNN choose kernels and allocate on first use, which a capture forbids
POOLED_STREAMS = 32  # torch.cuda.Stream() hands out this many in turn
# A capture begins by synchronising the device, which would break another thread's capture.
_recording = threading.Lock()


class _Recording(NamedTuple):
    graph: torch.cuda.CUDAGraph
    outputs: tuple[Tensor, ...]  # overwritten by each replay


class GraphStep:
    """Records a graph for batches of 1, 2, 4 and so on; a call replays the smallest that holds its rows."""

    _alive: ClassVar[weakref.WeakSet[GraphStep]] = weakref.WeakSet()

    @torch.no_grad()
    def __init__(self, module: Method, example: Row, to_host: bool, device: torch.device, max_batch: int) -> None:
        self._module, self._to_host, self._device, self._max_batch = module, to_host, device, max_batch
        # A graph reads by address, so these must outlive it even if the module is converted again.
        self._constants = [tensor.detach() for tensor in (*module.parameters(), *module.buffers())]
        self._loaded: dict[tuple[int, int], Tensor] = {}  # by argument and row: the tensor that is in `_inputs`
        with _recording, torch.cuda.device(device):
            # Cloned because a batch of one is a view of the example, which is the caller's.
            batch = stack([example] * max_batch, device)
            self._inputs = [tensor.clone(memory_format=torch.contiguous_format) for tensor in batch]
            on_host = [index for index, value in enumerate(example) if not isinstance(value, Tensor)]
            self._pinned = {index: _pinned_copy(self._inputs[index]) for index in on_host}
            self._staging = {index: pinned.numpy() for index, pinned in self._pinned.items()}
            self._result = _pinned_copy(module(*self._inputs)[0]) if to_host else torch.empty(0)
            self._stream = self._unshared_stream()
            self._alive.add(self)
            # The graphs can share memory because each one's outputs are copied before another runs.
            pool = torch.cuda.graph_pool_handle()
            sizes = {min(2**power, max_batch) for power in range(max_batch.bit_length() + 1)}
            self._recordings = {size: self._record(size, pool) for size in sorted(sizes, reverse=True)}

    def _unshared_stream(self) -> torch.cuda.Stream:
        """cuBLAS keeps scratch memory per stream. A step that is flying must not share it with one that is loading."""
        taken = [step._stream for step in self._alive]
        streams = [torch.cuda.Stream() for _ in range(POOLED_STREAMS)]
        return min(streams, key=taken.count)

    def _run(self, size: int) -> tuple[Tensor, ...]:
        for index, pinned in self._pinned.items():
            self._inputs[index][:size].copy_(pinned[:size], non_blocking=True)
        outputs: tuple[Tensor, ...] = self._module(*(tensor[:size] for tensor in self._inputs))
        if self._to_host:
            self._result[:size].copy_(outputs[0].contiguous(), non_blocking=True)
        return outputs

    def _record(self, size: int, pool: Any) -> _Recording:
        self._stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self._stream):
            for _ in range(WARM_UP_RUNS):
                self._run(size)
        self._stream.synchronize()
        graph = torch.cuda.CUDAGraph()
        # thread_local: another tracker may be flying in another thread while this one loads.
        with _no_collection(), torch.cuda.graph(graph, pool, self._stream, capture_error_mode="thread_local"):
            outputs = self._run(size)
        graph.replay()  # the first replay uploads the graph, and is slow
        torch.cuda.current_stream().synchronize()
        return _Recording(graph, outputs)

    def __call__(self, rows: Sequence[Row]) -> list[Row]:
        starts = range(0, len(rows), self._max_batch)
        return [result for start in starts for result in self._replay(rows[start : start + self._max_batch])]

    def _replay(self, rows: Sequence[Row]) -> list[Row]:
        for slot, row in enumerate(rows):
            for index, value in enumerate(row):
                if index in self._staging:
                    self._staging[index][slot] = value
                elif self._loaded.get((index, slot)) is not value:
                    self._inputs[index][slot].copy_(value)
                    self._loaded[index, slot] = value
        graph, outputs = self._recordings[min(size for size in self._recordings if size >= len(rows))]
        graph.replay()
        kept = [[output[slot].clone() for slot in range(len(rows))] for output in outputs[self._to_host :]]
        # Also with nothing to read back: the pinned inputs must not be overwritten while the graph reads them.
        if self._to_host or self._pinned:
            torch.cuda.current_stream(self._device).synchronize()
        returned = [self._result.numpy()[: len(rows)].copy()] if self._to_host else []
        return list(zip(*returned, *kept, strict=True))


def _pinned_copy(tensor: Tensor) -> Tensor:
    """Contiguous, because any other layout is copied through a buffer on the host, which a replay leaves out."""
    return tensor.contiguous().cpu().pin_memory()


@contextmanager
def _no_collection() -> Iterator[None]:
    """The collector might free an old tracker's graphs, which CUDA refuses in the midst of a capture."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()
