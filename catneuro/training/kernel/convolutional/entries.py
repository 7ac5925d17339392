"""The instructions that work on each entry by itself."""

import numpy as np

from catneuro.training.kernel.activations import activation, slope
from catneuro.training.kernel.buffers import NONE
from catneuro.training.kernel.convolutional.instructions import Record, write
from catneuro.training.kernel.simd import (
    BLOCK,
    LANES,
    if_above,
    load,
    load_block,
    noise,
    splat_block,
    store,
)
from catneuro_base.jit import compiler


@compiler(_nrt=False)
def copy(op: Record, memory: np.ndarray) -> None:
    """Copy `source` to `out`, times `other` if it has that. No source means zeros."""
    size = op.out.sites * BLOCK
    has_source = op.source.start != NONE
    has_other = op.other.start != NONE
    adds = op.adds
    for channel in range(op.out.channels):
        source = op.source.start + channel * op.source.step
        other = op.other.start + channel * op.other.step
        out = op.out.start + channel * op.out.step
        for at in range(0, size, BLOCK):
            x = load_block(memory, source + at) if has_source else splat_block(0)
            if has_other:
                x = x * load_block(memory, other + at)
            write(memory, out + at, x, adds)


@compiler(_nrt=False)
def draw_mask(op: Record, memory: np.ndarray, seed: int) -> None:
    """Fill `out` with zeros at the rate `factor`, and else so that its mean is one."""
    rate = op.factor
    for channel in range(op.out.channels):
        out = op.out.start + channel * op.out.step
        for at in range(out, out + op.out.sites * BLOCK, LANES):
            draws = noise(seed * 0x9E3779B1 + at)
            store(memory, at, if_above(rate, draws, 0, 1 / (1 - rate)))


@compiler(_nrt=False)
def activate(op: Record, memory: np.ndarray) -> None:
    """Apply `function` to `source`. If it has `other`, the slopes go there."""
    size = op.out.sites * BLOCK
    function = op.function
    has_other = op.other.start != NONE
    for channel in range(op.out.channels):
        source = op.source.start + channel * op.source.step
        other = op.other.start + channel * op.other.step
        out = op.out.start + channel * op.out.step
        for at in range(0, size, LANES):
            x = load(memory, source + at)
            y = activation(function, x)
            store(memory, out + at, y)
            if has_other:
                store(memory, other + at, slope(function, x, y))
