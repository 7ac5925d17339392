"""Runs a plan forward and backward, and trains it with AdamW. It compiles once, for
every network.

`errors` has the layout of `values` and holds their gradients; `gradients` has that of
`weights`.
"""

from typing import Any, NamedTuple

import numpy as np

from catneuro.data.rows import Rows
from catneuro.training.kernel.activations import activate_backward, activate_forward
from catneuro.training.kernel.embeddings import embed_backward, embed_forward
from catneuro.training.kernel.losses import score
from catneuro.training.kernel.norms import (
    batch_norm_backward,
    batch_norm_forward,
    layer_norm_backward,
    layer_norm_forward,
)
from catneuro.training.kernel.plan import NONE, RATE_UNIT, Code
from catneuro.training.kernel.products import (
    multiply,
    sparse_backward,
    sparse_forward,
    transpose,
)
from catneuro.training.kernel.simd import (
    LANES,
    add_to,
    if_above,
    item,
    load,
    load_first,
    noise,
    prefetch,
    splat,
    sqrt,
    store,
)
from catneuro.training.step import ADAM_BETAS, ADAM_EPSILON
from catneuro_base.jit import compiler, inlined, int64


class Adam(NamedTuple):
    gradients: np.ndarray
    means: np.ndarray
    squares: np.ndarray


@inlined
def _prefetch_row(array: np.ndarray, row: int) -> None:
    for offset in range(
        row * array.shape[1], (row + 1) * array.shape[1], 64 // array.itemsize
    ):
        prefetch(array, offset)


@compiler(_nrt=False)
def _place_forward(
    op: Any, data: Rows, picks: np.ndarray, weights: np.ndarray, values: np.ndarray
) -> None:
    """The instructions that only move numbers."""
    code = op.code
    stride = op.out_stride
    source = op.source
    width = op.width
    end = op.out + len(picks) * stride
    if code == Code.FILL:
        for column in range(0, stride, LANES):
            bias = (
                splat(0) if op.weights == NONE else load(weights, op.weights + column)
            )
            for at in range(op.out + column, end, stride):
                store(values, at, bias)
        return
    for row in range(len(picks)):
        out = op.out + row * stride
        if code == Code.GATHER:
            first = picks[row] * data.dense.shape[1] + source
            for column in range(0, width, LANES):
                store(
                    values,
                    out + column,
                    load_first(data.dense, first + column, width - column, 0),
                )
        elif code == Code.SCATTER:
            first = picks[row] * data.slots.shape[1] + source
            for entry in range(first, first + width):
                values[out + item(data.slots, entry) - op.other] += item(
                    data.values, entry
                )
        else:
            first = source + row * op.source_stride
            for column in range(0, width, LANES):
                add_to(
                    values,
                    out + op.other + column,
                    load_first(values, first + column, width - column, 0),
                )


@compiler(_nrt=False)
def _forward(
    plan: np.ndarray,
    data: Rows,
    picks: np.ndarray,
    weights: np.ndarray,
    values: np.ndarray,
    training: int,
) -> None:
    """In training, `training` is above zero and differs for every tile: it seeds the
    dropout.
    """
    rows = len(picks)
    for index in range(len(plan)):
        op = plan[index]
        if op.code == Code.DENSE:
            source = op.source, op.source_stride, int64(1)
            multiply(
                values,
                source,
                weights,
                op.weights,
                values,
                op.out,
                (rows, op.width, op.out_stride),
            )
        elif op.code == Code.SPARSE:
            sparse_forward(op, data, picks, weights, values)
        elif op.code == Code.ACTIVATE:
            activate_forward(op, rows, values)
        elif op.code == Code.MULTIPLY:
            for at in range(0, rows * op.out_stride, LANES):
                store(
                    values,
                    op.out + at,
                    load(values, op.source + at) * load(values, op.other + at),
                )
        elif op.code == Code.LAYER_NORM:
            layer_norm_forward(op, rows, weights, values)
        elif op.code == Code.BATCH_NORM:
            batch_norm_forward(op, rows, weights, values, training)
        elif op.code == Code.MASK:
            rate = np.float32(op.other * RATE_UNIT if training else 0)
            for at in range(op.out, op.out + rows * op.out_stride, LANES):
                store(
                    values,
                    at,
                    if_above(
                        rate, noise(training * 0x9E3779B1 + at), 0, 1 / (1 - rate)
                    ),
                )
        elif op.code == Code.EMBED:
            embed_forward(op, data, picks, weights, values)
        else:
            _place_forward(op, data, picks, weights, values)


