"""Carries out a plan's instructions for one batch after another."""

from typing import NamedTuple

import numpy as np

from catneuro.data.rows import Rows
from catneuro.training.kernel.adam import Adam, Updates, update
from catneuro.training.kernel.convolutional.batches import (
    gather,
    report,
    start_backward,
)
from catneuro.training.kernel.convolutional.entries import activate, copy, draw_mask
from catneuro.training.kernel.convolutional.instructions import Code
from catneuro.training.kernel.convolutional.norms import normalise, normalise_backward
from catneuro.training.kernel.convolutional.pooling import pool, pool_backward
from catneuro.training.kernel.convolutional.products import (
    convolve,
    convolve_depthwise,
    kernel_gradient,
)
from catneuro_base.jit import compiler


class Program(NamedTuple):
    """A plan, with the memory to run it in. Only one thread may use it at a time.

    Attributes:
        instructions: An array of `INSTRUCTION`.
        tables: The links of all its windows.
        memory: The values and their gradients.
        rows: The rows in a batch.
        training: Whether it trains, or only predicts.
    """

    instructions: np.ndarray
    tables: np.ndarray
    memory: np.ndarray
    rows: int
    training: bool


@compiler(_nrt=False)
def run(
    program: Program,
    data: Rows,
    batches: np.ndarray,
    weights: np.ndarray,
    adam: Adam,
    updates: Updates,
    results: np.ndarray,
) -> None:
    """Each row of `batches` holds row numbers of the data, filled up to whole blocks.

    `results` has the axes batch, row and output. Training needs room for only one batch
    in it, and predicting needs no `adam` or `updates` but empty ones.
    """
    instructions, tables, memory, rows, training = program
    for batch in range(len(batches)):
        picks = batches[batch]
        outputs = results[0 if training else batch]
        count = updates.done + batch + 1
        for index in range(len(instructions)):
            op = instructions[index]
            if op.code == Code.GATHER:
                gather(op, data.dense, picks, memory)
            elif op.code == Code.COPY:
                copy(op, memory)
            elif op.code == Code.DRAW_MASK:
                draw_mask(op, memory, count)
            elif op.code == Code.ACTIVATE:
                activate(op, memory)
            elif op.code == Code.NORMALISE:
                normalise(op, rows, weights, memory, training)
            elif op.code == Code.NORMALISE_BACKWARD:
                normalise_backward(op, rows, weights, adam.gradients, memory)
            elif op.code == Code.CONVOLVE and op.depthwise:
                convolve_depthwise(op, tables, weights, memory)
            elif op.code == Code.CONVOLVE:
                convolve(op, tables, weights, memory)
            elif op.code == Code.KERNEL_GRADIENT:
                kernel_gradient(op, tables, adam.gradients, memory)
            elif op.code == Code.POOL:
                pool(op, tables, memory)
            elif op.code == Code.POOL_BACKWARD:
                pool_backward(op, tables, memory)
            elif op.code == Code.REPORT:
                report(op, rows, memory, outputs)
            elif op.code == Code.START_BACKWARD:
                start_backward(op, updates.loss, data, picks[:rows], memory, outputs)
            elif op.code == Code.UPDATE:
                update(weights, adam, updates.rates[batch], updates.decay, count)
