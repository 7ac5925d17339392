"""Dense layers."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from catneuro.network.operation import Op, Parameter, TorchForm, Types
from catneuro.network.values import ValueType, Weights
from catneuro.ops.activation import Activate, Activation
from catneuro.ops.builder import Builder, Parts
from catneuro.ops.cell import Cell, Ranges, scaled
from catneuro.ops.dropout import Dropout
from catneuro.ops.genes import Gene, Options, Span, flag
from catneuro.ops.merge import Multiply

if TYPE_CHECKING:
    from catneuro.network.onnx_writer import OnnxWriter

OUTPUT = "output"
_OUTPUT_GAIN = 0.3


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
    """

    kind = "linear"
    resizable = True

    width: int
    bias: bool = True
    start_gain: float = 1.0
    start_bias: float = 0.0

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

    def macs(self, inputs: Types) -> int:
        return self.width * sum(each.size for each in inputs)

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

    def write_onnx(self, graph: "OnnxWriter") -> None:
        x = self.sources[0]
        if len(self.sources) > 1:
            x = graph.node("Concat", *self.sources, axis=1)
        if self.name in graph.pruned:
            shape = np.array([-1, self.width], np.int64)
            matrix = graph.node("Reshape", graph.pruned[self.name], shape)
        else:
            blocks = [graph.weights[self.key(source)] for source in self.sources]
            matrix = graph.constant(self.key("matrix"), np.vstack(blocks))
        bias = [graph.stored(self.key("bias"))] if self.bias else []
        graph.node("Gemm", x, matrix, *bias, name=self.name)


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
