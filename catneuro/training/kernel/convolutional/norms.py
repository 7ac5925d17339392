"""Batch normalisation or a plain bias, with a rectifier in the same pass.

A channel becomes `rectify((x - mean) * scale + bias)`, where the rectifier multiplies
negative numbers by `factor`: 0 is a ReLU, and 1 changes nothing. Without `statistics`,
the mean is 0 and the scale is 1.

The memory starts with one block for each block of rows, which holds 1 in the lanes that
have a row of their own, and 0 in the spare ones.
"""

import numpy as np

from catneuro.ops.constants import NORM_EPSILON, NORM_MOMENTUM
from catneuro.training.kernel.buffers import NONE
from catneuro.training.kernel.convolutional.instructions import Record, write
from catneuro.training.kernel.simd import (
    BLOCK,
    add_to_item,
    if_above,
    item,
    load_block,
    maximum,
    splat_block,
    store,
    total,
)
from catneuro_base.jit import compiler, inlined


@inlined
def _moments(
    memory: np.ndarray, plane: int, positions: int, rows: int
) -> tuple[float, float]:
    """The mean and variance of a plane.

    Sums are taken around the mean of its middle site, so that little cancels.
    """
    guess = total(load_block(memory, plane + positions // 2 * BLOCK)) / np.float32(
        BLOCK
    )
    summed = 0.0
    squared = 0.0
    for row in range(0, rows, BLOCK):
        first = plane + row * positions
        sums = splat_block(0)
        squares = splat_block(0)
        for at in range(first, first + positions * BLOCK, BLOCK):
            centred = load_block(memory, at) - guess
            sums += centred
            squares += centred * centred
        summed += total(sums * load_block(memory, row))
        squared += total(squares * load_block(memory, row))
    shift = summed / (rows * positions)
    return guess + shift, max(squared / (rows * positions) - shift * shift, 0.0)


@compiler(_nrt=False)
def normalise(
    op: Record, rows: int, weights: np.ndarray, memory: np.ndarray, training: bool
) -> None:
    """From `source` to `out`. Means and inverse deviations go to `scratch`."""
    size = op.out.sites * BLOCK
    positions = op.out.sites // -(-rows // BLOCK)
    count = rows * positions
    leak = op.factor
    for channel in range(op.out.channels):
        source = op.source.start + channel * op.source.step
        out = op.out.start + channel * op.out.step
        mean = 0.0
        scale = 1.0
        if op.statistics != NONE:
            mean_at = op.statistics + channel
            variance_at = mean_at + op.out.channels
            mean = item(weights, mean_at)
            variance = item(weights, variance_at)
            if training:
                batch_mean, batch_variance = _moments(memory, source, positions, rows)
                unbiased = batch_variance * count / max(count - 1, 1)
                add_to_item(weights, mean_at, NORM_MOMENTUM * (batch_mean - mean))
                add_to_item(weights, variance_at, NORM_MOMENTUM * (unbiased - variance))
                mean = batch_mean
                variance = batch_variance
            inverse = 1 / np.sqrt(variance + NORM_EPSILON)
            scale = inverse * item(weights, op.weights + channel)
            memory[op.scratch + 2 * channel] = mean
            memory[op.scratch + 2 * channel + 1] = inverse
        bias = item(weights, op.bias + channel) if op.bias != NONE else np.float32(0)
        for at in range(0, size, BLOCK):
            y = (load_block(memory, source + at) - mean) * scale + bias
            store(memory, out + at, maximum(y * leak, y))


@compiler(_nrt=False)
def normalise_backward(
    op: Record,
    rows: int,
    weights: np.ndarray,
    gradients: np.ndarray,
    memory: np.ndarray,
) -> None:
    """From the gradient in `source` to that in `out`. `other` was normalised."""
    size = op.out.sites * BLOCK
    positions = op.out.sites // -(-rows // BLOCK)
    leak = op.factor
    adds = op.adds
    for channel in range(op.out.channels):
        source = op.source.start + channel * op.source.step
        other = op.other.start + channel * op.other.step
        out = op.out.start + channel * op.out.step
        mean = 0.0
        inverse = 1.0
        scale = 1.0
        if op.statistics != NONE:
            mean = item(memory, op.scratch + 2 * channel)
            inverse = item(memory, op.scratch + 2 * channel + 1)
            scale = inverse * item(weights, op.weights + channel)
        bias = item(weights, op.bias + channel) if op.bias != NONE else np.float32(0)
        sums = splat_block(0)
        products = splat_block(0)
        for at in range(0, size, BLOCK):
            centred = load_block(memory, other + at) - mean
            gradient = load_block(memory, source + at)
            gradient = if_above(centred * scale + bias, 0, gradient, gradient * leak)
            sums += gradient
            products += gradient * centred
        if op.bias != NONE:
            add_to_item(gradients, op.bias + channel, total(sums))
        shift = 0.0
        tilt = 0.0
        if op.statistics != NONE:
            gain_gradient = total(products) * inverse
            add_to_item(gradients, op.weights + channel, gain_gradient)
            shift = total(sums) / (rows * positions)
            tilt = gain_gradient * inverse / (rows * positions)
        for row in range(0, rows, BLOCK):
            lane_scales = load_block(memory, row) * scale
            for at in range(row * positions, (row + BLOCK) * positions, BLOCK):
                centred = load_block(memory, other + at) - mean
                gradient = load_block(memory, source + at)
                gradient = if_above(
                    centred * scale + bias, 0, gradient, gradient * leak
                )
                gradient = (gradient - shift - centred * tilt) * lane_scales
                write(memory, out + at, gradient, adds)
