"""A step on ONNX Runtime's CPU kernels, exported from the PyTorch module on first use and then cached."""

from __future__ import annotations

import hashlib
import inspect
import logging
import sys
import tempfile
import threading
import warnings
from collections.abc import Collection, Sequence
from pathlib import Path

import numpy as np
import onnxruntime
import torch

from tracker_ros import __version__
from tracker_ros.cache import cache_folder
from tracker_ros.runtime.int8 import overflows, quantise
from tracker_ros.runtime.step import Method, Row, stack

OPSET = 17
_log = logging.getLogger(__name__)
_exporting = threading.Lock()  # the exporter keeps its state in globals


class OnnxStep:
    """Runs rows in turn: a CPU is bound by arithmetic, so a batch gains nothing over a fixed shape of one."""

    def __init__(
        self, module: Method, example: Row, to_host: bool, int8: bool, keep_float: Collection[str], threads: int
    ) -> None:
        path = cache_folder("onnx") / f"{module.name}-{_fingerprint(module, example, (int8, sorted(keep_float)))}.onnx"
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = 3
        # By default idle threads spin on after a run, taking cores from the rest of the drone.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        if int8 and overflows():  # safe kernels for 8-bit weights; ONNX Runtime would take them on any x86 if asked
            options.add_session_config_entry("session.x64quantprecision", "1")

        def load() -> onnxruntime.InferenceSession:
            return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])

        try:
            self._session = load()
        except Exception:  # ONNX Runtime's errors share no base class. The file is absent, or a power cut hurt it.
            _log.info("Preparing the network for this CPU; this is done once")
            with _exporting:
                _export(module, example, int8, keep_float, path)
            self._session = load()
        # The exporter drops arguments that the step does not read.
        self._arguments = {argument.name: int(argument.name[1:]) for argument in self._session.get_inputs()}
        self._to_host = to_host

    def __call__(self, rows: Sequence[Row]) -> list[Row]:
        return [self._run(row) for row in rows]

    def _run(self, row: Row) -> Row:
        outputs = self._session.run(None, {name: np.asarray(row[at])[None] for name, at in self._arguments.items()})
        return tuple(
            output[0] if self._to_host and index == 0 else torch.from_numpy(output)[0]
            for index, output in enumerate(outputs)
        )


def _fingerprint(module: Method, example: Row, options: object) -> str:
    """Hash all that the exported file depends on: code, versions, shapes and weights."""
    shapes = [(tuple(value.shape), str(value.dtype)) for value in example]
    digest = hashlib.sha256(f"{__version__} {torch.__version__} {onnxruntime.__version__} {shapes} {options}".encode())
    for source in sorted(_sources(module)):
        digest.update(source.read_bytes())
    digest.update(str(module).encode())  # the layers' settings
    for tensor in (*module.parameters(), *module.buffers()):
        digest.update(tensor.contiguous().numpy().data)
    return digest.hexdigest()[:24]


def _sources(module: Method) -> set[Path]:
    """Return the files of the exporter, of the module's classes, and of the code of ours that those import."""
    homes = {sys.modules[type(part).__module__] for part in module.modules()}
    used = [each for home in homes for each in vars(home).values() if inspect.isfunction(each) or inspect.isclass(each)]
    homes |= {sys.modules[each.__module__] for each in used if str(each.__module__).startswith("tracker_ros.")}
    return {Path(inspect.getfile(home)) for home in homes} | {Path(__file__), Path(inspect.getfile(quantise))}


def _export(module: Method, example: Row, int8: bool, keep_float: Collection[str], path: Path) -> None:
    """Write the file whole or not at all: several nodes may be starting at once."""
    with tempfile.TemporaryDirectory(dir=path.parent) as folder, warnings.catch_warnings(), torch.no_grad():
        warnings.simplefilter("ignore")  # that shapes become constants, which is the point
        draft = Path(folder) / path.name
        names = [f"x{index}" for index in range(len(example))]
        # The tracing exporter is ten times as quick as torch.export's, and works on the older torch of a Jetson.
        torch.onnx.export(
            module, stack([example], "cpu"), str(draft), input_names=names, opset_version=OPSET, dynamo=False
        )
        if int8:
            quantise(draft, [module.get_parameter(name).numpy() for name in keep_float])
        draft.replace(path)
