"""Embeddings of one column: a row of a table for a category, or a piecewise-linear
function of a binned number.

Vectors overhang into the next column's place, where they add the zeros of the table's
padding.
"""

from typing import Any

import numpy as np

from catneuro.data.rows import Rows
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
def _place(op: Any, data: Rows, row: int) -> tuple[int, Any]:
    """The row of the table, and how far along that bin the value lies."""
    position = item(data.dense, row * data.dense.shape[1] + op.source) / np.float32(
        max(op.other, 1)
    )
    level = max(0, min(int(position), op.source_stride - 1))
    return level, position - np.float32(level)


@compiler(_nrt=False)
def embed_forward(
    op: Any, data: Rows, picks: np.ndarray, weights: np.ndarray, values: np.ndarray
) -> None:
    stride = -(-op.width // LANES) * LANES
    levels = op.source_stride
    binned = op.other > 0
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
    op: Any, data: Rows, picks: np.ndarray, gradients: np.ndarray, errors: np.ndarray
) -> None:
    stride = -(-op.width // LANES) * LANES
    levels = op.source_stride
    binned = op.other > 0
    for column in range(0, stride, LANES):
        table = op.weights + column
        edges = op.scratch + column
        for row in range(len(picks)):
            level, along = _place(op, data, picks[row])
            error = load_first(
                errors, op.out + row * op.out_stride + column, op.width - column, 0
            )
            add_to(
                gradients, table + level * stride, error * along if binned else error
            )
            if binned:
                add_to(errors, edges + level * stride, error)
        if binned:
            # A slope lifts all rows beyond its bin or, below the middle, lowers all
            # rows up to it. Summing outside in keeps the gradient of a bin with no such
            # rows at exactly zero, where Adam would amplify rounding.
            below = beyond = splat(0)
            for level in range(levels // 2):
                below += load(errors, edges + level * stride)
                add_to(gradients, table + level * stride, 0 - below)
            for level in range(levels - 1, levels // 2 - 1, -1):
                add_to(gradients, table + level * stride, beyond)
                beyond += load(errors, edges + level * stride)
