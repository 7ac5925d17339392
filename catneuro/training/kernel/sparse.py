"""Products with the sparse inputs, which skip the entries that are zero.

The entries of the rows in hand are listed row by row for the forward pass, and slot by
slot for the backward pass. Either pass then sums weighted rows of a dense matrix in
registers, and writes each sum once.
"""

from typing import Any, NamedTuple, Self

import numpy as np

from catneuro.data.rows import Rows
from catneuro.training.kernel.instructions import Record
from catneuro.training.kernel.simd import LANES, item, set_item, splat
from catneuro.training.kernel.tiles import (
    Tile,
    add_products,
    add_tile_to,
    load_tile,
    repeater,
)
from catneuro_base.jit import compiler, inlined, int64

_WIDEST_TILE = 8
_tile_1, _tile_2, _tile_3, _tile_4, _tile_5, _tile_6, _tile_7, _tile_8 = (
    repeater(count) for count in range(1, _WIDEST_TILE + 1)
)


class Entries(NamedTuple):
    """A list of the entries that are not zero, in groups.

    Attributes:
        starts: Where each group starts in the list, and at last where the list ends.
            By row, each column of each row is a group. By slot, each slot is.
        indices: Each entry's slot if they are listed by row, and else its row.
        values: Each entry's value.
        columns: How many entries a row has, with those that are zero.
    """

    starts: np.ndarray
    indices: np.ndarray
    values: np.ndarray
    columns: int

    @classmethod
    def empty(cls, groups: int, rows: int, columns: int) -> Self:
        return cls(
            np.zeros(groups + 1, np.int32),
            np.zeros(rows * columns, np.int32),
            np.zeros(rows * columns, np.float32),
            columns,
        )


class _Product(NamedTuple):
    """Where the parts of one product lie.

    Attributes:
        rows: The number of sums.
        first_group: The first group of entries in the first sum.
        group_step: How many groups later the next sum's begin.
        groups: How many groups make a sum.
        dense: The offset of the dense matrix's row for the index 0.
        out: The offset of the first sum.
        stride: The distance between rows, of the dense matrix and of the sums.
    """

    rows: int
    first_group: int
    group_step: int
    groups: int
    dense: int
    out: int
    stride: int


@compiler(_nrt=False)
def list_by_row(data: Rows, picks: np.ndarray, by_row: Entries) -> None:
    """A zero is written too and then overwritten, which spares a branch."""
    count = 0
    group = 0
    for row in range(len(picks)):
        first = item(picks, row) * data.slots.shape[1]
        for entry in range(first, first + by_row.columns):
            value = item(data.values, entry)
            set_item(by_row.indices, count, item(data.slots, entry))
            set_item(by_row.values, count, value)
            count += value != 0
            group += 1
            set_item(by_row.starts, group, count)


@compiler(_nrt=False)
def list_by_slot(by_row: Entries, rows: int, by_slot: Entries) -> None:
    """A counting sort, which fills each slot's group from its end."""
    starts = by_slot.starts
    for slot in range(len(starts)):
        set_item(starts, slot, 0)
    for entry in range(item(by_row.starts, rows * by_row.columns)):
        slot = item(by_row.indices, entry)
        set_item(starts, slot, item(starts, slot) + 1)
    end = 0
    for slot in range(len(starts)):
        end += item(starts, slot)
        set_item(starts, slot, end)
    for row in range(rows):
        first = item(by_row.starts, row * by_row.columns)
        for entry in range(first, item(by_row.starts, (row + 1) * by_row.columns)):
            slot = item(by_row.indices, entry)
            place = item(starts, slot) - 1
            set_item(starts, slot, place)
            set_item(by_slot.indices, place, row)
            set_item(by_slot.values, place, item(by_row.values, entry))


@inlined
def _add_columns(
    zeros: Tile, entries: Entries, product: _Product, dense: Any, out: Any, column: int
) -> None:
    """Add as many vectors of each sum as the tile holds, from that column on."""
    for row in range(product.rows):
        group = product.first_group + row * product.group_step
        end = item(entries.starts, group + product.groups)
        sums = zeros
        for entry in range(item(entries.starts, group), end):
            at = product.dense + column + item(entries.indices, entry) * product.stride
            vectors = load_tile(sums, dense, at, LANES)
            sums = add_products(sums, vectors, splat(item(entries.values, entry)))
        at = product.out + column + row * product.stride
        add_tile_to(sums, out, at, LANES, _WIDEST_TILE)


@compiler(_nrt=False)
def _add_product(entries: Entries, product: _Product, dense: Any, out: Any) -> None:
    """Each pass over the entries takes as many columns as the registers hold."""
    zero = splat(0)
    for column in range(0, product.stride, _WIDEST_TILE * LANES):
        vectors = (product.stride - column) // LANES
        if vectors == 1:
            _add_columns(_tile_1(zero), entries, product, dense, out, column)
        elif vectors == 2:
            _add_columns(_tile_2(zero), entries, product, dense, out, column)
        elif vectors == 3:
            _add_columns(_tile_3(zero), entries, product, dense, out, column)
        elif vectors == 4:
            _add_columns(_tile_4(zero), entries, product, dense, out, column)
        elif vectors == 5:
            _add_columns(_tile_5(zero), entries, product, dense, out, column)
        elif vectors == 6:
            _add_columns(_tile_6(zero), entries, product, dense, out, column)
        elif vectors == 7:
            _add_columns(_tile_7(zero), entries, product, dense, out, column)
        else:
            _add_columns(_tile_8(zero), entries, product, dense, out, column)


@inlined
def sparse_forward(
    op: Record, by_row: Entries, rows: int, weights: np.ndarray, values: np.ndarray
) -> None:
    """Add a sparse input times the block at `weights` to `out`."""
    product = _Product(
        rows=rows,
        first_group=op.column,
        group_step=by_row.columns,
        groups=op.width,
        dense=op.weights - op.first_slot * op.out_stride,
        out=op.out,
        stride=op.out_stride,
    )
    _add_product(by_row, product, weights, values)


@inlined
def sparse_backward(
    op: Record, by_slot: Entries, weight_gradients: np.ndarray, gradients: np.ndarray
) -> None:
    product = _Product(
        rows=op.levels,
        first_group=op.first_slot,
        group_step=int64(1),
        groups=int64(1),
        dense=op.out,
        out=op.weights,
        stride=op.out_stride,
    )
    _add_product(by_slot, product, gradients, weight_gradients)
