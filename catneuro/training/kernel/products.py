"""Matrix products, dense and sparse, with their sums held in registers."""

from typing import Any

import numpy as np

from catneuro.data.rows import Rows
from catneuro.training.kernel.simd import LANES, Vector, add_to, item, load, splat, store
from catneuro_jit import compiler, inlined


@inlined
def _add_rows(c: np.ndarray, at: int, stride: int, rows: int, sums: tuple[Vector, Vector, Vector, Vector]) -> None:
    for row in range(min(rows, 4)):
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

    `a_at` is A's offset and its strides along the rows and the inner length, so A may be a transpose. A is read in
    whole blocks of eight rows.
    """
    (rows, inner, width), (first, down, along) = size, a_at
    paired = width // (2 * LANES) * (2 * LANES)
    for column in range(0, paired, 2 * LANES):
        for row in range(0, rows, 4):
            l0 = l1 = l2 = l3 = r0 = r1 = r2 = r3 = splat(0)
            at = first + row * down
            for k in range(inner):
                left, right = load(b, b_at + k * width + column), load(b, b_at + k * width + column + LANES)
                x0, x1, x2, x3 = item(a, at), item(a, at + down), item(a, at + 2 * down), item(a, at + 3 * down)
                l0, l1, l2, l3 = l0 + x0 * left, l1 + x1 * left, l2 + x2 * left, l3 + x3 * left
                r0, r1, r2, r3 = r0 + x0 * right, r1 + x1 * right, r2 + x2 * right, r3 + x3 * right
                at += along
            _add_rows(c, c_at + row * width + column, width, rows - row, (l0, l1, l2, l3))
            _add_rows(c, c_at + row * width + column + LANES, width, rows - row, (r0, r1, r2, r3))
    if paired == width:
        return
    for row in range(0, rows, 8):
        l0 = l1 = l2 = l3 = r0 = r1 = r2 = r3 = splat(0)
        at = first + row * down
        for k in range(inner):
            last, lower = load(b, b_at + k * width + paired), at + 4 * down
            l0, l1 = l0 + item(a, at) * last, l1 + item(a, at + down) * last
            l2, l3 = l2 + item(a, at + 2 * down) * last, l3 + item(a, at + 3 * down) * last
            r0, r1 = r0 + item(a, lower) * last, r1 + item(a, lower + down) * last
            r2, r3 = r2 + item(a, lower + 2 * down) * last, r3 + item(a, lower + 3 * down) * last
            at += along
        _add_rows(c, c_at + row * width + paired, width, rows - row, (l0, l1, l2, l3))
        _add_rows(c, c_at + (row + 4) * width + paired, width, rows - row - 4, (r0, r1, r2, r3))


@compiler(_nrt=False)
def transpose(op: Any, weights: np.ndarray, values: np.ndarray) -> None:
    """Copy a block of weights, transposed, to its instruction's scratch room for the backward pass."""
    for row in range(op.width):
        for column in range(op.other):
            weight = item(weights, op.weights + row * op.out_stride + column)
            values[np.uint64(op.scratch + column * op.source_stride + row)] = weight


@compiler(_nrt=False)
def sparse_forward(op: Any, data: Rows, picks: np.ndarray, weights: np.ndarray, values: np.ndarray) -> None:
    stride, block, count = op.out_stride, op.weights, op.width
    for row in range(len(picks)):
        first, out = picks[row] * data.slots.shape[1] + op.source, op.out + row * stride
        column = 0
        while column + 4 * LANES <= stride:
            s0 = s1 = s2 = s3 = splat(0)
            for entry in range(first, first + count):
                x, at = item(data.values, entry), block + item(data.slots, entry) * stride + column
                s0, s1 = s0 + x * load(weights, at), s1 + x * load(weights, at + LANES)
                s2, s3 = s2 + x * load(weights, at + 2 * LANES), s3 + x * load(weights, at + 3 * LANES)
            _add_rows(values, out + column, LANES, 4, (s0, s1, s2, s3))
            column += 4 * LANES
        while column + 2 * LANES <= stride:
            s0 = s1 = splat(0)
            for entry in range(first, first + count):
                x, at = item(data.values, entry), block + item(data.slots, entry) * stride + column
                s0, s1 = s0 + x * load(weights, at), s1 + x * load(weights, at + LANES)
            _add_rows(values, out + column, LANES, 2, (s0, s1, s0, s1))
            column += 2 * LANES
        if column < stride:
            s0 = load(values, out + column)
            for entry in range(first, first + count):
                s0 += item(data.values, entry) * load(weights, block + item(data.slots, entry) * stride + column)
            store(values, out + column, s0)


@compiler(_nrt=False)
def sparse_backward(op: Any, data: Rows, picks: np.ndarray, gradients: np.ndarray, errors: np.ndarray) -> None:
    stride, block, count = op.out_stride, op.weights, op.width
    for row in range(len(picks)):
        first, out = picks[row] * data.slots.shape[1] + op.source, op.out + row * stride
        column = 0
        while column + 2 * LANES <= stride:
            left, right = load(errors, out + column), load(errors, out + column + LANES)
            for entry in range(first, first + count):
                x, at = item(data.values, entry), block + item(data.slots, entry) * stride + column
                add_to(gradients, at, x * left)
                add_to(gradients, at + LANES, x * right)
            column += 2 * LANES
        if column < stride:
            left = load(errors, out + column)
            for entry in range(first, first + count):
                add_to(gradients, block + item(data.slots, entry) * stride + column, item(data.values, entry) * left)
