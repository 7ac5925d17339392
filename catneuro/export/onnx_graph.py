"""Writes a program and its weights as one ONNX model, with standard operators only."""

import functools
from collections.abc import Mapping
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from catneuro.genome.program import (
    LEAKY_SLOPE,
    NORM_EPSILON,
    Activate,
    Linear,
    Merge,
    Multiply,
    Normalise,
    Op,
    Program,
    Weights,
)

OPSET = 17
INPUT, OUTPUT = "input", "logits"

_IR_VERSION = 8
_SIMPLE_ACTIVATIONS = {"none": "Identity", "elu": "Elu", "relu": "Relu", "sigmoid": "Sigmoid", "tanh": "Tanh"}


class GraphWriter:
    def __init__(self, program: Program, weights: Weights) -> None:
        self.shapes, self.weights = program.shapes, weights
        self.nodes: list[Any] = []
        self.initializers: list[TensorProto] = []

    def constant(self, name: str, array: np.ndarray) -> str:
        self.initializers.append(numpy_helper.from_array(array, name))
        return name

    def stored(self, op: Op, *parts: str) -> list[str]:
        return [self.constant(op.key(part), self.weights[op.key(part)]) for part in parts]

    def node(self, operator: str, inputs: list[str], output: str, **attributes: Any) -> str:
        self.nodes.append(helper.make_node(operator, inputs, [output], name=output, **attributes))
        return output


@functools.singledispatch
def write(op: Op, graph: GraphWriter) -> None:
    """Add the nodes that compute the value `op.name`. Register a new operation's form here."""
    raise NotImplementedError(f"{type(op).__name__} has no ONNX form.")


@write.register
def _(op: Linear, graph: GraphWriter) -> None:
    joined = op.sources[0] if len(op.sources) == 1 else graph.node("Concat", list(op.sources), op.key("in"), axis=1)
    matrix = graph.constant(op.key("matrix"), np.vstack([graph.weights[op.key(source)] for source in op.sources]))
    graph.node("Gemm", [joined, matrix, *(graph.stored(op, "bias") if op.bias else [])], op.name)


@write.register
def _(op: Activate, graph: GraphWriter) -> None:
    sources = list(op.sources)
    if op.function == "leaky_relu":
        graph.node("LeakyRelu", sources, op.name, alpha=LEAKY_SLOPE)
    elif op.function == "silu":
        graph.node("Mul", [*sources, graph.node("Sigmoid", sources, op.key("sigmoid"))], op.name)
    else:
        graph.node(_SIMPLE_ACTIVATIONS[op.function], sources, op.name)


@write.register
def _(op: Multiply, graph: GraphWriter) -> None:
    graph.node("Mul", list(op.sources), op.name)


@write.register
def _(op: Merge, graph: GraphWriter) -> None:
    padded = []
    for index, (source, offset) in enumerate(zip(op.sources, op.offsets, strict=True)):
        margins = np.array([0, offset, 0, op.shape[0] - offset - graph.shapes[source][0]], np.int64)
        pads = [graph.constant(op.key(f"pads{index}"), margins)] if margins.any() else []
        padded.append(graph.node("Pad", [source, *pads], op.key(f"padded{index}")) if pads else source)
    graph.node("Sum", padded, op.name)


@write.register
def _(op: Normalise, graph: GraphWriter) -> None:
    if op.over == "layer":
        graph.node(
            "LayerNormalization", [*op.sources, *graph.stored(op, "gain", "bias")], op.name, epsilon=NORM_EPSILON
        )
        return
    gain, bias, mean, variance = (graph.weights[op.key(part)] for part in ("gain", "bias", "mean", "variance"))
    scale = gain / np.sqrt(variance + np.float32(NORM_EPSILON))  # folded, so the file holds only what is counted
    scaled = graph.node("Mul", [*op.sources, graph.constant(op.key("scale"), scale)], op.key("scaled"))
    graph.node("Add", [scaled, graph.constant(op.key("shift"), bias - mean * scale)], op.name)


def to_onnx(program: Program, weights: Weights, metadata: Mapping[str, str]) -> bytes:
    """The model takes all inputs as one float matrix, of any number of rows."""
    graph = GraphWriter(program, weights)
    widths = np.array([unit.width for unit in program.inputs], np.int64)
    units = [unit.name for unit in program.inputs]
    graph.nodes.append(helper.make_node("Split", [INPUT, graph.constant("unit_widths", widths)], units, axis=1))
    for op in program.ops:
        write(op, graph)
    graph.node("Identity", [program.ops[-1].name], OUTPUT)
    inputs = [helper.make_tensor_value_info(INPUT, TensorProto.FLOAT, ["rows", int(widths.sum())])]
    outputs = [helper.make_tensor_value_info(OUTPUT, TensorProto.FLOAT, ["rows", *program.ops[-1].shape])]
    model = helper.make_model(
        helper.make_graph(graph.nodes, "catneuro", inputs, outputs, graph.initializers),
        opset_imports=[helper.make_opsetid("", OPSET)],
        ir_version=_IR_VERSION,
        producer_name="catneuro",
    )
    helper.set_model_props(model, dict(metadata))
    return model.SerializeToString()
