"""Rewrites a traced ONNX model so that GPUs and other runtimes take all of it: standard operators on known shapes."""

from __future__ import annotations

from pathlib import Path

import onnx
import onnxruntime


def simplify(path: Path, half: bool) -> None:
    """Fold the arithmetic on shapes, which ONNX Runtime would keep on the CPU. With `half`, go on to float16."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    # The higher levels bring in operators of ONNX Runtime's own.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath = str(folded := path.with_suffix(".folded.onnx"))
    onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    model = onnx.load(folded)
    folded.unlink()
    # It lists every domain that it knows, and another runtime may refuse a model for naming one.
    standard = [opset for opset in model.opset_import if not opset.domain]
    del model.opset_import[:]
    model.opset_import.extend(standard)
    onnx.save(_halved(model) if half else model, path)


def _halved(model: onnx.ModelProto) -> onnx.ModelProto:
    from onnxruntime.transformers.float16 import DEFAULT_OP_BLOCK_LIST
    from onnxruntime.transformers.onnx_model import OnnxModel

    editor = OnnxModel(model)
    # A sigmoid gives a box's share of the crop, for which 11 bits are too few.
    in_float = [*DEFAULT_OP_BLOCK_LIST, "Sigmoid"]
    editor.convert_float_to_float16(use_symbolic_shape_infer=False, keep_io_types=True, op_block_list=in_float)
    editor.topological_sort()
    halved: onnx.ModelProto = editor.model
    return halved
