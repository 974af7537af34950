"""A step on ONNX Runtime's CUDA or TensorRT provider. PyTorch only writes the file, so it need not have CUDA.

ONNX Runtime's own CUDA graphs are left off. It would capture them again in each new thread, which is in flight, and
a capture forbids other threads to use the GPU.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from onnxruntime import InferenceSession, OrtValue

from tracker_ros.cache import cache_folder
from tracker_ros.errors import InputError
from tracker_ros.runtime.onnx_cpu import OnnxStep, session_options
from tracker_ros.runtime.onnx_file import OnnxFile
from tracker_ros.runtime.step import Row

PROVIDERS = {"cuda": "CUDAExecutionProvider", "tensorrt": "TensorrtExecutionProvider"}
MEMORY = "cuda"  # where both keep their tensors


@dataclass(frozen=True)
class Provider:
    """One of `PROVIDERS` on one GPU. Raises InputError if this build of ONNX Runtime lacks it."""

    name: str
    gpu: int

    def __post_init__(self) -> None:
        if PROVIDERS[self.name] not in onnxruntime.get_available_providers():
            raise InputError(
                f"provider {self.name} was asked for, but ONNX Runtime {onnxruntime.__version__} was built without "
                "it; install onnxruntime-gpu in place of onnxruntime (docs/deployment.md), or use provider auto"
            )

    def step(self, file: OnnxFile, to_host: bool) -> BoundStep:
        example = tuple(value.numpy()[0] if isinstance(value, OrtValue) else value for value in file.example)
        session = replace(file, example=example).cached(lambda path: self.session(path, file.numbers == "float16"))
        step = BoundStep(file, session, to_host, self.gpu)
        with self._starting():  # a build for another GPU loads well, and fails only here
            step([file.example])
        return step

    def session(self, path: Path, half: bool) -> InferenceSession:
        """Load a file to run wholly on the GPU. Its shapes are fixed, so TensorRT builds its engine now."""
        chain: list[tuple[str, dict[str, Any]]] = [(PROVIDERS["cuda"], {"device_id": self.gpu})]
        if self.name == "tensorrt":  # what it cannot take goes to the CUDA provider
            # ONNX Runtime tells engines apart by the file's name, not its weights. Ours holds a hash of them.
            cached = {"trt_engine_cache_enable": True, "trt_engine_cache_path": str(cache_folder("tensorrt"))}
            chain.insert(0, (PROVIDERS["tensorrt"], {"device_id": self.gpu, "trt_fp16_enable": half, **cached}))
        # Left alone, ONNX Runtime answers any trouble with a provider by going on with the next, down to the CPU.
        options = session_options(1)
        options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
        with self._starting():
            session = InferenceSession(path, options, providers=chain, enable_fallback=0)
            if (first := session.get_providers()[0]) != PROVIDERS[self.name]:
                raise RuntimeError(f"ONNX Runtime took {first} instead")
        return session

    @contextmanager
    def _starting(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # ONNX Runtime's errors share no base class
            cause = " ".join(str(error).split()).rstrip(".")
            raise InputError(
                f"provider {self.name} did not start on cuda:{self.gpu}: {cause}. ONNX Runtime's log names any "
                "library that is missing; see docs/troubleshooting.md"
            ) from None


class BoundStep(OnnxStep):
    """Leaves on the GPU the results that are not for the host, as ONNX Runtime's own values, and takes them back."""

    def __init__(self, file: OnnxFile, session: InferenceSession, to_host: bool, gpu: int) -> None:
        super().__init__(file, session, to_host)
        self._places = {
            output.name: ("cpu", 0) if to_host and index == 0 else (MEMORY, gpu)
            for index, output in enumerate(session.get_outputs())
        }

    def _run(self, row: Row) -> Row:
        binding = self._session.io_binding()  # a used one would write over its last results, which are the caller's
        for name, at in self._arguments.items():
            if isinstance(row[at], OrtValue):
                binding.bind_ortvalue_input(name, row[at])
            else:
                binding.bind_cpu_input(name, np.ascontiguousarray(np.asarray(row[at])[None]))
        for name, place in self._places.items():
            binding.bind_output(name, *place)
        self._session.run_with_iobinding(binding)  # returns once the GPU has finished
        first, *rest = binding.get_outputs()
        return first.numpy()[0] if self._to_host else first, *rest