@compiler(_nrt=False)
def _backward(
    plan: np.ndarray,
    data: Rows,
    picks: np.ndarray,
    weights: np.ndarray,
    gradients: np.ndarray,
    values: np.ndarray,
    errors: np.ndarray,
) -> None:
    rows = len(picks)
    one = int64(1)
    for index in range(len(plan) - 1, -1, -1):
        op = plan[index]
        stride = op.out_stride
        out = op.out
        source = op.source
        if op.code == Code.DENSE:
            across = source, one, op.source_stride
            multiply(
                values,
                across,
                errors,
                out,
                gradients,
                op.weights,
                (op.width, rows, stride),
            )
            if op.scratch != NONE:
                size = rows, op.other, op.source_stride
                multiply(
                    errors, (out, stride, one), values, op.scratch, errors, source, size
                )
        elif op.code == Code.SPARSE:
            sparse_backward(op, data, picks, gradients, errors)
        elif op.code == Code.ACTIVATE:
            activate_backward(op, rows, values, errors)
        elif op.code == Code.FILL and op.weights != NONE:
            for column in range(0, stride, LANES):
                summed = splat(0)
                for at in range(out + column, out + rows * stride, stride):
                    summed += load(errors, at)
                add_to(gradients, op.weights + column, summed)
        elif op.code == Code.MULTIPLY:
            for at in range(0, rows * stride, LANES):
                add_to(
                    errors,
                    source + at,
                    load(errors, out + at) * load(values, op.other + at),
                )
                add_to(
                    errors,
                    op.other + at,
                    load(errors, out + at) * load(values, source + at),
                )
        elif op.code == Code.ADD:
            for row in range(rows):
                for column in range(0, op.width, LANES):
                    error = load_first(
                        errors,
                        out + row * stride + op.other + column,
                        op.width - column,
                        0,
                    )
                    add_to(errors, source + row * op.source_stride + column, error)
        elif op.code == Code.LAYER_NORM:
            layer_norm_backward(op, rows, weights, gradients, values, errors)
        elif op.code == Code.BATCH_NORM:
            batch_norm_backward(op, rows, weights, gradients, values, errors)
        elif op.code == Code.EMBED:
            embed_backward(op, data, picks, gradients, errors)


@compiler(_nrt=False)
def _update(
    weights: np.ndarray, adam: Adam, rate: float, decay: float, count: int
) -> None:
    first, second = ADAM_BETAS
    step = rate / (1 - first**count)
    unbias = 1 / np.sqrt(1 - second**count)
    keep = 1 - rate * decay
    for at in range(0, len(adam.gradients) - LANES, LANES):
        gradient = load(adam.gradients, at)
        mean = load(adam.means, at) * first + gradient * (1 - first)
        square = load(adam.squares, at) * second + gradient * gradient * (1 - second)
        # The moments of a slot that is rarely set would decay into denormal numbers,
        # which are very slow.
        store(
            adam.means, at, if_above(mean, 1e-20, mean, if_above(-1e-20, mean, mean, 0))
        )
        store(adam.squares, at, if_above(1e-30, square, 0, square))
        store(
            weights,
            at,
            load(weights, at) * keep
            - mean * step / (sqrt(square) * unbias + ADAM_EPSILON),
        )
        store(adam.gradients, at, splat(0))


@compiler(_nrt=False)
def train(
    plan: np.ndarray,
    tile: int,
    loss: int,
    data: Rows,
    batches: np.ndarray,
    rates: np.ndarray,
    decay: float,
    steps_done: int,
    weights: np.ndarray,
    adam: Adam,
    values: np.ndarray,
    errors: np.ndarray,
) -> None:
    """One update per row of `batches`.

    A batch passes through in tiles, which stay in the nearest cache.
    """
    size = batches.shape[1]
    out = (plan[-1].out, plan[-1].out_stride)
    for batch in range(len(batches)):
        for index in range(len(plan)):
            if plan[index].code == Code.DENSE and plan[index].scratch != NONE:
                transpose(plan[index], weights, values)
        for start in range(0, size, tile):
            picks = batches[batch][start : start + tile]
            for ahead in range(
                batch * size + start + tile,
                min(batch * size + start + 2 * tile, batches.size),
            ):
                for array in (data.dense, data.values, data.targets):
                    _prefetch_row(array, item(batches, ahead))
                _prefetch_row(data.slots, item(batches, ahead))
            _forward(
                plan,
                data,
                picks,
                weights,
                values,
                1 + (steps_done + batch) * size + start,
            )
            for at in range(0, len(errors) - LANES, LANES):
                store(errors, at, splat(0))
            score(loss, values, errors, out, data, picks, 1 / size)
            _backward(plan, data, picks, weights, adam.gradients, values, errors)
        _update(weights, adam, rates[batch], decay, steps_done + batch + 1)


@compiler(_nrt=False)
def infer(
    plan: np.ndarray,
    tile: int,
    loss: int,
    data: Rows,
    rows: np.ndarray,
    weights: np.ndarray,
    values: np.ndarray,
    results: np.ndarray,
) -> float:
    """Write the outputs to `results`; or, given a loss other than NONE, return its sum
    over the rows.
    """
    out = (plan[-1].out, plan[-1].out_stride)
    summed = 0.0
    for start in range(0, len(rows), tile):
        picks = rows[start : start + tile]
        _forward(plan, data, picks, weights, values, int64(0))
        if loss != NONE:
            summed += score(loss, values, values, out, data, picks, np.float64(0))
            continue
        for row in range(len(picks)):
            for column in range(results.shape[1]):
                results[start + row, column] = item(
                    values, out[0] + row * out[1] + column
                )
    return summed
