"""Rewrites an ONNX model's matrix products and convolutions in 8-bit integers.

Weights get a scale per output channel. Activations get theirs from their own range on every run, so no calibration
pictures are needed, and no input can saturate.
"""

from __future__ import annotations

import logging
from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from onnx import helper, numpy_helper
from onnxruntime.quantization import quantize_dynamic

# A convolution of fewer channels reads the picture itself. It is cheap, and its errors would reach every later layer.
FEWEST_CHANNELS = 16
_CONTRIB = "com.microsoft"


def quantise(path: Path, keep_float: Collection[NDArray[Any]]) -> None:
    """Rewrite a model of fixed shapes in place, except for the layers whose weights are among `keep_float`."""
    kept = _nodes_using(onnx.load(path).graph, keep_float) if keep_float else []
    disabled = logging.root.manager.disable
    logging.disable(logging.WARNING)  # it advises, through the root logger, a pass that fixed shapes do not need
    try:
        # reduce_range: 7-bit weights cannot overflow x86's quickest kernels, even without VNNI.
        quantize_dynamic(
            path, path, op_types_to_quantize=["MatMul"], per_channel=True, reduce_range=True, nodes_to_exclude=kept
        )
    finally:
        logging.disable(disabled)
    model = onnx.load(path)
    if any(node.op_type == "Conv" for node in model.graph.node):
        model = onnx.shape_inference.infer_shapes(model, data_prop=True)
        _Convolutions(model.graph, kept).rewrite()
        model.opset_import.append(helper.make_opsetid(_CONTRIB, 1))
        onnx.save(model, path)


def _nodes_using(graph: onnx.GraphProto, weights: Collection[NDArray[Any]]) -> list[str]:
    """Find nodes by their weights' values, because the exporter transposes and renames those of a linear layer."""
    forms = [form for weight in weights if weight.ndim > 1 for form in (weight, weight.T)]
    stored = ((tensor.name, numpy_helper.to_array(tensor)) for tensor in graph.initializer)
    names = {name for name, values in stored if any(np.array_equal(values, form) for form in forms)}
    # quantize_dynamic makes a Gemm a MatMul, and adds that to its name.
    return [node.name + "_MatMul" * (node.op_type == "Gemm") for node in graph.node if names.intersection(node.input)]


