"""A step on ONNX Runtime's CPU kernels."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path

import numpy as np
import torch
from onnxruntime import InferenceSession, SessionOptions

from tracker_ros.cache import cache_folder
from tracker_ros.runtime.onnx_file import OnnxFile, load_cached
from tracker_ros.runtime.step import Row


class OnnxStep:
    """Runs rows in turn: a CPU is bound by arithmetic, so a batch gains nothing over a fixed shape of one."""

    def __init__(self, file: OnnxFile, session: InferenceSession, to_host: bool) -> None:
        self._session, self._to_host = session, to_host
        self._arguments = {argument.name: file.inputs.index(argument.name) for argument in session.get_inputs()}

    def __call__(self, rows: Sequence[Row]) -> list[Row]:
        return [self._run(row) for row in rows]

    def _run(self, row: Row) -> Row:
        outputs = self._session.run(None, {name: np.asarray(row[at])[None] for name, at in self._arguments.items()})
        return tuple(
            output[0] if self._to_host and index == 0 else torch.from_numpy(output)[0]
            for index, output in enumerate(outputs)
        )


def session_options(threads: int) -> SessionOptions:
    options = SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    # By default idle threads spin on after a run, taking cores from the rest of the drone.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return options


def cpu_session(path: Path, threads: int, int8: bool = False) -> InferenceSession:
    options = session_options(threads)
    if int8 and overflows():  # safe kernels for 8-bit weights; ONNX Runtime would take them on any x86 if asked
        options.add_session_config_entry("session.x64quantprecision", "1")
    return InferenceSession(path, options, providers=["CPUExecutionProvider"])


@cache
def overflows() -> bool:
    """Whether this CPU's quickest kernels sum pairs of products in 16 bits, as on an x86 without VNNI."""
    left, right = np.full((8, 64), 255, np.uint8), np.full((64, 64), 127, np.int8)

    def write(path: Path) -> None:
        from tracker_ros.runtime.int8 import write_product

        write_product(path, left.shape, right)

    # The model is cached to save importing onnx. The answer is not, since a cache may move to another computer.
    session = load_cached(cache_folder("probes") / "overflow.onnx", write, partial(cpu_session, threads=1))
    return not np.array_equal(session.run(None, {"left": left})[0], left.astype(np.int32) @ right)
