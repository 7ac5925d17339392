"""Dense layers."""

import math
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from catneuro.network.c.routine import Routine, filled
from catneuro.network.int8 import Coding, Grid
from catneuro.network.operation import Op, Parameter, TorchForm, Types
from catneuro.network.values import ValueType, Weights
from catneuro.ops.activation import Activate, Activation
from catneuro.ops.builder import Builder, Parts
from catneuro.ops.cell import Cell, Ranges, scaled
from catneuro.ops.dropout import Dropout
from catneuro.ops.genes import Gene, Options, Span, flag
from catneuro.ops.merge import Multiply

if TYPE_CHECKING:
    from catneuro.network.c.writer import CWriter
    from catneuro.network.onnx_writer import OnnxWriter

OUTPUT = "output"
_OUTPUT_GAIN = 0.3

_C_FIELDS = """
    const $weight *matrix; /* a row for each output */
    const uint8_t *pattern; /* if it is pruned: a bit for each possible weight */
    const float *scales; /* if it is of bytes */
    const float *bias;
    int inputs;
    int outputs;
    int accumulate; /* whether it adds to y, as for a second source */
"""
_C_CODE = """
    ROUTINE void $name(const ${name}_args *a, const float *x, float *y)
    {
        const $weight *weight = a->matrix;
        const float *end = x + a->inputs;
        for (int o = 0; o < a->outputs; o++) {
            float sum = 0;
            $products
            if (a->scales) sum *= a->scales[o];
            if (a->bias) sum += a->bias[o];
            y[o] = a->accumulate ? y[o] + sum : sum;
        }
    }
"""
_C_PRODUCTS = {
    "dense": "for (const float *at = x; at != end; at++) sum += *weight++ * *at;",
    "sparse": """const uint8_t *pattern = a->pattern + o * ((end - x + 7) >> 3);
            for (int i = 0; i < end - x; i += 8) {
                const float *at = x + i;
                for (unsigned bits = *pattern++; bits; bits >>= 1, at++) {
                    if (bits & 1) sum += *weight++ * *at;
                }
            }""",
}


def _c_routine(storage: str, int8: bool) -> Routine:
    texts = {
        "name": f"{storage}_int8" if int8 else f"{storage}_float",
        "weight": "int8_t" if int8 else "float",
        "products": _C_PRODUCTS[storage],
    }
    return Routine(texts["name"], filled(_C_CODE, **texts), filled(_C_FIELDS, **texts))


C_AFFINE = {
    (storage, int8): _c_routine(storage, int8)
    for storage in _C_PRODUCTS
    for int8 in (False, True)
}
"""The C routines by how the matrix is stored: "dense" or "sparse", and in int8."""


