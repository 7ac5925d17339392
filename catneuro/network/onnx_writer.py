"""The ONNX graph that operations add their nodes to."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper

from catneuro.network.int8 import Coding, Grid
from catneuro.network.values import ValueType, Weights

OPSET = 17
TEXT_DOMAIN = "ai.onnx.ml"
RUNTIME_DOMAIN = "com.microsoft"
_OTHER_OPSETS = {TEXT_DOMAIN: 2, RUNTIME_DOMAIN: 1}
_IR_VERSION = 8

Operand = str | np.ndarray | np.generic
"""The name of a value, or else a constant."""


class OnnxWriter:
    """Collects nodes and constants.

    Args:
        types: The types of the network's values, by name.
        weights: The network's arrays.
    """

    def __init__(self, types: Mapping[str, ValueType], weights: Weights) -> None:
        self.types = types
        self.weights = weights
        self.nodes: list[NodeProto] = []
        self.initializers: list[TensorProto] = []
        self.pruned: dict[str, str] = {}
        """For each layer of a pruned network, the value that lists its connections."""
        self.codings: dict[str, Coding] = {}
        """The values that are rounded to bytes."""
        self.passed_bins: dict[str, tuple[str, int]] = {}
        """For positions among bins: the value that has the share of each bin that is
        passed, in the shape (columns, rows, bins), and the number of those bins."""
        self._shared: dict[object, str] = {}

    def constant(self, name: str, array: np.ndarray) -> str:
        self.initializers.append(numpy_helper.from_array(array, name))
        return name

    def stored(self, key: str) -> str:
        """One of the network's arrays, as a constant."""
        return self.constant(key, self.weights[key])

    def stored_in_int8(self, key: str, array: np.ndarray, channel_axis: int) -> str:
        """Weights that the file holds as bytes. Runtimes scale them when they load."""
        integers, scales = Grid.of(array, channel_axis)
        floats = self.cast(self.constant(key, integers), np.float32)
        return self.node("Mul", floats, scales)

    def _named(self, operand: Operand) -> str:
        """Equal constants are stored once."""
        if isinstance(operand, str):
            return operand
        array = np.asarray(operand)
        content = tuple(array.flat) if array.dtype == object else array.tobytes()
        key = (array.dtype, array.shape, content)
        if key not in self._shared:
            self._shared[key] = self.constant(f"C{len(self._shared)}", array)
        return self._shared[key]

    def node(
        self, operator: str, *inputs: Operand, name: str = "", **attributes: Any
    ) -> str:
        """Add a node, and return its output's name, which is made up if need be."""
        name = name or f"V{len(self.nodes)}"
        names = [self._named(each) for each in inputs]
        if operator in ("Concat", "Sum") and len(names) == 1:
            operator = "Identity"
            attributes = {}
        self.nodes.append(helper.make_node(operator, names, [name], **attributes))
        return name

    def cast(self, x: str, dtype: type, name: str = "") -> str:
        to = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        return self.node("Cast", x, name=name, to=to)

    def clip(self, x: str, low: float, high: float, name: str = "") -> str:
        return self.node("Clip", x, np.float32(low), np.float32(high), name=name)

    def split(
        self, x: str, sizes: Sequence[int], outputs: Sequence[str], axis: int
    ) -> None:
        lengths = self._named(integers(*sizes))
        self.nodes.append(helper.make_node("Split", [x, lengths], outputs, axis=axis))

    def rename(self, public: Mapping[str, str]) -> None:
        """Give some values public names, and move all others out of their way."""
        prefix = "_"
        while any(name.startswith(prefix) for name in public.values()):
            prefix += "_"
        rename_values(self.nodes, public, prefix)
        for tensor in self.initializers:
            tensor.name = prefix + tensor.name

    def drop_unused(self, outputs: Iterable[str]) -> None:
        """Leave out the nodes and constants that those values do not need."""
        needed = set(outputs)
        kept = []
        for node in reversed(self.nodes):
            if needed.intersection(node.output):
                kept.append(node)
                needed.update(_read_by(node))
        self.nodes = kept[::-1]
        self.initializers = [each for each in self.initializers if each.name in needed]

    def _drop_identities(self, public: set[str]) -> None:
        """Of an Identity's two names one is kept: the public one, if either is."""
        kept = []
        merged: dict[str, str] = {}
        constants = {tensor.name for tensor in self.initializers}
        for node in self.nodes:
            if node.op_type != "Identity":
                kept.append(node)
                continue
            source = merged.get(node.input[0], node.input[0])
            if node.output[0] not in public:
                merged[node.output[0]] = source
            elif source in public or source in constants:
                kept.append(node)
            else:
                aliases = [name for name, same in merged.items() if same == source]
                merged |= dict.fromkeys([source, *aliases], node.output[0])
        rename_values(kept, merged, "")
        self.nodes = kept

    def model(
        self,
        inputs: list[ValueInfoProto],
        outputs: list[ValueInfoProto],
        metadata: Mapping[str, str],
    ) -> bytes:
        self.drop_unused(each.name for each in outputs)
        self._drop_identities({each.name for each in (*inputs, *outputs)})
        opsets = [helper.make_opsetid("", OPSET)]
        for domain, version in _OTHER_OPSETS.items():
            if any(node.domain == domain for node in self.nodes):
                opsets.append(helper.make_opsetid(domain, version))
        graph = helper.make_graph(
            self.nodes, "catneuro", inputs, outputs, self.initializers
        )
        model = helper.make_model(
            graph,
            opset_imports=opsets,
            ir_version=_IR_VERSION,
            producer_name="catneuro",
        )
        helper.set_model_props(model, dict(metadata))
        return model.SerializeToString()


def integers(*values: int) -> np.ndarray:
    """A constant of the type that ONNX takes for shapes, axes and indices."""
    return np.array(values, np.int64)


def _read_by(node: NodeProto) -> Iterator[str]:
    """Its inputs, and all that the bodies of its loops and branches read."""
    yield from node.input
    for body in (each.g for each in node.attribute if each.HasField("g")):
        yield from (value.name for value in body.output)
        for inner in body.node:
            yield from _read_by(inner)


def rename_values(
    nodes: Sequence[NodeProto], special: Mapping[str, str], prefix: str
) -> None:
    """Values in `special` get those names, and all others the prefix.

    It reaches into the bodies of loops and branches. An empty name stays, since it
    marks an optional input that is left out.
    """

    def renamed(name: str) -> str:
        return special.get(name, name and prefix + name)

    for node in nodes:
        node.input[:] = map(renamed, list(node.input))
        node.output[:] = map(renamed, list(node.output))
        node.ClearField("name")
        for body in (each.g for each in node.attribute if each.HasField("g")):
            rename_values(body.node, special, prefix)
            for value in (*body.input, *body.output, *body.initializer):
                value.name = renamed(value.name)
            body.ClearField("value_info")
