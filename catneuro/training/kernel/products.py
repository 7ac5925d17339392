"""Matrix products, dense and sparse, with their sums held in registers."""

from typing import NamedTuple

import numpy as np

from catneuro.data.rows import Rows
from catneuro.training.kernel.buffers import NONE
from catneuro.training.kernel.instructions import Record
from catneuro.training.kernel.simd import (
    BLOCK,
    LANES,
    REGISTERS,
    add_to,
    item,
    load,
    load_block,
    splat,
    splat_block,
    store,
)
from catneuro.training.kernel.tiles import (
    add_products,
    add_tile_to,
    load_tile,
    repeater,
    splat_tile,
    store_tile,
)
from catneuro_base.jit import compiler, inlined, int64

# A tile of blocks takes two registers a row, and three more hold the factors. Where one
# vector is left of a row, a tile of vectors takes one register a row.
_BLOCK_ROWS = 8 if REGISTERS == 32 else 6
_VECTOR_ROWS = 8
MOST_TILE_ROWS = max(_BLOCK_ROWS, _VECTOR_ROWS)

_block_tile = repeater(_BLOCK_ROWS)
_vector_tile = repeater(_VECTOR_ROWS)
_four = repeater(4)


class Matrix(NamedTuple):
    """A matrix in a flat buffer, with the distances between its rows and columns."""

    buffer: np.ndarray
    offset: int
    row_step: int
    column_step: int


@compiler(_nrt=False)
def _add_product(a: Matrix, b: Matrix, c: Matrix, rows: int, inner: int) -> None:
    """C += A B, where C has `rows` rows and B has `inner`.

    B and C have adjacent columns, and rows of one padded width. A may be a transpose.
    It is read in whole tiles of rows, whose surplus sums are dropped.
    """
    width = c.row_step
    in_blocks = width // BLOCK * BLOCK
    for column in range(0, in_blocks, BLOCK):
        for row in range(0, rows, _BLOCK_ROWS):
            blocks = _block_tile(splat_block(0))
            a_at = a.offset + row * a.row_step
            for k in range(inner):
                factors = splat_tile(blocks, a.buffer, a_at, a.row_step)
                block = load_block(b.buffer, b.offset + k * width + column)
                blocks = add_products(blocks, factors, block)
                a_at += a.column_step
            c_at = c.offset + row * width + column
            add_tile_to(blocks, c.buffer, c_at, width, rows - row)
    if in_blocks == width:
        return
    for row in range(0, rows, _VECTOR_ROWS):
        vectors = _vector_tile(splat(0))
        a_at = a.offset + row * a.row_step
        for k in range(inner):
            numbers = splat_tile(vectors, a.buffer, a_at, a.row_step)
            vector = load(b.buffer, b.offset + k * width + in_blocks)
            vectors = add_products(vectors, numbers, vector)
            a_at += a.column_step
        c_at = c.offset + row * width + in_blocks
        add_tile_to(vectors, c.buffer, c_at, width, rows - row)


@inlined
def _matrix(buffer: np.ndarray, offset: int, stride: int) -> Matrix:
    return Matrix(buffer, offset, stride, int64(1))


@inlined
def dense_forward(
    op: Record, rows: int, weights: np.ndarray, values: np.ndarray
) -> None:
    """Add `source` times the block at `weights` to `out`."""
    source = _matrix(values, op.source, op.source_stride)
    block = _matrix(weights, op.weights, op.out_stride)
    out = _matrix(values, op.out, op.out_stride)
    _add_product(source, block, out, rows, op.width)


@inlined
def dense_backward(
    op: Record,
    rows: int,
    weight_gradients: np.ndarray,
    values: np.ndarray,
    gradients: np.ndarray,
) -> None:
    """The source gets a gradient only if `scratch` holds the transposed weights."""
    by_out = _matrix(gradients, op.out, op.out_stride)
    transposed_source = Matrix(values, op.source, int64(1), op.source_stride)
    by_block = _matrix(weight_gradients, op.weights, op.out_stride)
    _add_product(transposed_source, by_out, by_block, op.width, rows)
    if op.scratch != NONE:
        transposed_block = _matrix(values, op.scratch, op.source_stride)
        by_source = _matrix(gradients, op.source, op.source_stride)
        _add_product(by_out, transposed_block, by_source, rows, op.out_width)


@compiler(_nrt=False)
def transpose(op: Record, weights: np.ndarray, values: np.ndarray) -> None:
    """Copy a block of weights, transposed, to `scratch` for the backward pass."""
    block = op.weights
    stride = op.out_stride
    transposed = op.scratch
    transposed_stride = op.source_stride
    columns = op.out_width
    for row in range(op.width):
        for column in range(columns):
            weight = item(weights, block + row * stride + column)
            values[np.uint64(transposed + column * transposed_stride + row)] = weight


@compiler(_nrt=False)
def sparse_forward(
    op: Record, data: Rows, picks: np.ndarray, weights: np.ndarray, values: np.ndarray
) -> None:
    """Add a sparse input times the block at `weights` to `out`.

    It takes four vectors of a row at a time, then two, then one.
    """
    stride = op.out_stride
    slot_zero = op.weights - op.first_slot * stride
    count = op.width
    for row in range(len(picks)):
        first = picks[row] * data.slots.shape[1] + op.column
        out = op.out + row * stride
        column = 0
        while column + 4 * LANES <= stride:
            sums = load_tile(_four(splat(0)), values, out + column, LANES)
            for entry in range(first, first + count):
                at = slot_zero + item(data.slots, entry) * stride + column
                vectors = load_tile(sums, weights, at, LANES)
                sums = add_products(sums, vectors, splat(item(data.values, entry)))
            store_tile(sums, values, out + column, LANES, 4)
            column += 4 * LANES
        if column + BLOCK <= stride:
            block = load_block(values, out + column)
            for entry in range(first, first + count):
                at = slot_zero + item(data.slots, entry) * stride + column
                block += item(data.values, entry) * load_block(weights, at)
            store(values, out + column, block)
            column += BLOCK
        if column < stride:
            vector = load(values, out + column)
            for entry in range(first, first + count):
                at = slot_zero + item(data.slots, entry) * stride + column
                vector += item(data.values, entry) * load(weights, at)
            store(values, out + column, vector)


@compiler(_nrt=False)
def sparse_backward(
    op: Record,
    data: Rows,
    picks: np.ndarray,
    weight_gradients: np.ndarray,
    gradients: np.ndarray,
) -> None:
    stride = op.out_stride
    slot_zero = op.weights - op.first_slot * stride
    count = op.width
    for row in range(len(picks)):
        first = picks[row] * data.slots.shape[1] + op.column
        out = op.out + row * stride
        column = 0
        while column + BLOCK <= stride:
            block = load_block(gradients, out + column)
            for entry in range(first, first + count):
                at = slot_zero + item(data.slots, entry) * stride + column
                added = item(data.values, entry) * block
                store(weight_gradients, at, load_block(weight_gradients, at) + added)
            column += BLOCK
        if column < stride:
            vector = load(gradients, out + column)
            for entry in range(first, first + count):
                at = slot_zero + item(data.slots, entry) * stride + column
                add_to(weight_gradients, at, item(data.values, entry) * vector)
