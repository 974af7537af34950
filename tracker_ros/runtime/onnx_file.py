"""A step as an ONNX file of fixed shapes, and the cache of such files."""

from __future__ import annotations

import hashlib
import inspect
import logging
import sys
import threading
import warnings
from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import onnxruntime
import torch
from onnxruntime import InferenceSession
from torch import Tensor, nn

from tracker_ros import __version__
from tracker_ros.atomic import replacing
from tracker_ros.cache import cache_folder
from tracker_ros.runtime.step import Method, Row, stack

OPSET = 17
_log = logging.getLogger(__name__)
_exporting = threading.Lock()  # the exporter keeps its state in globals


@dataclass(frozen=True)
class OnnxFile:
    """All that decides a file's content. It has a batch of one, and its outputs are output0, output1 and so on."""

    module: Method  # on the CPU, in float32
    example: Row
    numbers: Literal["int8", "float16", "float32"]  # inside: inputs and outputs keep their types
    keep_float: Collection[nn.Module] = ()  # in int8

    @property
    def inputs(self) -> list[str]:
        """Named after the method's arguments. The file lacks those that the method does not read."""
        names = []
        signature = inspect.signature(getattr(self.module.owner, self.module.name))
        for name, value in signature.bind(*self.example).arguments.items():
            names += [f"{name}{index}" for index in range(len(value))] if isinstance(value, tuple) else [name]
        return names

    def write(self, path: Path) -> None:
        # These two are imported late because they import onnx, which is slow and which a warm start does not need.
        with _exporting, torch.no_grad():
            if self.numbers == "int8":
                from tracker_ros.runtime.int8 import quantise

                self._trace(self.module, path)
                quantise(path, [weight.numpy() for weight in self._kept()])
            else:
                from tracker_ros.runtime.portable import simplify

                self._trace(_CastFirst(self.module).eval(), path)
                simplify(path, half=self.numbers == "float16")

    def cached(self, load: Callable[[Path], InferenceSession]) -> InferenceSession:
        return load_cached(cache_folder("onnx") / f"{self.module.name}-{self._fingerprint()}.onnx", self.write, load)

    def _kept(self) -> list[Tensor]:
        return [weight for part in self.keep_float for weight in part.parameters()]

    def _trace(self, module: nn.Module, path: Path) -> None:
        arguments = stack([self.example], "cpu")
        outputs = [f"output{index}" for index in range(len(module(*arguments)))]
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # that shapes become constants, which is the point
            # The tracing exporter is ten times as quick as torch.export's, and works on the older torch of a Jetson.
            torch.onnx.export(
                module,
                arguments,
                str(path),
                input_names=self.inputs,
                output_names=outputs,
                opset_version=OPSET,
                dynamo=False,
            )

    def _fingerprint(self) -> str:
        """Hash code, versions, shapes and weights."""
        module, kept = self.module, set(self._kept())
        versions = __version__, torch.__version__, onnxruntime.__version__
        shapes = [(tuple(value.shape), str(value.dtype)) for value in self.example]
        in_float = [name for name, weight in module.named_parameters() if weight in kept]
        # A module's text holds its layers' settings.
        digest = hashlib.sha256(f"{versions} {shapes} {self.numbers} {in_float} {module}".encode())
        for source in sorted(_sources(module)):
            digest.update(source.read_bytes())
        for tensor in (*module.parameters(), *module.buffers()):
            digest.update(tensor.contiguous().numpy().data)
        return digest.hexdigest()[:24]


def load_cached(
    path: Path, write: Callable[[Path], None], load: Callable[[Path], InferenceSession]
) -> InferenceSession:
    """Load a file, and if need be write it first: whole or not at all, as several nodes may be starting at once."""
    try:
        return load(path)
    except Exception:  # ONNX Runtime's errors share no base class. The file is absent, or a power cut hurt it.
        _log.info("Preparing %s; this is done once", path)
    with replacing(path) as draft:
        write(draft)
    return load(path)


class _CastFirst(nn.Module):
    """TensorRT takes uint8 pixels only if a cast is the very first thing done to them."""

    def __init__(self, module: Method) -> None:
        super().__init__()
        self.module = module

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        return self.module.forward(*(value.float() if value.dtype == torch.uint8 else value for value in inputs))


def _sources(module: Method) -> set[Path]:
    """Return the files of the exporter, of the module's classes, and of the code of ours that those import."""
    homes = {sys.modules[type(part).__module__] for part in module.modules()}
    used = [each for home in homes for each in vars(home).values() if inspect.isfunction(each) or inspect.isclass(each)]
    homes |= {sys.modules[each.__module__] for each in used if str(each.__module__).startswith("tracker_ros.")}
    exporter = {Path(__file__).with_stem(name) for name in ("onnx_file", "int8", "portable")}
    return {Path(inspect.getfile(home)) for home in homes} | exporter
