"""Operations that rearrange and combine values, and learn nothing."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from catneuro.network.c.basics import ACCESS
from catneuro.network.c.routine import Routine
from catneuro.network.c.writer import FLOATS, Value, codings
from catneuro.network.errors import NetworkError
from catneuro.network.operation import Op, TorchForm, Types
from catneuro.network.values import ValueType

if TYPE_CHECKING:
    from torch import Tensor

    from catneuro.network.c.writer import CWriter
    from catneuro.network.onnx_writer import OnnxWriter

_C_MULTIPLY = Routine(
    "multiply",
    needs=(ACCESS,),
    in_place=True,
    fields="coding from;\ncoding to;\ncoding other;\nint count;",
    code="""
    ROUTINE void multiply(const multiply_args *a, const void *x, void *y, const void *z)
    {
        for (int i = 0; i < a->count; i++) {
            put(y, a->to, i, get(x, a->from, i) * get(z, a->other, i));
        }
    }
    """,
)
_C_MERGE = Routine(
    "merge",
    needs=(ACCESS,),
    in_place=True,
    fields="""
    coding from;
    coding to;
    coding other;
    int positions;
    int channels;
    int x_offset;
    int x_channels;
    int z_offset;
    int z_channels;
    """,
    code="""
    /* y = x + z, where each starts at its offset among the channels of y. */
    ROUTINE void merge(const merge_args *a, const void *x, void *y, const void *z)
    {
        int i = 0, j = 0, o = 0;
        for (int p = 0; p < a->positions; p++) {
            for (int c = 0; c < a->channels; c++) {
                float sum = 0;
                if ((unsigned)(c - a->x_offset) < (unsigned)a->x_channels) {
                    sum = get(x, a->from, i++);
                }
                if ((unsigned)(c - a->z_offset) < (unsigned)a->z_channels) {
                    sum += get(z, a->other, j++);
                }
                put(y, a->to, o++, sum);
            }
        }
    }
    """,
)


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

    def write_c(self, code: "CWriter") -> None:
        code.define(self, code.flattened(code.as_it_lies(*self.sources)))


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

    def write_c(self, code: "CWriter") -> None:
        x, z = map(code.source, self.sources)
        y = code.target(self)
        code.call(_C_MULTIPLY, x, y, z, count=x.size, other=z.coding, **codings(x, y))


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
        # Runtimes have an Add for bytes, and no such Sum.
        graph.node("Add" if len(padded) == 2 else "Sum", *padded, name=self.name)

    def write_c(self, code: "CWriter") -> None:
        """Two sources at a time. A partial sum is in floats, so it is rounded once."""
        sources = [code.source(name) for name in self.sources]
        (x, offset), *others = zip(sources, self.offsets, strict=True)
        if not others:
            others = [(Value(x.buffer, (0,), x.coding), 0)]
        for left, (z, z_offset) in zip(range(len(others), 0, -1), others, strict=True):
            if left == 1:
                y = code.target(self)
            else:
                y = code.scratch((self.width, *x.shape[1:]), FLOATS)
            code.call(
                _C_MERGE,
                x,
                y,
                z,
                other=z.coding,
                positions=y.positions,
                channels=self.width,
                x_offset=offset,
                x_channels=x.channels,
                z_offset=z_offset,
                z_channels=z.channels,
                **codings(x, y),
            )
            x = y
            offset = 0
