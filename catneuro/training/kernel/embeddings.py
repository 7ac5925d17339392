"""The embedding of one column of the data.

A category picks a row of the table at `weights`. A binned number is embedded by a
piecewise-linear function that is zero at its middle edge: each row of the table is the
rise over one bin, and `scratch` gets the function's height at every edge.

A vector overhangs into the next column's place, where it adds the zeros of the table's
padding.
"""

import numpy as np

from catneuro.data.rows import Rows
from catneuro.training.kernel.instructions import Record
from catneuro.training.kernel.simd import (
    LANES,
    add_to,
    item,
    load,
    load_first,
    splat,
    store,
)
from catneuro_base.jit import compiler, inlined


@inlined
def _place(op: Record, data: Rows, row: int) -> tuple[int, np.float32]:
    """The row of the table, and how far along that bin the value lies."""
    entry = item(data.dense, row * data.dense.shape[1] + op.column)
    position = entry / np.float32(max(op.bin_step, 1))
    level = max(0, min(int(position), op.levels - 1))
    return level, position - np.float32(level)


@compiler(_nrt=False)
def embed_forward(
    op: Record, data: Rows, picks: np.ndarray, weights: np.ndarray, values: np.ndarray
) -> None:
    stride = -(-op.width // LANES) * LANES
    levels = op.levels
    binned = op.bin_step > 0
    for column in range(0, stride, LANES):
        table = op.weights + column
        edges = op.scratch + column
        middle = splat(0)
        if binned:
            height = splat(0)
            for level in range(levels):
                store(values, edges + level * stride, height)
                height += load(weights, table + level * stride)
            middle = load(values, edges + levels // 2 * stride)
        for row in range(len(picks)):
            level, along = _place(op, data, picks[row])
            vector = load(weights, table + level * stride)
            if binned:
                vector = vector * along + load(values, edges + level * stride) - middle
            add_to(values, op.out + row * op.out_stride + column, vector)


@compiler(_nrt=False)
def embed_backward(
    op: Record,
    data: Rows,
    picks: np.ndarray,
    weight_gradients: np.ndarray,
    gradients: np.ndarray,
) -> None:
    stride = -(-op.width // LANES) * LANES
    levels = op.levels
    binned = op.bin_step > 0
    for column in range(0, stride, LANES):
        table = op.weights + column
        edges = op.scratch + column
        for row in range(len(picks)):
            level, along = _place(op, data, picks[row])
            at = op.out + row * op.out_stride + column
            gradient = load_first(gradients, at, op.width - column, 0)
            if binned:
                add_to(gradients, edges + level * stride, gradient)
                gradient = gradient * along
            add_to(weight_gradients, table + level * stride, gradient)
        if binned:
            # A slope lifts all rows beyond its bin or, below the middle, lowers all
            # rows up to it. Summing outside in keeps the gradient of a bin with no such
            # rows at exactly zero, where Adam would amplify rounding.
            below = splat(0)
            beyond = splat(0)
            for level in range(levels // 2):
                below += load(gradients, edges + level * stride)
                add_to(weight_gradients, table + level * stride, 0 - below)
            for level in range(levels - 1, levels // 2 - 1, -1):
                add_to(weight_gradients, table + level * stride, beyond)
                beyond += load(gradients, edges + level * stride)
