"""A network as the kernel runs it: instructions over two flat buffers, one of weights
and one of values.

Values are stored a row after another, and every row is padded to whole vectors. Padding
holds finite numbers that nothing reads, and its gradient is zero.
"""

import math
from dataclasses import dataclass
from enum import IntEnum
from typing import TYPE_CHECKING, get_args

import numpy as np

from catneuro.network.network import Network
from catneuro.network.values import Input, Shape
from catneuro.ops.activation import Activate, Activation
from catneuro.ops.dense import Linear
from catneuro.ops.dropout import Dropout
from catneuro.ops.merge import Merge, Multiply
from catneuro.ops.norm import Normalise
from catneuro.training.kernel.simd import LANES

if TYPE_CHECKING:
    from catneuro.ops.embed import Embed

ROW_BLOCK = 8  # matrix products take rows in eights
NONE = -1
RATE_UNIT = 1e-6

FUNCTIONS: tuple[Activation, ...] = get_args(Activation)


class Code(IntEnum):
    GATHER = 0  # out = a dense input, from column `source`
    # out += a sparse input: `width` entries from `source`, whose first slot is `other`
    SCATTER = 1
    FILL = 2  # out = the bias at `weights`, or zero
    # out += `width` entries from `source`, times the weights, of which slot 0 would be
    # at `weights`
    SPARSE = 3
    # out += source times weights; `other` is the width of out; an input source has no
    # `scratch`
    DENSE = 4
    ACTIVATE = 5  # out = FUNCTIONS[other] of source
    MULTIPLY = 6  # out = source times other
    ADD = 7  # out, from column `other` on, += source
    LAYER_NORM = 8  # gain, then bias, at `weights`
    BATCH_NORM = 9  # the same, with running mean and variance at `other`
    # out = zero with a chance of `other` RATE_UNITs, and else what keeps its mean at
    # one
    MASK = 10
    # out += a vector of `width`, by dense column `source`, from `source_stride` rows;
    # `other` is the step
    EMBED = 11


# `out` and `source` are offsets of values, and `width` is the source's. `scratch` is
# room that the instruction owns.
_FIELDS = (
    "code",
    "out",
    "out_stride",
    "source",
    "source_stride",
    "width",
    "weights",
    "other",
    "scratch",
)
INSTRUCTION = np.dtype([(name, "i8") for name in _FIELDS])


