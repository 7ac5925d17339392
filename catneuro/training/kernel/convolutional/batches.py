"""The two ends of a network, where rows of data are turned into lanes and back."""

import numpy as np

from catneuro.data.rows import Rows
from catneuro.training.kernel.convolutional.instructions import Record
from catneuro.training.kernel.losses import score
from catneuro.training.kernel.simd import BLOCK, LANES, item, transpose_square
from catneuro_base.jit import compiler, int64


@compiler(_nrt=False)
def gather(
    op: Record, dense: np.ndarray, picks: np.ndarray, memory: np.ndarray
) -> None:
    """Copy the rows `picks`, which fill whole blocks, to `out`."""
    positions = op.out.sites * BLOCK // len(picks)
    in_squares = positions - positions % LANES
    for row in range(0, len(picks), LANES):
        rows = picks[row : row + LANES]
        first_site = op.out.start + row // BLOCK * positions * BLOCK + row % BLOCK
        for channel in range(op.out.channels):
            out = first_site + channel * op.out.step
            first_column = channel * positions
            for position in range(0, in_squares, LANES):
                at = out + position * BLOCK
                transpose_square(
                    dense, rows, first_column + position, memory, at, BLOCK
                )
            for lane in range(LANES):
                source = item(rows, lane) * dense.shape[1] + first_column
                for position in range(in_squares, positions):
                    at = np.uint64(out + position * BLOCK + lane)
                    memory[at] = item(dense, source + position)


@compiler(_nrt=False)
def report(op: Record, rows: int, memory: np.ndarray, results: np.ndarray) -> None:
    """Copy the flat value `source` to the first rows of `results`."""
    for channel in range(op.source.channels):
        source = op.source.start + channel * op.source.step
        for row in range(rows):
            results[row, channel] = item(memory, source + row)


@compiler(_nrt=False)
def start_backward(
    op: Record,
    loss: int,
    data: Rows,
    picks: np.ndarray,
    memory: np.ndarray,
    results: np.ndarray,
) -> None:
    """Write to `out` the gradient of the mean loss of `results`, which it uses up."""
    outputs = (int64(0), results.shape[1])
    score(loss, results, results, outputs, data, picks, 1 / len(picks))
    for channel in range(op.out.channels):
        out = op.out.start + channel * op.out.step
        for row in range(op.out.sites * BLOCK):
            gradient = results[row, channel] if row < len(picks) else np.float32(0)
            memory[np.uint64(out + row)] = gradient
