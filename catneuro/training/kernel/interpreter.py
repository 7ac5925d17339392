"""Runs a plan's instructions forward and backward, and trains with them.

Rows pass through a few at a time, so that their values stay in the nearest cache.
"""

from typing import NamedTuple

import numpy as np

from catneuro.data.rows import Rows
from catneuro.training.kernel.adam import Adam, Updates, update
from catneuro.training.kernel.buffers import NONE
from catneuro.training.kernel.embeddings import embed_backward, embed_forward
from catneuro.training.kernel.entries import (
    activate_backward,
    activate_forward,
    add_backward,
    add_forward,
    draw_mask,
    fill_backward,
    fill_forward,
    gather,
    multiply_backward,
    multiply_forward,
    scatter,
)
from catneuro.training.kernel.gates import gate_backward, gate_forward
from catneuro.training.kernel.instructions import Code
from catneuro.training.kernel.losses import score
from catneuro.training.kernel.norms import (
    batch_norm_backward,
    batch_norm_forward,
    layer_norm_backward,
    layer_norm_forward,
)
from catneuro.training.kernel.products import (
    dense_backward,
    dense_forward,
    transpose,
)
from catneuro.training.kernel.simd import LANES, item, splat, store
from catneuro.training.kernel.sparse import (
    Entries,
    list_by_row,
    list_by_slot,
    sparse_backward,
    sparse_forward,
)
from catneuro_base.jit import compiler, inlined, int64
from catneuro_base.prefetch import CACHE_LINE_BYTES, prefetch


class Program(NamedTuple):
    """A plan, with the memory to run it in. Only one thread may use it at a time.

    Attributes:
        instructions: An array of `INSTRUCTION`.
        rows: How many rows pass through together.
        values: Their values.
        gradients: The gradients by those values. Predictions need none.
        by_row: Their sparse entries.
        by_slot: The same in the order of the backward pass.
    """

    instructions: np.ndarray
    rows: int
    values: np.ndarray
    gradients: np.ndarray
    by_row: Entries
    by_slot: Entries


@inlined
def _forward(
    program: Program, data: Rows, picks: np.ndarray, weights: np.ndarray, seed: int
) -> None:
    """`seed` is 0 for predictions. In training it differs each time, for dropout."""
    values = program.values
    rows = len(picks)
    list_by_row(data, picks, program.by_row)
    for index in range(len(program.instructions)):
        op = program.instructions[index]
        if op.code == Code.DENSE:
            dense_forward(op, rows, weights, values)
        elif op.code == Code.FILL:
            fill_forward(op, rows, weights, values)
        elif op.code == Code.SPARSE:
            sparse_forward(op, program.by_row, rows, weights, values)
        elif op.code == Code.ACTIVATE:
            activate_forward(op, rows, values)
        elif op.code == Code.GATE:
            gate_forward(op, rows, values)
        elif op.code == Code.MULTIPLY:
            multiply_forward(op, rows, values)
        elif op.code == Code.ADD:
            add_forward(op, rows, values)
        elif op.code == Code.LAYER_NORM:
            layer_norm_forward(op, rows, weights, values)
        elif op.code == Code.BATCH_NORM:
            batch_norm_forward(op, rows, weights, values, seed != 0)
        elif op.code == Code.MASK:
            draw_mask(op, rows, values, seed)
        elif op.code == Code.EMBED:
            embed_forward(op, data, picks, weights, values)
        elif op.code == Code.GATHER:
            gather(op, data, picks, values)
        elif op.code == Code.SCATTER:
            scatter(op, data, picks, values)


