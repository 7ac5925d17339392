"""Writes a network and its weights as one ONNX model, with standard operators only."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from onnx import TensorProto, ValueInfoProto, helper, numpy_helper

from catneuro.network.network import (
    LEAKY_SLOPE,
    NORM_EPSILON,
    PATTERN_BITS,
    Activate,
    Dropout,
    Embed,
    Linear,
    Merge,
    Multiply,
    Network,
    Normalise,
    Op,
)
from catneuro.network.values import Weights

OPSET = 17
TEXT_DOMAIN = "ai.onnx.ml"
TEXT_OPSET = 2
INPUT = "input"
OUTPUT = "logits"

_IR_VERSION = 8
_SIMPLE_ACTIVATIONS = {
    "none": "Identity",
    "elu": "Elu",
    "relu": "Relu",
    "sigmoid": "Sigmoid",
    "tanh": "Tanh",
}


class GraphWriter:
    def __init__(self, network: Network, weights: Weights) -> None:
        self._network = network
        self.shapes = network.shapes
        self.weights = weights
        self._constants: dict[str, str] = {}
        self.nodes: list[Any] = []
        self.initializers: list[TensorProto] = []

    def constant(self, name: str, array: np.ndarray) -> str:
        self.initializers.append(numpy_helper.from_array(array, name))
        return name

    def _shared(self, array: np.ndarray) -> str:
        key = repr((array.dtype, array.tolist()))
        if key not in self._constants:
            self._constants[key] = self.constant(f"c{len(self._constants)}", array)
        return self._constants[key]

    def stored(self, op: Op, *parts: str) -> list[str]:
        return [
            self.constant(op.key(part), self.weights[op.key(part)]) for part in parts
        ]

    def node(
        self, operator: str, inputs: list[str], output: str, **attributes: Any
    ) -> str:
        self.nodes.append(
            helper.make_node(operator, inputs, [output], name=output, **attributes)
        )
        return output

    def then(
        self, operator: str, *inputs: str | np.ndarray | np.generic, **attributes: Any
    ) -> str:
        """A node whose output needs no name of its own.

        Inputs that are not names become constants.
        """
        names = [
            each if isinstance(each, str) else self._shared(np.asarray(each))
            for each in inputs
        ]
        return self.node(operator, names, f"v{len(self.nodes)}", **attributes)

    def split(
        self, source: str, sizes: Sequence[int], outputs: list[str], axis: int
    ) -> None:
        lengths = self._shared(np.array(sizes, np.int64))
        self.nodes.append(
            helper.make_node("Split", [source, lengths], outputs, axis=axis)
        )

    def matrix(self, op: Linear) -> str:
        if self._network.kept is None:
            return self.constant(
                op.key("matrix"),
                np.vstack([self.weights[op.key(source)] for source in op.sources]),
            )
        return self.then(
            "Reshape", self._connections[op.name], np.array([-1, op.shape[0]], np.int64)
        )

    @functools.cached_property
    def _connections(self) -> dict[str, str]:
        """Of each layer of a pruned network.

        The file holds those that are kept, and a bit for each that could be.

        Runtimes spread them out once, when they load it.
        """
        numbers = self._network.gathered(self.weights)
        present = numbers != 0
        assert self._network.kept is not None and present.sum() <= self._network.kept, (
            "it has not been pruned"
        )
        words = np.packbits(
            np.pad(present, (0, -len(present) % PATTERN_BITS)), bitorder="little"
        ).view("<u4")
        places = self.then(
            "Cast",
            self.then("Range", *np.array([0, PATTERN_BITS, 1], np.int64)),
            to=TensorProto.UINT32,
        )
        shifted = self.then(
            "BitShift",
            self.constant("pattern", words[:, None]),
            places,
            direction="RIGHT",
        )
        bits = self.then(
            "Cast", self.then("Mod", shifted, np.uint32(2)), to=TensorProto.INT64
        )
        bits = self.then("Reshape", bits, np.array([-1], np.int64))
        # 0 where there is none
        ranks = self.then("Mul", self.then("CumSum", bits, np.int64(0)), bits)
        kept = self.then(
            "Pad",
            self.constant("connections", numbers[present]),
            np.array([1, 0], np.int64),
        )
        layers = [op for op in self._network.ops if isinstance(op, Linear)]
        sizes = [
            op.shape[0] * sum(self.shapes[source][0] for source in op.sources)
            for op in layers
        ]
        names = {op.name: op.key("connections") for op in layers}
        spread = self.then(
            "Slice",
            self.then("Gather", kept, ranks),
            *np.array([[0], [len(numbers)]], np.int64),
        )
        self.split(spread, sizes, list(names.values()), axis=0)
        return names

    def write_network(self) -> str:
        """Write the network's operations, once its inputs are there.

        Return the name of its output.
        """
        for op in self._network.ops:
            write(op, self)
        return self._network.ops[-1].name

    def rename(self, public: Mapping[str, str]) -> None:
        """Give some values public names, and move all others out of their way."""
        prefix = "_"
        while any(name.startswith(prefix) for name in public.values()):
            prefix += "_"
        for names in (
            each for node in self.nodes for each in (node.input, node.output)
        ):
            names[:] = [public.get(name, prefix + name) for name in names]
        for tensor in self.initializers:
            tensor.name = prefix + tensor.name

    def model(
        self,
        inputs: list[ValueInfoProto],
        outputs: list[ValueInfoProto],
        metadata: Mapping[str, str],
    ) -> bytes:
        opsets = {"": OPSET} | {
            node.domain: TEXT_OPSET for node in self.nodes if node.domain
        }
        model = helper.make_model(
            helper.make_graph(
                self.nodes, "catneuro", inputs, outputs, self.initializers
            ),
            opset_imports=[helper.make_opsetid(*each) for each in opsets.items()],
            ir_version=_IR_VERSION,
            producer_name="catneuro",
        )
        helper.set_model_props(model, dict(metadata))
        return model.SerializeToString()


@functools.singledispatch
def write(op: Op, graph: GraphWriter) -> None:
    """Add the nodes that compute the value `op.name`.

    Register a new operation's form here.
    """
    raise NotImplementedError(f"{type(op).__name__} has no ONNX form.")


@write.register
def _(op: Linear, graph: GraphWriter) -> None:
    joined = (
        op.sources[0]
        if len(op.sources) == 1
        else graph.node("Concat", list(op.sources), op.key("in"), axis=1)
    )
    graph.node(
        "Gemm",
        [joined, graph.matrix(op), *(graph.stored(op, "bias") if op.bias else [])],
        op.name,
    )


@write.register
def _(op: Activate, graph: GraphWriter) -> None:
    sources = list(op.sources)
    if op.function == "leaky_relu":
        graph.node("LeakyRelu", sources, op.name, alpha=LEAKY_SLOPE)
    elif op.function == "silu":
        graph.node(
            "Mul",
            [*sources, graph.node("Sigmoid", sources, op.key("sigmoid"))],
            op.name,
        )
    else:
        graph.node(_SIMPLE_ACTIVATIONS[op.function], sources, op.name)


@write.register
def _(op: Multiply, graph: GraphWriter) -> None:
    graph.node("Mul", list(op.sources), op.name)


@write.register
def _(op: Merge, graph: GraphWriter) -> None:
    padded = []
    for index, (source, offset) in enumerate(zip(op.sources, op.offsets, strict=True)):
        margins = np.array(
            [0, offset, 0, op.shape[0] - offset - graph.shapes[source][0]], np.int64
        )
        pads = (
            [graph.constant(op.key(f"pads{index}"), margins)] if margins.any() else []
        )
        padded.append(
            graph.node("Pad", [source, *pads], op.key(f"padded{index}"))
            if pads
            else source
        )
    graph.node("Sum", padded, op.name)


@write.register
def _(op: Normalise, graph: GraphWriter) -> None:
    if op.over == "layer":
        graph.node(
            "LayerNormalization",
            [*op.sources, *graph.stored(op, "gain", "bias")],
            op.name,
            epsilon=NORM_EPSILON,
        )
        return
    gain, bias, mean, variance = (
        graph.weights[op.key(part)] for part in ("gain", "bias", "mean", "variance")
    )
    # folded, so the file holds only what is counted
    scale = gain / np.sqrt(variance + np.float32(NORM_EPSILON))
    scaled = graph.node(
        "Mul", [*op.sources, graph.constant(op.key("scale"), scale)], op.key("scaled")
    )
    graph.node(
        "Add", [scaled, graph.constant(op.key("shift"), bias - mean * scale)], op.name
    )


@write.register
def _(op: Dropout, graph: GraphWriter) -> None:
    graph.node("Identity", list(op.sources), op.name)


@write.register
def _(op: Embed, graph: GraphWriter) -> None:
    (x,) = op.sources
    table = graph.weights[op.key("table")]
    level = x
    if op.step:
        x = graph.then("Div", x, np.float32(op.step))
        level = graph.then(
            "Min", graph.then("Floor", x), np.array(op.levels, np.float32) - 1
        )
    rows = graph.then(
        "Add",
        graph.then("Cast", level, to=TensorProto.INT64),
        np.array(op.first_rows, np.int64),
    )
    stored = graph.constant(op.key("table"), table)
    vectors = graph.then("Gather", stored, rows)
    # runtimes work out the heights at the edges once, when they load the file
    if op.step:
        parts = [op.key(f"slopes{column}") for column in range(len(op.levels))]
        heights = []
        graph.split(stored, op.levels, parts, axis=0)
        for part, levels in zip(parts, op.levels, strict=True):
            summed = graph.then("CumSum", part, np.int64(0), exclusive=1)
            heights.append(
                graph.then(
                    "Sub", summed, graph.then("Gather", summed, np.int64(levels // 2))
                )
            )
        along = graph.then(
            "Unsqueeze", graph.then("Sub", x, level), np.array([2], np.int64)
        )
        start = graph.then("Gather", graph.then("Concat", *heights, axis=0), rows)
        vectors = graph.then("Add", graph.then("Mul", vectors, along), start)
    graph.node("Flatten", [vectors], op.name, axis=1)


def to_onnx(network: Network, weights: Weights, metadata: Mapping[str, str]) -> bytes:
    """The model takes all inputs as one float matrix, of any number of rows."""
    graph = GraphWriter(network, weights)
    widths = [unit.width for unit in network.inputs]
    graph.split(INPUT, widths, [unit.name for unit in network.inputs], axis=1)
    graph.node("Identity", [graph.write_network()], OUTPUT)
    inputs = [
        helper.make_tensor_value_info(INPUT, TensorProto.FLOAT, ["rows", sum(widths)])
    ]
    outputs = [
        helper.make_tensor_value_info(
            OUTPUT, TensorProto.FLOAT, ["rows", *network.ops[-1].shape]
        )
    ]
    return graph.model(inputs, outputs, metadata)
