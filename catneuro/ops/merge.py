"""Operations that rearrange and combine values, and learn nothing."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from catneuro.network.errors import NetworkError
from catneuro.network.operation import Op, TorchForm, Types
from catneuro.network.values import ValueType

if TYPE_CHECKING:
    from torch import Tensor

    from catneuro.network.onnx_writer import OnnxWriter


@dataclass(frozen=True)
class Flatten(Op):
    """All axes of a row as one."""

    kind = "flatten"

    def output(self, inputs: Types) -> ValueType:
        return ValueType((inputs[0].size,))

    def torch_form(self, inputs: Types) -> TorchForm:
        from torch import nn

        return TorchForm(nn.Flatten)

    def write_onnx(self, graph: "OnnxWriter") -> None:
        graph.node("Flatten", *self.sources, name=self.name, axis=1)


def multiply(first: "Tensor", second: "Tensor") -> "Tensor":
    return first * second


@dataclass(frozen=True)
class Multiply(Op):
    """The product of two values of one shape, entry by entry."""

    kind = "multiply"

    def macs(self, inputs: Types) -> int:
        return inputs[0].size

    def torch_form(self, inputs: Types) -> TorchForm:
        return TorchForm(multiply)

    def write_onnx(self, graph: "OnnxWriter") -> None:
        graph.node("Mul", *self.sources, name=self.name)


def padded_sum(*sources: "Tensor", width: int, offsets: Sequence[int]) -> "Tensor":
    """Add up the sources, each starting at its offset among `width` channels."""
    first = sources[0]
    total = first.new_zeros(first.shape[0], width, *first.shape[2:])
    for source, offset in zip(sources, offsets, strict=True):
        total[:, offset : offset + source.shape[1]] += source
    return total


@dataclass(frozen=True)
class Merge(Op):
    """The sum of the sources, each padded with zeros so as to start at its offset.

    It works along the first axis, which then has `width` channels. A concatenation and
    a residual sum are two of its cases.
    """

    kind = "merge"

    width: int
    offsets: tuple[int, ...]

    def output(self, inputs: Types) -> ValueType:
        shapes = [each.shape for each in inputs]
        if len({shape[1:] for shape in shapes}) > 1:
            raise NetworkError(f"{self.name!r} cannot merge the shapes {shapes}.")
        return ValueType((self.width, *shapes[0][1:]))

    def _concatenates(self, inputs: Types) -> bool:
        ends = itertools.accumulate(each.shape[0] for each in inputs)
        return (0, *ends) == (*self.offsets, self.width)

    def torch_form(self, inputs: Types) -> TorchForm:
        from torch import nn

        if self._concatenates(inputs):
            return TorchForm(nn.Identity, concatenates=True)
        return TorchForm(padded_sum, {"width": self.width, "offsets": self.offsets})

    def write_onnx(self, graph: "OnnxWriter") -> None:
        inputs = [graph.types[source] for source in self.sources]
        if self._concatenates(inputs):
            if len(inputs) == 1:
                graph.node("Identity", *self.sources, name=self.name)
            else:
                graph.node("Concat", *self.sources, name=self.name, axis=1)
            return
        padded = []
        for source, given, offset in zip(
            self.sources, inputs, self.offsets, strict=True
        ):
            margins = np.zeros((2, 1 + len(given.shape)), np.int64)
            margins[:, 1] = offset, self.width - offset - given.shape[0]
            if margins.any():
                source = graph.node("Pad", source, margins.ravel())
            padded.append(source)
        graph.node("Sum", *padded, name=self.name)