@inlined
def _prefetch_part(array: np.ndarray, row: int) -> None:
    """A row seldom starts on a cache line, so its last entry may lie in another."""
    first = row * array.shape[1]
    last = first + array.shape[1] - 1
    for at in range(first, last, CACHE_LINE_BYTES // array.itemsize):
        prefetch(array, at, 0)
    prefetch(array, last, 0)


@inlined
def _prefetch_row(data: Rows, row: int) -> None:
    """Shuffled rows lie far apart, so the CPU cannot foresee which come next."""
    _prefetch_part(data.dense, row)
    _prefetch_part(data.values, row)
    _prefetch_part(data.targets, row)
    _prefetch_part(data.slots, row)


@inlined
def _backward(
    program: Program,
    data: Rows,
    picks: np.ndarray,
    weights: np.ndarray,
    weight_gradients: np.ndarray,
    coming: np.ndarray,
) -> None:
    """Meanwhile the `coming` rows are fetched, a few for each instruction."""
    values = program.values
    gradients = program.gradients
    rows = len(picks)
    list_by_slot(program.by_row, rows, program.by_slot)
    count = len(program.instructions)
    for index in range(count - 1, -1, -1):
        for place in range(index, len(coming), count):
            _prefetch_row(data, item(coming, place))
        op = program.instructions[index]
        if op.code == Code.DENSE:
            dense_backward(op, rows, weight_gradients, values, gradients)
        elif op.code == Code.FILL and op.weights != NONE:
            fill_backward(op, rows, weight_gradients, gradients)
        elif op.code == Code.SPARSE:
            sparse_backward(op, program.by_slot, weight_gradients, gradients)
        elif op.code == Code.ACTIVATE:
            activate_backward(op, rows, values, gradients)
        elif op.code == Code.GATE:
            gate_backward(op, rows, values, gradients)
        elif op.code == Code.MULTIPLY:
            multiply_backward(op, rows, values, gradients)
        elif op.code == Code.ADD:
            add_backward(op, rows, gradients)
        elif op.code == Code.LAYER_NORM:
            layer_norm_backward(op, rows, weights, weight_gradients, values, gradients)
        elif op.code == Code.BATCH_NORM:
            batch_norm_backward(op, rows, weights, weight_gradients, values, gradients)
        elif op.code == Code.EMBED:
            embed_backward(op, data, picks, weight_gradients, gradients)


@inlined
def _outputs(program: Program) -> tuple[int, int]:
    """Their offset and stride."""
    last = program.instructions[-1]
    return last.out, last.out_stride


@compiler(_nrt=False)
def train(
    program: Program,
    data: Rows,
    batches: np.ndarray,
    weights: np.ndarray,
    adam: Adam,
    updates: Updates,
) -> None:
    """Make one update for each row of `batches`."""
    instructions = program.instructions
    rows = program.rows
    values = program.values
    gradients = program.gradients
    size = batches.shape[1]
    outputs = _outputs(program)
    for batch in range(len(batches)):
        done = updates.done + batch
        for index in range(len(instructions)):
            op = instructions[index]
            if op.code == Code.DENSE and op.scratch != NONE:
                transpose(op, weights, values)
        for start in range(0, size, rows):
            picks = batches[batch][start : start + rows]
            _forward(program, data, picks, weights, 1 + done * size + start)
            for at in range(0, len(gradients) - LANES, LANES):
                store(gradients, at, splat(0))
            score(updates.loss, values, gradients, outputs, data, picks, 1 / size)
            coming = batches[batch][start + rows : start + 2 * rows]
            if not len(coming):
                coming = batches[min(batch + 1, len(batches) - 1)][:rows]
            _backward(program, data, picks, weights, adam.gradients, coming)
        update(weights, adam, updates.rates[batch], updates.decay, done + 1)


@compiler(_nrt=False)
def infer(
    program: Program,
    data: Rows,
    rows: np.ndarray,
    weights: np.ndarray,
    loss: int,
    results: np.ndarray,
) -> float:
    """Return the loss's sum over the rows; or, if `loss` is NONE, fill `results`."""
    values = program.values
    outputs = _outputs(program)
    first, stride = outputs
    summed = 0.0
    for start in range(0, len(rows), program.rows):
        picks = rows[start : start + program.rows]
        _forward(program, data, picks, weights, int64(0))
        if loss != NONE:
            summed += score(loss, values, values, outputs, data, picks, np.float64(0))
            continue
        for row in range(len(picks)):
            at = first + row * stride
            for column in range(results.shape[1]):
                results[start + row, column] = item(values, at + column)
    return summed
