"""What can be checked of the GPU path without a GPU."""

import copy
from contextlib import contextmanager, nullcontext

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from tracker_ros.runtime import Runtime
from tracker_ros.runtime.step import EagerStep, Method, stack

PRODUCTS = "convolution", "mm", "bmm", "addmm", "baddbmm", "_scaled_dot_product_flash_attention_for_cpu"


def tensors_in(*values):
    return [leaf for leaf in tree_leaves(values) if isinstance(leaf, torch.Tensor)]


class TensorCores(TorchDispatchMode):
    """Multiplies float16 as a GPU does, with sums in float32. A CPU's own float16 kernels are far slower."""

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        dtypes = {tensor.dtype for tensor in tensors_in(args, kwargs)}
        if function.overloadpacket.__name__ not in PRODUCTS or torch.float16 not in dtypes:
            return function(*args, **kwargs or {})
        assert dtypes == {torch.float16}, f"{function} mixes {dtypes}"
        args, kwargs = tree_map_only(torch.Tensor, torch.Tensor.float, (args, kwargs or {}))
        return tree_map_only(torch.Tensor, torch.Tensor.half, function(*args, **kwargs))


class DeviceOnly(TorchDispatchMode):
    """With `meta` standing for the GPU, refuses host tensors and writes to the arguments. Meta itself refuses reads."""

    def __init__(self, arguments):
        super().__init__()
        self.operations, self._arguments = 0, {tensor.untyped_storage()._cdata for tensor in arguments}

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        assert all(tensor.is_meta or tensor.ndim == 0 for tensor in tensors_in(args, kwargs)), f"{function} on the host"
        if function._schema.is_mutable:
            assert args[0].untyped_storage()._cdata not in self._arguments, f"{function} writes to an argument"
        self.operations += not function.is_view
        return function(*args, **kwargs or {})


class NoHostValues(TorchFunctionMode):
    def __torch_function__(self, function, types, args=(), kwargs=None):
        assert function.__name__ not in ("tensor", "as_tensor", "new_tensor"), "a tensor is made from host values"
        if function.__name__ in ("__getitem__", "__setitem__"):
            indices = args[1] if isinstance(args[1], tuple) else args[1:2]
            assert not any(isinstance(index, list | tuple) for index in indices), "an index is made from host values"
        return function(*args, **kwargs or {})


class HalfRuntime(Runtime):
    """Computes on the CPU in a GPU's precision, and refuses a step that a CUDA graph could not replay."""

    def __init__(self):
        super().__init__("cpu", "fast")
        self.operations = {}  # by step

    def compile(self, method, example, *, to_host=True, batched=False, reduced=True, **cpu_options):
        module = Method(method).eval().requires_grad_(False)
        module = module.half() if reduced else module
        twin = copy.deepcopy(module).to("meta")
        for size in {1, 1 + batched}:
            arguments = [tensor.to("meta") for tensor in stack([example] * size, "cpu")]
            with NoHostValues(), DeviceOnly(arguments) as mode:
                assert all(len(output) == size for output in twin(*arguments))
        self.operations[module.name] = mode.operations
        return _Half(module, to_host, self.device)


class _Half(EagerStep):
    def __call__(self, rows):
        with TensorCores():
            return super().__call__(rows)


class ReplayedGraph(TorchDispatchMode):
    """Like a CUDA graph, it repeats the operations that it saw, on the same memory, without the Python around them."""

    def __init__(self):
        super().__init__()
        self._operations = []

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        result = function(*args, **kwargs or {})
        if not function.is_view:
            self._operations.append((function, args, kwargs or {}, result))
        return result

    def replay(self):
        for function, args, kwargs, result in self._operations:
            for old, new in zip(tensors_in(result), tensors_in(function(*args, **kwargs)), strict=True):
                old.copy_(new)


class Stream:
    def wait_stream(self, other): ...

    def synchronize(self): ...


def replace_cuda(monkeypatch):
    """Let GraphStep's bookkeeping run on the CPU. This shows nothing of CUDA itself."""

    @contextmanager
    def capture(graph, pool, stream, capture_error_mode):
        with graph:
            yield

    stand_ins = {
        "CUDAGraph": ReplayedGraph,
        "graph": capture,
        "graph_pool_handle": tuple,
        "Stream": Stream,
        "current_stream": lambda device=None: Stream(),
        "stream": nullcontext,
        "device": nullcontext,
    }
    for name, stand_in in stand_ins.items():
        monkeypatch.setattr(torch.cuda, name, stand_in)
    monkeypatch.setattr(torch.Tensor, "pin_memory", torch.Tensor.clone)