def write_product(path: Path, shape: tuple[int, ...], right: NDArray[np.int8]) -> None:
    """Write a model that multiplies `left`, uint8 of this shape, by a constant matrix."""
    graph = helper.make_graph(
        [helper.make_node("MatMulInteger", ["left", "right"], ["product"])],
        "product",
        [helper.make_tensor_value_info("left", onnx.TensorProto.UINT8, shape)],
        [helper.make_tensor_value_info("product", onnx.TensorProto.INT32, None)],
        [numpy_helper.from_array(right, "right")],
    )
    onnx.save(helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", 13)]), path)


class _Convolutions:
    """Turns each plain 2D convolution into a product of its patches, channels last, with an integer matrix.

    ONNX's own ConvInteger would do, but it has no scale per channel and misses the CPU's dot-product instructions.
    ONNX Runtime cancels the transposes between one convolution and the next when it loads the model.
    """

    def __init__(self, graph: onnx.GraphProto, kept: Collection[str]) -> None:
        self._graph, self._kept = graph, kept
        self._nodes: list[onnx.NodeProto] = []
        self._constants = {tensor.name: tensor for tensor in graph.initializer}
        self._shapes = {
            value.name: [axis.dim_value for axis in value.type.tensor_type.shape.dim]  # 0 where unknown
            for value in (*graph.input, *graph.value_info)
        }

    def rewrite(self) -> None:
        graph = self._graph
        for node in graph.node:
            if node.op_type == "Identity" and node.input[0] in self._constants:  # equal tensors are stored once
                self._constants[node.output[0]] = self._constants[node.input[0]]
            if not (node.op_type == "Conv" and self._replace(node)):
                self._nodes.append(node)
        read = {name for node in self._nodes for name in node.input} | {value.name for value in graph.output}
        constants = [tensor for name, tensor in self._constants.items() if name == tensor.name and name in read]
        graph.CopyFrom(helper.make_graph(self._nodes, graph.name, graph.input, graph.output, constants))

    def _replace(self, node: onnx.NodeProto) -> bool:
        """Add the nodes that stand for a convolution, or return False if it is to stay as it is."""
        settings = {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}
        source, *weights = node.input
        shape = self._shapes.get(source, [])
        if len(shape) != 4 or 0 in shape or shape[1] < FEWEST_CHANNELS or not self._constants.keys() >= set(weights):
            return False
        if settings["group"] != 1 or settings["dilations"] != [1, 1] or node.name in self._kept:
            return False
        batch, channels, height, width = shape
        kernel, *bias = (numpy_helper.to_array(self._constants[name]) for name in weights)
        matrix, matrix_scale = _integer_matrix(kernel)

        last = self._add("Transpose", source, perm=[0, 2, 3, 1])
        patches, scale, zero = (f"{last}.{part}" for part in ("integers", "scale", "zero"))
        self._nodes.append(helper.make_node("DynamicQuantizeLinear", [last], [patches, scale, zero]))
        if settings["kernel_shape"] != [1, 1] or settings["strides"] != [1, 1] or any(settings["pads"]):
            cells = _cells_read((batch, height, width), settings)
            blank = self._add("Expand", zero, np.array([1, channels]))
            rows = self._add("Concat", self._add("Reshape", patches, np.array([-1, channels])), blank, axis=0)
            patches = self._add("Reshape", self._add("Gather", rows, cells), np.array([*cells.shape[:3], -1]))
        matrix_zero = np.zeros(len(kernel), np.int8)
        product = self._add(
            "MatMulIntegerToFloat", patches, matrix, scale, matrix_scale, zero, matrix_zero, *bias, domain=_CONTRIB
        )
        self._nodes.append(helper.make_node("Transpose", [product], node.output, perm=[0, 3, 1, 2]))
        return True

    def _add(self, operator: str, *inputs: str | NDArray[Any], **attributes: Any) -> str:
        """Add a node, whose inputs are names or new constants. Return its output's name."""
        output = f"int8.{len(self._nodes)}"
        names = [value if isinstance(value, str) else f"{output}.{index}" for index, value in enumerate(inputs)]
        for name, value in zip(names, inputs, strict=True):
            if not isinstance(value, str):
                self._constants[name] = numpy_helper.from_array(value, name)
        self._nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output


def _integer_matrix(kernel: NDArray[np.float32]) -> tuple[NDArray[np.int8], NDArray[np.float32]]:
    """Return (taps x inputs, outputs) integers, and each output's scale.

    Neighbouring cells are alike, so the rounding errors of one input's taps would add up. The few taps nearest to a
    tie are therefore rounded the other way, until those errors cancel (Guo et al., SQuant, ICLR 2022).
    """
    scale = (np.maximum(np.abs(kernel).max((1, 2, 3)), 1e-12) / 127).astype(np.float32)
    exact = np.clip(kernel.reshape(*kernel.shape[:2], -1) / scale[:, None, None], -127, 127)
    floor = np.floor(exact)
    rest = exact - floor
    rounded_up = (-rest).argsort(-1).argsort(-1) < np.rint(rest.sum(-1, keepdims=True))
    return (floor + rounded_up).astype(np.int8).T.reshape(-1, len(kernel)), scale


def _cells_read(shape: tuple[int, int, int], settings: dict[str, Any]) -> NDArray[np.int64]:
    """Number the input cells under (batch, row, column, kernel row, kernel column). Padding is one past the last."""
    top, left, bottom, right = settings["pads"]
    cells = np.arange(np.prod(shape)).reshape(shape)
    padded = np.pad(cells, ((0, 0), (top, bottom), (left, right)), constant_values=cells.size)
    down, across = settings["strides"]
    return np.ascontiguousarray(sliding_window_view(padded, settings["kernel_shape"], (1, 2))[:, ::down, ::across])
