"""Layer and batch normalisation.

The gains are at `weights`, and the biases follow them. The forward passes leave each
mean and inverse deviation in `scratch`, for the backward passes.
"""

import numpy as np

from catneuro.ops.constants import NORM_EPSILON, NORM_MOMENTUM
from catneuro.training.kernel.instructions import Record
from catneuro.training.kernel.simd import (
    LANES,
    add_to,
    load,
    load_first,
    splat,
    sqrt,
    store,
    total,
)
from catneuro_base.jit import compiler


@compiler(_nrt=False)
def layer_norm_forward(
    op: Record, rows: int, weights: np.ndarray, values: np.ndarray
) -> None:
    stride = op.out_stride
    width = op.width
    for row in range(rows):
        source = op.source + row * stride
        sums = splat(0)
        squares = splat(0)
        for column in range(0, stride, LANES):
            sums += load_first(values, source + column, width - column, 0)
        mean = total(sums) / np.float32(width)
        for column in range(0, stride, LANES):
            centred = load_first(values, source + column, width - column, mean) - mean
            squares += centred * centred
        variance = total(squares) / np.float32(width)
        inverse = np.float32(1) / np.sqrt(variance + np.float32(NORM_EPSILON))
        values[op.scratch + 2 * row] = mean
        values[op.scratch + 2 * row + 1] = inverse
        for column in range(0, stride, LANES):
            gain = load(weights, op.weights + column)
            bias = load(weights, op.weights + stride + column)
            standard = (load(values, source + column) - mean) * inverse
            store(values, op.out + row * stride + column, standard * gain + bias)


@compiler(_nrt=False)
def layer_norm_backward(
    op: Record,
    rows: int,
    weights: np.ndarray,
    weight_gradients: np.ndarray,
    values: np.ndarray,
    gradients: np.ndarray,
) -> None:
    stride = op.out_stride
    width = op.width
    for row in range(rows):
        source = op.source + row * stride
        out = op.out + row * stride
        mean = values[op.scratch + 2 * row]
        inverse = values[op.scratch + 2 * row + 1]
        sums = splat(0)
        products = splat(0)
        for column in range(0, stride, LANES):
            gradient = load(gradients, out + column)
            standard = (load(values, source + column) - mean) * inverse
            add_to(weight_gradients, op.weights + column, gradient * standard)
            add_to(weight_gradients, op.weights + stride + column, gradient)
            scaled = gradient * load(weights, op.weights + column)
            sums += scaled
            products += scaled * standard
        shift = total(sums) / np.float32(width)
        slope = total(products) / np.float32(width)
        for column in range(0, stride, LANES):
            standard = (load(values, source + column) - mean) * inverse
            scaled = load(gradients, out + column) * load(weights, op.weights + column)
            by_source = (scaled - shift - standard * slope) * inverse
            add_to(gradients, source + column, by_source)
        for column in range(width, stride):  # the padding
            gradients[source + column] = 0


@compiler(_nrt=False)
def batch_norm_forward(
    op: Record, rows: int, weights: np.ndarray, values: np.ndarray, training: bool
) -> None:
    stride = op.out_stride
    for column in range(0, stride, LANES):
        source = op.source + column
        running = op.statistics + column
        mean = load(weights, running)
        variance = load(weights, running + stride)
        if training:
            sums = splat(0)
            squares = splat(0)
            for row in range(rows):
                sums += load(values, source + row * stride)
            old_mean = mean
            mean = sums / rows
            for row in range(rows):
                centred = load(values, source + row * stride) - mean
                squares += centred * centred
            add_to(weights, running, (mean - old_mean) * NORM_MOMENTUM)
            unbiased = squares / max(rows - 1, 1)
            add_to(weights, running + stride, (unbiased - variance) * NORM_MOMENTUM)
            variance = squares / rows
        inverse = 1 / sqrt(variance + NORM_EPSILON)
        store(values, op.scratch + column, mean)
        store(values, op.scratch + stride + column, inverse)
        scale = inverse * load(weights, op.weights + column)
        bias = load(weights, op.weights + stride + column)
        for row in range(rows):
            centred = load(values, source + row * stride) - mean
            store(values, op.out + column + row * stride, centred * scale + bias)


@compiler(_nrt=False)
def batch_norm_backward(
    op: Record,
    rows: int,
    weights: np.ndarray,
    weight_gradients: np.ndarray,
    values: np.ndarray,
    gradients: np.ndarray,
) -> None:
    stride = op.out_stride
    for column in range(0, stride, LANES):
        source = op.source + column
        out = op.out + column
        mean = load(values, op.scratch + column)
        inverse = load(values, op.scratch + stride + column)
        sums = splat(0)
        products = splat(0)
        for at in range(0, rows * stride, stride):
            gradient = load(gradients, out + at)
            sums += gradient
            products += gradient * (load(values, source + at) - mean) * inverse
        add_to(weight_gradients, op.weights + column, products)
        add_to(weight_gradients, op.weights + stride + column, sums)
        scale = inverse * load(weights, op.weights + column)
        shift = sums / rows
        slope = products * inverse / rows
        for at in range(0, rows * stride, stride):
            centred = load(values, source + at) - mean
            by_source = (load(gradients, out + at) - shift - centred * slope) * scale
            add_to(gradients, source + at, by_source)
