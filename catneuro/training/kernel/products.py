"""Dense matrix products, with their sums held in registers."""

from typing import NamedTuple

import numpy as np

from catneuro.training.kernel.buffers import NONE
from catneuro.training.kernel.instructions import Record
from catneuro.training.kernel.simd import (
    BLOCK,
    LANES,
    REGISTERS,
    load,
    load_block,
    splat,
    splat_block,
    transpose_rows,
)
from catneuro.training.kernel.tiles import (
    add_products,
    add_tile_to,
    repeater,
    splat_tile,
)
from catneuro_base.jit import compiler, inlined, int64

# A tile of blocks takes two registers a row, and three more hold the factors. Where one
# vector is left of a row, a tile of vectors takes one register a row.
_BLOCK_ROWS = 8 if REGISTERS == 32 else 6
_VECTOR_ROWS = 8
MOST_TILE_ROWS = max(_BLOCK_ROWS, _VECTOR_ROWS)

_block_tile = repeater(_BLOCK_ROWS)
_vector_tile = repeater(_VECTOR_ROWS)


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
    stride = op.out_stride
    for column in range(0, stride, LANES):
        for row in range(0, op.width, LANES):
            at = op.weights + row * stride + column
            to = op.scratch + column * op.source_stride + row
            rows = op.width - row
            transpose_rows(weights, at, stride, rows, values, to, op.source_stride)
