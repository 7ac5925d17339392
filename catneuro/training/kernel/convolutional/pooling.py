"""Pooling and its gradient. A global pool is one whose window covers everything.

For a maximum, `other` records which tap won. A mean has no `other`.
"""

import numpy as np

from catneuro.training.kernel.buffers import NONE
from catneuro.training.kernel.convolutional.instructions import Record, write
from catneuro.training.kernel.convolutional.links import link_range
from catneuro.training.kernel.simd import (
    BLOCK,
    if_above,
    item,
    load_block,
    maximum,
    splat_block,
    store,
)
from catneuro_base.jit import compiler


@compiler(_nrt=False)
def pool(op: Record, tables: np.ndarray, memory: np.ndarray) -> None:
    """Pool `source` into `out`. Of equal maxima the first wins, as in PyTorch."""
    table = op.links
    is_mean = op.other.start == NONE
    share = 1 / op.taps
    for channel in range(op.out.channels):
        source = op.source.start + channel * op.source.step
        out = op.out.start + channel * op.out.step
        winners = op.other.start + channel * op.other.step
        for site in range(op.out.sites):
            if is_mean:
                sums = splat_block(0)
                for link in link_range(tables, table, site):
                    sums += load_block(memory, source + item(tables, link))
                store(memory, out + site * BLOCK, sums * share)
                continue
            top = splat_block(-np.inf)
            winner = splat_block(0)
            poison = splat_block(0)  # NaN, if any tap is not finite
            for link in link_range(tables, table, site):
                x = load_block(memory, source + item(tables, link))
                winner = if_above(x, top, item(tables, link + 1), winner)
                top = maximum(x, top)
                poison += x * 0
            store(memory, out + site * BLOCK, top + poison)
            store(memory, winners + site * BLOCK, winner)


@compiler(_nrt=False)
def pool_backward(op: Record, tables: np.ndarray, memory: np.ndarray) -> None:
    """From the gradient in `source` to that in `out`, by the backward links."""
    table = op.links
    is_mean = op.other.start == NONE
    share = 1 / op.taps if is_mean else 1.0
    adds = op.adds
    for channel in range(op.out.channels):
        source = op.source.start + channel * op.source.step
        out = op.out.start + channel * op.out.step
        winners = op.other.start + channel * op.other.step
        for site in range(op.out.sites):
            sums = splat_block(0)
            for link in link_range(tables, table, site):
                gradient = load_block(memory, source + item(tables, link))
                if not is_mean:
                    winner = load_block(memory, winners + item(tables, link))
                    distance = winner - item(tables, link + 1)
                    gradient = if_above(distance * distance, 0, 0, gradient)
                sums += gradient
            write(memory, out + site * BLOCK, sums * share, adds)
