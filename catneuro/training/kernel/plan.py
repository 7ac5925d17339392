"""Turns a network of flat values into the table kernel's instructions."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from catneuro.network.network import Network
from catneuro.ops.activation import Activate
from catneuro.ops.dense import Linear
from catneuro.ops.dropout import Dropout
from catneuro.ops.merge import Merge, Multiply
from catneuro.ops.norm import Normalise
from catneuro.training.kernel.activations import FUNCTIONS
from catneuro.training.kernel.buffers import NONE, WeightLayout, padded
from catneuro.training.kernel.gates import GatedLayer, gated_layers
from catneuro.training.kernel.instructions import INSTRUCTION, Code, Instruction
from catneuro.training.kernel.products import MOST_TILE_ROWS

if TYPE_CHECKING:
    from catneuro.ops.embed import Embed


def supports(network: Network) -> bool:
    """Whether all values are flat, and all operations have a kernel form."""
    flat = all(each.is_flat for each in network.types.values())
    return flat and all(hasattr(Plan, f"_write_{op.kind}") for op in network.ops)


class Value(NamedTuple):
    """Where a value lies among all values."""

    offset: int
    width: int

    @property
    def stride(self) -> int:
        return padded(self.width)


class Columns(NamedTuple):
    """Where an input lies in the data.

    Attributes:
        first: Its first column among the dense inputs, or among the sparse entries.
        width: Its width in dense form.
        entries: Its number of sparse entries, or 0 if it is dense.
        first_slot: The number of its first slot, if it is sparse.
    """

    first: int
    width: int
    entries: int
    first_slot: int

    @property
    def end(self) -> int:
        return self.first + (self.entries or self.width)

    def adjoins(self, following: "Columns") -> bool:
        same_kind = bool(self.entries) == bool(following.entries)
        return same_kind and self.end == following.first

    def joined(self, following: "Columns") -> "Columns":
        width = self.width + following.width
        return self._replace(width=width, entries=self.entries + following.entries)


def _input_columns(network: Network) -> dict[str, Columns]:
    columns = {}
    dense_end = 0
    entries_end = 0
    slots_end = 0
    for each in network.inputs:
        first = entries_end if each.entries else dense_end
        columns[each.name] = Columns(first, each.width, each.entries, slots_end)
        if each.entries:
            entries_end += each.entries
            slots_end += each.width
        else:
            dense_end += each.width
    return columns


class Plan:
    """A network's instructions, for so many rows at a time.

    An operation has a kernel form if there is a method `_write_KIND` for it.

    Args:
        network: The architecture.
        layout: Where its arrays lie.
        rows: How many rows pass through together.

    Attributes:
        instructions: An array of `INSTRUCTION`. The last writes the outputs.
        values: Where each value lies, by name.
        size: The size of the buffer that holds them.
        transposed_size: The further room that training needs at that buffer's end, for
            transposed weights.
    """

    def __init__(self, network: Network, layout: WeightLayout, rows: int) -> None:
        self.rows = rows
        self.values: dict[str, Value] = {}
        self.size = 0
        self.transposed_size = 0
        self._layout = layout
        self._inputs = _input_columns(network)
        self._gathered: dict[Columns, Value] = {}
        self._written: list[Instruction] = []
        gated = gated_layers(network)
        within_gated = {name for each in gated.values() for name in each.inner}
        for op in network.ops:
            if op.name in within_gated:
                continue
            out = self._new_value(network.shapes[op.name][0])
            self.values[op.name] = out
            if op.name in gated:
                self._emit_gated(gated[op.name], out)
            else:
                getattr(self, f"_write_{op.kind}")(op, out)
        self.instructions = np.array(self._written, INSTRUCTION)
        # A product's last tile reads rows beyond those of its source.
        self._room(MOST_TILE_ROWS * int(self.instructions["out_stride"].max()))
        scratch = self.instructions["scratch"]
        is_dense = self.instructions["code"] == Code.DENSE
        scratch[is_dense & (scratch != NONE)] += self.size

    def _room(self, size: int) -> int:
        start = self.size
        self.size += padded(size)
        return start

    def _new_value(self, width: int) -> Value:
        return Value(self._room(self.rows * padded(width)), width)

    def _emit(
        self, code: Code, out: Value, source: Value | None = None, **fields: Any
    ) -> None:
        if source is not None:
            fields["source"] = source.offset
            fields["source_stride"] = source.stride
            fields["width"] = source.width
        instruction = Instruction(code, out.offset, out.stride, out.width, **fields)
        self._written.append(instruction)

    def _value(self, name: str) -> Value:
        if name in self._inputs:
            return self._dense_input(self._inputs[name])
        return self.values[name]

    def _dense_input(self, columns: Columns) -> Value:
        """An input is copied from the data when something first needs it as a value."""
        if columns in self._gathered:
            return self._gathered[columns]
        out = self._new_value(columns.width)
        self._gathered[columns] = out
        if columns.entries:
            self._emit(Code.FILL, out)
            self._emit_sparse(Code.SCATTER, out, columns)
        else:
            self._emit(Code.GATHER, out, column=columns.first)
        return out

    def _emit_sparse(
        self, code: Code, out: Value, columns: Columns, weights: int = NONE
    ) -> None:
        self._emit(
            code,
            out,
            column=columns.first,
            width=columns.entries,
            first_slot=columns.first_slot,
            levels=columns.width,
            weights=weights,
        )

    def _emit_gated(self, gated: GatedLayer, out: Value) -> None:
        """The layout has put the gate's weights beside the layer's."""
        halves = self._new_value(2 * out.width)
        activated = self._new_value(out.width)  # also takes what the last row spills
        self._write_linear(gated.gate, halves, 0 if gated.layer.bias else out.width)
        function = FUNCTIONS.index(gated.function)
        self._emit(Code.GATE, out, halves, function=function, scratch=activated.offset)

    def _write_activate(self, op: Activate, out: Value) -> None:
        function = FUNCTIONS.index(op.function)
        self._emit(Code.ACTIVATE, out, self._value(op.sources[0]), function=function)

    def _write_multiply(self, op: Multiply, out: Value) -> None:
        first, second = map(self._value, op.sources)
        self._emit(Code.MULTIPLY, out, first, other=second.offset)

    def _write_dropout(self, op: Dropout, out: Value) -> None:
        mask = self._new_value(out.width)
        self.values[op.key("mask")] = mask
        self._emit(Code.MASK, mask, rate=op.rate)
        self._emit(Code.MULTIPLY, out, self._value(op.sources[0]), other=mask.offset)

    def _write_merge(self, op: Merge, out: Value) -> None:
        self._emit(Code.FILL, out)
        for name, offset in zip(op.sources, op.offsets, strict=True):
            self._emit(Code.ADD, out, self._value(name), column=offset)

    def _write_normalise(self, op: Normalise, out: Value) -> None:
        source = self._value(op.sources[0])
        fields = {"weights": self._layout.offset(op.key("gain"))}
        if op.over == "layer":
            fields["scratch"] = self._room(2 * self.rows)
            self._emit(Code.LAYER_NORM, out, source, **fields)
        else:
            fields["statistics"] = self._layout.offset(op.key("mean"))
            fields["scratch"] = self._room(2 * source.stride)
            self._emit(Code.BATCH_NORM, out, source, **fields)

    def _write_embed(self, op: "Embed", out: Value) -> None:
        """An instruction for each column. Bins get room for a vector at every edge."""
        self._emit(Code.FILL, out)
        table = self._layout.offset(op.key("table"))
        first_column = self._inputs[op.sources[0]].first
        stride = padded(op.width)
        for index, levels in enumerate(op.levels):
            self._emit(
                Code.EMBED,
                out._replace(offset=out.offset + index * op.width),
                width=op.width,
                column=first_column + index,
                weights=table + int(op.first_rows[index]) * stride,
                scratch=self._room((levels + 1) * stride) if op.step else NONE,
                levels=levels,
                bin_step=op.step,
            )

    def _blocks(self, op: Linear) -> list[tuple[Value | Columns, int]]:
        """Each source, with the offset of its block of weights.

        The blocks of neighbouring inputs adjoin, so they are joined into one product.
        """
        blocks: list[tuple[Value | Columns, int]] = []
        for name in op.sources:
            source = self._inputs.get(name) or self.values[name]
            weights = self._layout.offset(op.key(name))
            previous = blocks[-1][0] if blocks else None
            if (
                isinstance(previous, Columns)
                and isinstance(source, Columns)
                and previous.adjoins(source)
            ):
                source = previous.joined(source)
                _, weights = blocks.pop()
            blocks.append((source, weights))
        return blocks

    def _write_linear(self, op: Linear, out: Value, first_biased: int = 0) -> None:
        bias = self._layout.offset(op.key("bias")) if op.bias else NONE
        self._emit(Code.FILL, out, weights=bias, column=first_biased)
        for source, weights in self._blocks(op):
            if isinstance(source, Value):
                transposed = self.transposed_size
                self.transposed_size += out.stride * source.stride
                self._emit(Code.DENSE, out, source, weights=weights, scratch=transposed)
            elif source.entries:
                self._emit_sparse(Code.SPARSE, out, source, weights)
            else:  # an input needs no gradient, and so no transposed weights
                self._emit(Code.DENSE, out, self._dense_input(source), weights=weights)
