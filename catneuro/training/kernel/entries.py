"""The table kernel's instructions that only move numbers, or work entry by entry."""

import numpy as np

from catneuro.data.rows import Rows
from catneuro.training.kernel.activations import activation, slope
from catneuro.training.kernel.buffers import NONE
from catneuro.training.kernel.instructions import Record
from catneuro.training.kernel.simd import (
    LANES,
    add_to,
    add_to_item,
    if_above,
    item,
    load,
    load_first,
    noise,
    set_item,
    splat,
    store,
)
from catneuro_base.jit import compiler


@compiler(_nrt=False)
def gather(op: Record, data: Rows, picks: np.ndarray, values: np.ndarray) -> None:
    """Copy a dense input, which starts at `column` of the data, to `out`."""
    width = op.out_width
    for row in range(len(picks)):
        first = item(picks, row) * data.dense.shape[1] + op.column
        out = op.out + row * op.out_stride
        for column in range(0, width, LANES):
            vector = load_first(data.dense, first + column, width - column, 0)
            store(values, out + column, vector)


@compiler(_nrt=False)
def scatter(op: Record, data: Rows, picks: np.ndarray, values: np.ndarray) -> None:
    """Add a sparse input's entries to their slots in `out`."""
    for row in range(len(picks)):
        first = item(picks, row) * data.slots.shape[1] + op.column
        slot_zero = op.out + row * op.out_stride - op.first_slot
        for entry in range(first, first + op.width):
            at = slot_zero + item(data.slots, entry)
            add_to_item(values, at, item(data.values, entry))


@compiler(_nrt=False)
def fill_forward(
    op: Record, rows: int, weights: np.ndarray, values: np.ndarray
) -> None:
    """Set every row of `out` to the bias at `weights`; or to zero, if it has none."""
    stride = op.out_stride
    end = op.out + rows * stride
    for column in range(0, stride, LANES):
        bias = splat(0) if op.weights == NONE else load(weights, op.weights + column)
        for at in range(op.out + column, end, stride):
            store(values, at, bias)


@compiler(_nrt=False)
def fill_backward(
    op: Record, rows: int, weight_gradients: np.ndarray, gradients: np.ndarray
) -> None:
    """The entries of the bias before `column` get no gradient."""
    stride = op.out_stride
    end = op.out + rows * stride
    for column in range(0, stride, LANES):
        sums = splat(0)
        for at in range(op.out + column, end, stride):
            sums += load(gradients, at)
        add_to(weight_gradients, op.weights + column, sums)
    for column in range(op.column):
        set_item(weight_gradients, op.weights + column, 0)


@compiler(_nrt=False)
def add_forward(op: Record, rows: int, values: np.ndarray) -> None:
    """Add `source` to `out`, from `column` on."""
    out = op.out + op.column
    _add_rows(values, op.source, op.source_stride, out, op.out_stride, rows, op.width)


@compiler(_nrt=False)
def add_backward(op: Record, rows: int, gradients: np.ndarray) -> None:
    out = op.out + op.column
    stride = op.source_stride
    _add_rows(gradients, out, op.out_stride, op.source, stride, rows, op.width)


@compiler(_nrt=False)
def _add_rows(
    buffer: np.ndarray,
    source: int,
    source_stride: int,
    target: int,
    target_stride: int,
    rows: int,
    width: int,
) -> None:
    for _ in range(rows):
        for column in range(0, width, LANES):
            vector = load_first(buffer, source + column, width - column, 0)
            add_to(buffer, target + column, vector)
        source += source_stride
        target += target_stride


@compiler(_nrt=False)
def multiply_forward(op: Record, rows: int, values: np.ndarray) -> None:
    """Set `out` to `source` times `other`."""
    out = op.out
    source = op.source
    other = op.other
    for at in range(0, rows * op.out_stride, LANES):
        store(values, out + at, load(values, source + at) * load(values, other + at))


@compiler(_nrt=False)
def multiply_backward(
    op: Record, rows: int, values: np.ndarray, gradients: np.ndarray
) -> None:
    out = op.out
    source = op.source
    other = op.other
    for at in range(0, rows * op.out_stride, LANES):
        gradient = load(gradients, out + at)
        add_to(gradients, source + at, gradient * load(values, other + at))
        add_to(gradients, other + at, gradient * load(values, source + at))


@compiler(_nrt=False)
def activate_forward(op: Record, rows: int, values: np.ndarray) -> None:
    """Set `out` to `function` of `source`."""
    function = op.function
    source = op.source
    out = op.out
    for at in range(0, rows * op.out_stride, LANES):
        store(values, out + at, activation(function, load(values, source + at)))


@compiler(_nrt=False)
def activate_backward(
    op: Record, rows: int, values: np.ndarray, gradients: np.ndarray
) -> None:
    function = op.function
    source = op.source
    out = op.out
    for at in range(0, rows * op.out_stride, LANES):
        slopes = slope(function, load(values, source + at), load(values, out + at))
        add_to(gradients, source + at, load(gradients, out + at) * slopes)


@compiler(_nrt=False)
def draw_mask(op: Record, rows: int, values: np.ndarray, seed: int) -> None:
    """Fill `out` with zeros at its `rate`, and else so that its mean is one.

    With the seed 0, which predictions have, nothing is dropped.
    """
    rate = op.rate if seed else np.float32(0)
    for at in range(op.out, op.out + rows * op.out_stride, LANES):
        draws = noise(seed * 0x9E3779B1 + at)
        store(values, at, if_above(rate, draws, 0, 1 / (1 - rate)))
