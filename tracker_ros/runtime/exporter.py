"""A runtime that leaves each step behind as an ONNX file, and runs it from there."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from torch import nn

from tracker_ros.runtime import Runtime
from tracker_ros.runtime.onnx_cpu import OnnxStep, cpu_session
from tracker_ros.runtime.onnx_file import OnnxFile
from tracker_ros.runtime.step import Method, Row, Step

TYPES = {"tensor(uint8)": "uint8", "tensor(int64)": "int64", "tensor(float)": "float32"}


class Exporter(Runtime):
    """A model that is built on this writes FOLDER/NAME.STEP.onnx, and `steps` then describes those files."""

    def __init__(self, folder: Path, name: str, half: bool = False) -> None:
        super().__init__("cpu", "float")
        self._folder, self._name, self._half = folder, name, half
        self.steps: dict[str, dict[str, Any]] = {}

    def _onnx_step(
        self, module: Method, example: Row, to_host: bool, reduced: bool, keep_float: Sequence[nn.Module]
    ) -> Step:
        file = OnnxFile(module, example, "float16" if self._half and reduced else "float32")
        path = self._folder / f"{self._name}.{module.name}.onnx"
        file.write(path)
        session = cpu_session(path, self.threads)
        self.steps[module.name] = {
            "file": path.name,
            "numbers": file.numbers,
            "inputs": _described(session.get_inputs()),
            "outputs": _described(session.get_outputs()),
        }
        return OnnxStep(file, session, to_host)


def _described(arguments: Sequence[Any]) -> dict[str, dict[str, Any]]:
    return {each.name: {"type": TYPES[each.type], "shape": each.shape} for each in arguments}
