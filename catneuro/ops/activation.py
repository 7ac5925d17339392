"""Activation functions."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from catneuro.network.operation import Op, TorchForm, Types

if TYPE_CHECKING:
    from catneuro.network.onnx_writer import OnnxWriter

Activation = Literal["none", "elu", "relu", "leaky_relu", "sigmoid", "tanh", "silu"]
LEAKY_SLOPE = 0.1

_TORCH_MODULES = {
    "none": "Identity",
    "elu": "ELU",
    "relu": "ReLU",
    "sigmoid": "Sigmoid",
    "tanh": "Tanh",
    "silu": "SiLU",
}
_ONNX_OPERATORS = {
    "none": "Identity",
    "elu": "Elu",
    "relu": "Relu",
    "sigmoid": "Sigmoid",
    "tanh": "Tanh",
}


@dataclass(frozen=True)
class Activate(Op):
    """A function of each entry of a value."""

    kind = "activate"

    function: Activation

    @property
    def label(self) -> str:
        return self.function

    def torch_form(self, inputs: Types) -> TorchForm:
        from torch import nn

        if self.function == "leaky_relu":
            return TorchForm(nn.LeakyReLU, {"negative_slope": LEAKY_SLOPE})
        return TorchForm(getattr(nn, _TORCH_MODULES[self.function]))

    def write_onnx(self, graph: "OnnxWriter") -> None:
        (x,) = self.sources
        if self.function == "leaky_relu":
            graph.node("LeakyRelu", x, name=self.name, alpha=LEAKY_SLOPE)
        elif self.function == "silu":
            graph.node("Mul", x, graph.node("Sigmoid", x), name=self.name)
        else:
            graph.node(_ONNX_OPERATORS[self.function], x, name=self.name)