@dataclass(frozen=True)
class Linear(Op):
    """An affine map of the concatenated sources.

    Each source has a block of weights under its own name. So the kernel copies nothing,
    and a child that gains a source inherits the other blocks.

    Attributes:
        width: The number of outputs.
        bias: Whether it has a bias.
        start_gain: A factor on the starting weights, which else keep the variance.
        start_bias: The starting value of the bias.
        int8: Whether its matrix is rounded, and so is stored in bytes.
    """

    kind = "linear"
    resizable = True

    width: int
    bias: bool = True
    start_gain: float = 1.0
    start_bias: float = 0.0
    int8: bool = False

    def output(self, inputs: Types) -> ValueType:
        self.require_flat(inputs)
        return ValueType((self.width,))

    def parameters(self, inputs: Types) -> dict[str, Parameter]:
        parameters = {
            source: Parameter((given.size, self.width), prunable=True)
            for source, given in zip(self.sources, inputs, strict=True)
        }
        if self.bias:
            parameters["bias"] = Parameter((self.width,))
        return parameters

    def start(self, inputs: Types, rng: np.random.Generator) -> Weights:
        fan_in = sum(each.active or each.size for each in inputs)
        deviation = self.start_gain / fan_in**0.5
        arrays = {
            source: deviation
            * rng.standard_normal((given.size, self.width), np.float32)
            for source, given in zip(self.sources, inputs, strict=True)
        }
        if self.bias:
            arrays["bias"] = np.full(self.width, self.start_bias, np.float32)
        return arrays

    def weight_count(self, inputs: Types) -> int:
        return self.macs(inputs) + (self.width if self.bias else 0)

    def connection_count(self, inputs: Types) -> int:
        return self.macs(inputs)

    def macs(self, inputs: Types) -> int:
        return self.width * sum([math.prod(each.shape) for each in inputs])

    def torch_form(self, inputs: Types) -> TorchForm:
        from torch import nn

        arguments = {
            "in_features": sum(each.size for each in inputs),
            "out_features": self.width,
        }
        if not self.bias:
            arguments["bias"] = False
        return TorchForm(nn.Linear, arguments, concatenates=True)

    def to_state(self, arrays: Weights) -> Weights:
        state = {"weight": np.vstack([arrays[source] for source in self.sources]).T}
        if self.bias:
            state["bias"] = arrays["bias"]
        return state

    def from_state(self, state: Weights, inputs: Types) -> Weights:
        ends = np.cumsum([each.size for each in inputs])
        blocks = np.split(state["weight"].T, ends[:-1])
        return state | dict(zip(self.sources, blocks, strict=True))

    def _matrix(self, weights: Weights) -> np.ndarray:
        return np.vstack([weights[self.key(source)] for source in self.sources])

    def in_int8(self, arrays: Weights, source: Coding | None) -> tuple[Op, Weights]:
        blocks = [arrays[name] for name in self.sources]
        ends = np.cumsum([len(block) for block in blocks])
        rounded = np.split(Grid.of(np.vstack(blocks), 1).floats, ends[:-1])
        arrays = arrays | dict(zip(self.sources, rounded, strict=True))
        return replace(self, int8=True), arrays

    def stored_connections(self, weights: Weights) -> np.ndarray:
        matrix = self._matrix(weights)
        return (Grid.of(matrix, 1).integers if self.int8 else matrix).ravel()

    def _write_matrix(self, graph: "OnnxWriter") -> str:
        matrix = self._matrix(graph.weights)
        if self.name in graph.pruned:
            shape = np.array([-1, self.width], np.int64)
            spread = graph.node("Reshape", graph.pruned[self.name], shape)
            if self.int8:
                return graph.node("Mul", spread, Grid.of(matrix, 1).scales)
            return spread
        if self.int8:
            return graph.stored_in_int8(self.key("matrix"), matrix, 1)
        return graph.constant(self.key("matrix"), matrix)

    def write_onnx(self, graph: "OnnxWriter") -> None:
        x = graph.node("Concat", *self.sources, axis=1)
        bias = [graph.stored(self.key("bias"))] if self.bias else []
        graph.node("Gemm", x, self._write_matrix(graph), *bias, name=self.name)

    def write_c(self, code: "CWriter") -> None:
        """One step for each source, so that the sources are never copied together."""
        matrix = self._matrix(code.weights)
        scales = None
        if self.int8:
            matrix, scales = Grid.of(matrix, 1)
        storage = "sparse" if code.sparse else "dense"
        sources = [code.source(name) for name in self.sources]
        y = code.target(self)
        start = 0
        for x in sources:
            rows = matrix[start : start + x.size].T
            pattern = None
            if storage == "sparse":
                pattern = np.packbits(rows != 0, axis=1, bitorder="little")
                rows = rows[rows != 0]
            code.call(
                C_AFFINE[storage, self.int8],
                x,
                y,
                matrix=rows,
                pattern=pattern,
                scales=scales,
                bias=code.array(self, "bias") if self.bias and not start else None,
                inputs=x.size,
                outputs=self.width,
                accumulate=int(start > 0),
            )
            start += x.size


def add_output(builder: Builder, parts: Parts, width: int) -> None:
    """A network's last layer. It starts small, so the first predictions are modest."""
    builder.add(Linear(OUTPUT, builder.flat(parts), width, start_gain=_OUTPUT_GAIN))


@dataclass(frozen=True)
class Dense(Cell):
    """A dense layer with its activation.

    A gated one is multiplied by a second, linear layer of the same width.
    """

    kind = "dense"

    width: int
    activation: Activation = "relu"
    bias: bool = True
    gated: bool = False

    @classmethod
    def genes(cls, ranges: Ranges) -> dict[str, Gene]:
        return {
            "width": Span(*ranges.widths, whole=True),
            "activation": Options(ranges.activations),
            "bias": flag(ranges.bias_probability),
            "gated": flag(ranges.gate_probability),
        }

    def build(self, builder: Builder, name: str, parts: Parts, scale: float) -> Parts:
        width = scaled(self.width, scale)
        parts = builder.flat(parts)
        value = builder.add(Linear(name, parts, width, self.bias))
        if self.activation != "none":
            value = builder.add(Activate(f"{name}.a", value, self.activation))
        if self.gated:
            gate = builder.add(Linear(f"{name}.gate", parts, width, start_bias=1.0))
            value = builder.add(Multiply(f"{name}.gated", value + gate))
        if builder.dropout:
            value = builder.add(Dropout(f"{name}.dropped", value, builder.dropout))
        return value

    def describe(self) -> list[str]:
        traits = [self.activation.replace("none", "linear")]
        if self.gated:
            traits.append("gated")
        if not self.bias:
            traits.append("no bias")
        return ["dense", ", ".join(traits)]