def padded(width: int) -> int:
    return -(-width // LANES) * LANES


def zeros(size: int) -> np.ndarray:
    """A float32 buffer that starts on a cache line, with a spare vector for reads and
    writes that overhang.
    """
    room = np.zeros(size + LANES + 16, np.float32)
    start = -room.ctypes.data % 64 // 4
    return room[start : start + size + LANES]


def supports(network: Network) -> bool:
    """Whether all values are flat, and all operations have a kernel form."""
    flat = all(each.is_flat for each in network.types.values())
    return flat and all(hasattr(Plan, f"_write_{op.kind}") for op in network.ops)


@dataclass(frozen=True)
class Place:
    offset: int
    shape: Shape

    @property
    def size(self) -> int:
        return math.prod(self.shape[:-1]) * padded(self.shape[-1])

    def view(self, buffer: np.ndarray) -> np.ndarray:
        rows = buffer[self.offset : self.offset + self.size].reshape(
            *self.shape[:-1], -1
        )
        return rows[..., : self.shape[-1]]


class Plan:
    """Instructions for `rows` rows at a time.

    An operation has a kernel form if there is a method `_write_KIND` for it.

    The places of the weights do not depend on `rows`.
    """

    def __init__(self, network: Network, rows: int) -> None:
        self._shapes = dict(network.shapes)
        self.rows = rows
        self._instructions: list[tuple[int, ...]] = []
        self._values: dict[str, int] = {}
        self.value_size = self.weight_size = 0
        self.places: dict[str, Place] = {}
        self._place(network.parameters)
        self.learned_size = self.weight_size
        self._place(network.statistics)

        self._inputs = {unit.name: unit for unit in network.inputs}
        self._first_column: dict[str, int] = {}
        self._first_slot: dict[str, int] = {}
        dense = entries = slots = 0
        for unit in network.inputs:
            self._first_column[unit.name] = entries if unit.entries else dense
            self._first_slot[unit.name] = slots
            dense += 0 if unit.entries else unit.width
            slots += unit.width if unit.entries else 0
            entries += unit.entries
        for op in network.ops:
            self._new_value(op.name)
            getattr(self, f"_write_{op.kind}")(op)
        self.instructions = np.array(self._instructions, INSTRUCTION)

    def _place(self, shapes: dict[str, Shape]) -> None:
        for name, shape in shapes.items():
            self.places[name] = Place(self.weight_size, shape)
            self.weight_size += self.places[name].size

    def _room(self, size: int) -> int:
        self.value_size += padded(size)
        return self.value_size - padded(size)

    def _stride(self, name: str) -> int:
        return padded(self._shapes[name][0])

    def _new_value(self, name: str, like: str | None = None) -> None:
        self._values[name] = self._room(
            -(-self.rows // ROW_BLOCK) * ROW_BLOCK * self._stride(like or name)
        )

    def _emit(
        self, code: Code, out: str, source: str | None = None, **fields: int
    ) -> None:
        if source is not None:
            width = self._shapes[source][0]
            fields |= {
                "source": self._value(source),
                "source_stride": padded(width),
                "width": width,
            }
        fields |= {"code": code, "out": self._values[out] + fields.get("shift", 0)}
        fields["out_stride"] = fields.get("out_stride") or self._stride(out)
        fields["source"] = fields.pop("column", fields.get("source", NONE))
        self._instructions.append(tuple(fields.get(name, NONE) for name in _FIELDS))

    def _value(self, name: str) -> int:
        """An input is copied into a value when something first needs it in dense form."""
        if name not in self._values:
            unit = self._inputs[name]
            column = self._first_column[name]
            self._new_value(name)
            if unit.entries:
                self._emit(Code.FILL, name)
                self._emit(
                    Code.SCATTER,
                    name,
                    column=column,
                    width=unit.entries,
                    other=self._first_slot[name],
                )
            else:
                self._emit(Code.GATHER, name, column=column, width=unit.width)
        return self._values[name]

    def _write_activate(self, op: Activate) -> None:
        function = FUNCTIONS.index(op.function)
        self._emit(Code.ACTIVATE, op.name, op.sources[0], other=function)

    def _write_multiply(self, op: Multiply) -> None:
        first, second = op.sources
        self._emit(Code.MULTIPLY, op.name, first, other=self._value(second))

    def _write_dropout(self, op: Dropout) -> None:
        mask = op.key("mask")
        rate = round(op.rate / RATE_UNIT)
        self._new_value(mask, like=op.name)
        self._emit(Code.MASK, mask, out_stride=self._stride(op.name), other=rate)
        self._emit(Code.MULTIPLY, op.name, op.sources[0], other=self._values[mask])

    def _write_merge(self, op: Merge) -> None:
        self._emit(Code.FILL, op.name)
        for source, offset in zip(op.sources, op.offsets, strict=True):
            self._emit(Code.ADD, op.name, source, other=offset)

    def _write_normalise(self, op: Normalise) -> None:
        (source,) = op.sources
        fields = {"weights": self.places[op.key("gain")].offset}
        if op.over == "layer":
            fields["scratch"] = self._room(2 * self.rows)
            self._emit(Code.LAYER_NORM, op.name, source, **fields)
        else:
            fields["other"] = self.places[op.key("mean")].offset
            fields["scratch"] = self._room(2 * self._stride(source))
            self._emit(Code.BATCH_NORM, op.name, source, **fields)

    def _write_embed(self, op: "Embed") -> None:
        """An instruction for each column.

        Bins have room for their function's value at every edge.
        """
        self._emit(Code.FILL, op.name)
        table = self.places[op.key("table")].offset
        first = self._first_column[op.sources[0]]
        stride = padded(op.width)
        for column, (row, levels) in enumerate(
            zip(op.first_rows, op.levels, strict=True)
        ):
            fields = {
                "column": first + column,
                "shift": column * op.width,
                "weights": table + row * stride,
            }
            fields |= {
                "scratch": self._room((levels + 1) * stride) if op.step else NONE,
                "other": op.step,
            }
            self._emit(
                Code.EMBED,
                op.name,
                None,
                width=op.width,
                source_stride=levels,
                **fields,
            )

    def _side_by_side(self, first: str, second: str) -> str | None:
        """The name of one input that spans both, if they are neighbouring inputs of one
        kind.
        """
        left = self._inputs.get(first)
        right = self._inputs.get(second)
        if not left or not right or bool(left.entries) != bool(right.entries):
            return None
        if (
            self._first_column[first] + (left.entries or left.width)
            != self._first_column[second]
        ):
            return None
        both = Input(
            f"{first}|{second}",
            (left.width + right.width,),
            left.entries + right.entries,
        )
        self._inputs[both.name] = both
        self._shapes[both.name] = (both.width,)
        self._first_column[both.name] = self._first_column[first]
        self._first_slot[both.name] = self._first_slot[first]
        return both.name

    def _write_linear(self, op: Linear) -> None:
        self._emit(
            Code.FILL,
            op.name,
            weights=self.places[op.key("bias")].offset if op.bias else NONE,
        )
        # the blocks of neighbouring inputs adjoin, and make one larger product
        blocks: list[tuple[str, int]] = []
        for source in op.sources:
            if blocks and (both := self._side_by_side(blocks[-1][0], source)):
                blocks[-1] = both, blocks[-1][1]
            else:
                blocks.append((source, self.places[op.key(source)].offset))
        for source, offset in blocks:
            if (unit := self._inputs.get(source)) and unit.entries:
                weights = offset - self._first_slot[source] * self._stride(op.name)
                self._emit(
                    Code.SPARSE,
                    op.name,
                    column=self._first_column[source],
                    width=unit.entries,
                    weights=weights,
                )
            else:
                transposed = (
                    NONE if unit else self._room(op.width * self._stride(source))
                )
                self._emit(
                    Code.DENSE,
                    op.name,
                    source,
                    weights=offset,
                    other=op.width,
                    scratch=transposed,
                )
