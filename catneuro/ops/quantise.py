"""Rounding a value to bytes, as an int8 model does between its convolutions."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from catneuro.network.int8 import Coding
from catneuro.network.operation import Op, TorchForm, Types

if TYPE_CHECKING:
    from torch import Tensor

    from catneuro.network.c.writer import CWriter
    from catneuro.network.onnx_writer import OnnxWriter


def round_to_bytes(x: "Tensor", scale: float, zero: int) -> "Tensor":
    """The gradient passes as if nothing were rounded, so that it can be trained."""
    steps = (x / scale).clamp(-zero, 255 - zero)
    return scale * (steps + (steps.round() - steps).detach())


@dataclass(frozen=True)
class Quantise(Op):
    """The nearest of the 256 numbers `scale * (byte - zero)`.

    Example:
        >>> Quantise("q", ("x",), scale=0.1, zero=128).coding
        Coding(scale=0.1, zero=128)
    """

    kind = "quantise"

    scale: float
    zero: int

    @property
    def coding(self) -> Coding:
        return Coding(self.scale, self.zero)

    def torch_form(self, inputs: Types) -> TorchForm:
        return TorchForm(round_to_bytes, {"scale": self.scale, "zero": self.zero})

    def write_onnx(self, graph: "OnnxWriter") -> None:
        coding = (np.float32(self.scale), np.uint8(self.zero))
        stored = graph.node("QuantizeLinear", *self.sources, *coding)
        graph.node("DequantizeLinear", stored, *coding, name=self.name)
        graph.codings[self.name] = self.coding

    def write_c(self, code: "CWriter") -> None:
        x = code.as_it_lies(*self.sources)
        if x.coding != self.coding:  # or the step before has written it so
            x = code.copy(x, code.scratch(x.shape, self.coding))
        code.define(self, x)
