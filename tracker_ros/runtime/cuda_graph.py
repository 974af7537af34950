"""A step as one CUDA graph, from pinned input to pinned output."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from tracker_ros.runtime.step import Method, Row, stack

WARM_UP_RUNS = 3  # cuBLAS and cuDNN choose kernels and allocate on first use, which a capture forbids


class _Recording(NamedTuple):
    graph: torch.cuda.CUDAGraph
    outputs: tuple[Tensor, ...]  # overwritten by each replay


class GraphStep:
    """Records a graph for batches of 1, 2, 4 and so on; a call replays the smallest that holds its rows."""

    @torch.no_grad()
    def __init__(self, module: Method, example: Row, to_host: bool, device: torch.device, max_batch: int) -> None:
        self._module, self._to_host, self._device, self._max_batch = module, to_host, device, max_batch
        self._inputs = stack([example] * max_batch, device)
        self._pinned = {
            index: self._inputs[index].cpu().pin_memory()
            for index, value in enumerate(example)
            if not isinstance(value, Tensor)
        }
        self._staging = {index: pinned.numpy() for index, pinned in self._pinned.items()}
        self._loaded: dict[tuple[int, int], Tensor] = {}  # by argument and row: the tensor that is in `_inputs`
        with torch.cuda.device(device):
            self._result = module(*self._inputs)[0].cpu().pin_memory() if to_host else torch.empty(0)
            # The graphs can share memory because each one's outputs are copied before another runs.
            pool, stream = torch.cuda.graph_pool_handle(), torch.cuda.Stream()
            sizes = {min(2**power, max_batch) for power in range(max_batch.bit_length() + 1)}
            self._recordings = {size: self._record(size, pool, stream) for size in sorted(sizes, reverse=True)}

    def _run(self, size: int) -> tuple[Tensor, ...]:
        for index, pinned in self._pinned.items():
            self._inputs[index][:size].copy_(pinned[:size], non_blocking=True)
        outputs: tuple[Tensor, ...] = self._module(*(tensor[:size] for tensor in self._inputs))
        if self._to_host:
            self._result[:size].copy_(outputs[0], non_blocking=True)
        return outputs

    def _record(self, size: int, pool: torch.cuda._POOL_HANDLE, stream: torch.cuda.Stream) -> _Recording:
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            for _ in range(WARM_UP_RUNS):
                self._run(size)
        stream.synchronize()
        graph = torch.cuda.CUDAGraph()
        # thread_local: another tracker may be flying in another thread while this one loads.
        with torch.cuda.graph(graph, pool=pool, stream=stream, capture_error_mode="thread_local"):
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
        torch.cuda.current_stream(self._device).synchronize()
        returned = [self._result.numpy()[: len(rows)].copy()] if self._to_host else []
        return list(zip(*returned, *kept, strict=True))
