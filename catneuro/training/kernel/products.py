"""Matrix products, dense and sparse, with their sums held in registers."""

from typing import Any

import numpy as np

from catneuro.data.rows import Rows
from catneuro.training.kernel.simd import (
    LANES,
    Vector,
    add_to,
    item,
    load,
    splat,
    store,
)
from catneuro_base.jit import compiler, inlined

# of two vectors each: as many sums as the registers hold
_PAIRED_ROWS = 8 if LANES == 16 else 4

Sums = tuple[Vector, Vector, Vector, Vector]


@inlined
def _fused(sums: Sums, a: np.ndarray, at: int, down: int, b: Vector) -> Sums:
    """Add `b`, times four numbers from a column of A, to four sums."""
    x0 = item(a, at)
    x1 = item(a, at + down)
    x2 = item(a, at + 2 * down)
    x3 = item(a, at + 3 * down)
    return sums[0] + x0 * b, sums[1] + x1 * b, sums[2] + x2 * b, sums[3] + x3 * b


@inlined
def _add_rows(c: np.ndarray, at: int, stride: int, rows: int, sums: Sums) -> None:
    for row in range(4):  # a fixed count unrolls, which keeps the sums in registers
        if row < rows:
            add_to(c, at + row * stride, sums[row])


@compiler(_nrt=False)
def multiply(
    a: np.ndarray,
    a_at: tuple[int, int, int],
    b: np.ndarray,
    b_at: int,
    c: np.ndarray,
    c_at: int,
    size: tuple[int, int, int],
) -> None:
    """C += A B, where `size` is (rows of C, inner length, padded width of B and C).

    `a_at` is A's offset and its strides along the rows and the inner length, so A may
    be a transpose. A is read in whole blocks of eight rows.
    """
    rows, inner, width = size
    first, down, along = a_at
    paired = width // (2 * LANES) * (2 * LANES)
    zeros = (splat(0), splat(0), splat(0), splat(0))
    for column in range(0, paired, 2 * LANES):
        for row in range(0, rows, _PAIRED_ROWS):
            upper_left = upper_right = lower_left = lower_right = zeros
            at = first + row * down
            out = c_at + row * width + column
            for k in range(inner):
                left = load(b, b_at + k * width + column)
                right = load(b, b_at + k * width + column + LANES)
                upper_left = _fused(upper_left, a, at, down, left)
                upper_right = _fused(upper_right, a, at, down, right)
                if _PAIRED_ROWS == 8:
                    lower_left = _fused(lower_left, a, at + 4 * down, down, left)
                    lower_right = _fused(lower_right, a, at + 4 * down, down, right)
                at += along
            _add_rows(c, out, width, rows - row, upper_left)
            _add_rows(c, out + LANES, width, rows - row, upper_right)
            if _PAIRED_ROWS == 8:
                _add_rows(c, out + 4 * width, width, rows - row - 4, lower_left)
                _add_rows(
                    c, out + 4 * width + LANES, width, rows - row - 4, lower_right
                )
    if paired == width:
        return
    for row in range(0, rows, 8):
        upper = lower = zeros
        at = first + row * down
        out = c_at + row * width + paired
        for k in range(inner):
            last = load(b, b_at + k * width + paired)
            upper = _fused(upper, a, at, down, last)
            lower = _fused(lower, a, at + 4 * down, down, last)
            at += along
        _add_rows(c, out, width, rows - row, upper)
        _add_rows(c, out + 4 * width, width, rows - row - 4, lower)


@compiler(_nrt=False)
def transpose(op: Any, weights: np.ndarray, values: np.ndarray) -> None:
    """Copy a block of weights, transposed, to its instruction's scratch room for the
    backward pass.
    """
    for row in range(op.width):
        for column in range(op.other):
            weight = item(weights, op.weights + row * op.out_stride + column)
            values[np.uint64(op.scratch + column * op.source_stride + row)] = weight


@compiler(_nrt=False)
def sparse_forward(
    op: Any, data: Rows, picks: np.ndarray, weights: np.ndarray, values: np.ndarray
) -> None:
    stride = op.out_stride
    block = op.weights
    count = op.width
    for row in range(len(picks)):
        first = picks[row] * data.slots.shape[1] + op.source
        out = op.out + row * stride
        column = 0
        while column + 4 * LANES <= stride:
            s0 = s1 = s2 = s3 = splat(0)
            for entry in range(first, first + count):
                x = item(data.values, entry)
                at = block + item(data.slots, entry) * stride + column
                s0 = s0 + x * load(weights, at)
                s1 = s1 + x * load(weights, at + LANES)
                s2 = s2 + x * load(weights, at + 2 * LANES)
                s3 = s3 + x * load(weights, at + 3 * LANES)
            _add_rows(values, out + column, LANES, 4, (s0, s1, s2, s3))
            column += 4 * LANES
        while column + 2 * LANES <= stride:
            s0 = s1 = splat(0)
            for entry in range(first, first + count):
                x = item(data.values, entry)
                at = block + item(data.slots, entry) * stride + column
                s0 = s0 + x * load(weights, at)
                s1 = s1 + x * load(weights, at + LANES)
            _add_rows(values, out + column, LANES, 2, (s0, s1, s0, s1))
            column += 2 * LANES
        if column < stride:
            s0 = load(values, out + column)
            for entry in range(first, first + count):
                s0 += item(data.values, entry) * load(
                    weights, block + item(data.slots, entry) * stride + column
                )
            store(values, out + column, s0)


@compiler(_nrt=False)
def sparse_backward(
    op: Any, data: Rows, picks: np.ndarray, gradients: np.ndarray, errors: np.ndarray
) -> None:
    stride = op.out_stride
    block = op.weights
    count = op.width
    for row in range(len(picks)):
        first = picks[row] * data.slots.shape[1] + op.source
        out = op.out + row * stride
        column = 0
        while column + 2 * LANES <= stride:
            left = load(errors, out + column)
            right = load(errors, out + column + LANES)
            for entry in range(first, first + count):
                x = item(data.values, entry)
                at = block + item(data.slots, entry) * stride + column
                add_to(gradients, at, x * left)
                add_to(gradients, at + LANES, x * right)
            column += 2 * LANES
        if column < stride:
            left = load(errors, out + column)
            for entry in range(first, first + count):
                add_to(
                    gradients,
                    block + item(data.slots, entry) * stride + column,
                    item(data.values, entry) * left,
                )
