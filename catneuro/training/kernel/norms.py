"""Layer and batch normalisation.

The forward passes leave each mean and inverse deviation in the scratch room.
"""

from typing import Any

import numpy as np

from catneuro.ops.norm import NORM_EPSILON, NORM_MOMENTUM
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
    op: Any, rows: int, weights: np.ndarray, values: np.ndarray
) -> None:
    stride = op.out_stride
    width = op.width
    for row in range(rows):
        source = op.source + row * stride
        sums = squares = splat(0)
        for column in range(0, stride, LANES):
            sums += load_first(values, source + column, width - column, 0)
        mean = total(sums) / np.float32(width)
        for column in range(0, stride, LANES):
            centred = load_first(values, source + column, width - column, mean) - mean
            squares += centred * centred
        inverse = np.float32(1) / np.sqrt(
            total(squares) / np.float32(width) + np.float32(NORM_EPSILON)
        )
        values[op.scratch + 2 * row] = mean
        values[op.scratch + 2 * row + 1] = inverse
        for column in range(0, stride, LANES):
            gain = load(weights, op.weights + column)
            bias = load(weights, op.weights + stride + column)
            store(
                values,
                op.out + row * stride + column,
                (load(values, source + column) - mean) * inverse * gain + bias,
            )


@compiler(_nrt=False)
def layer_norm_backward(
    op: Any,
    rows: int,
    weights: np.ndarray,
    gradients: np.ndarray,
    values: np.ndarray,
    errors: np.ndarray,
) -> None:
    stride = op.out_stride
    width = op.width
    for row in range(rows):
        source = op.source + row * stride
        out = op.out + row * stride
        mean = values[op.scratch + 2 * row]
        inverse = values[op.scratch + 2 * row + 1]
        sums = products = splat(0)
        for column in range(0, stride, LANES):
            error = load(errors, out + column)
            standard = (load(values, source + column) - mean) * inverse
            add_to(gradients, op.weights + column, error * standard)
            add_to(gradients, op.weights + stride + column, error)
            scaled = error * load(weights, op.weights + column)
            sums = sums + scaled
            products = products + scaled * standard
        shift = total(sums) / np.float32(width)
        slope = total(products) / np.float32(width)
        for column in range(0, stride, LANES):
            standard = (load(values, source + column) - mean) * inverse
            scaled = load(errors, out + column) * load(weights, op.weights + column)
            add_to(
                errors, source + column, (scaled - shift - standard * slope) * inverse
            )
        for column in range(width, stride):
            errors[source + column] = 0


@compiler(_nrt=False)
def batch_norm_forward(
    op: Any, rows: int, weights: np.ndarray, values: np.ndarray, training: int
) -> None:
    stride = op.out_stride
    for column in range(0, stride, LANES):
        source = op.source + column
        running = op.other + column
        mean = load(weights, running)
        variance = load(weights, running + stride)
        if training:
            sums = squares = splat(0)
            for row in range(rows):
                sums += load(values, source + row * stride)
            old_mean = mean
            mean = sums / rows
            for row in range(rows):
                centred = load(values, source + row * stride) - mean
                squares += centred * centred
            add_to(weights, running, (mean - old_mean) * NORM_MOMENTUM)
            add_to(
                weights,
                running + stride,
                (squares / max(rows - 1, 1) - variance) * NORM_MOMENTUM,
            )
            variance = squares / rows
        inverse = 1 / sqrt(variance + NORM_EPSILON)
        store(values, op.scratch + column, mean)
        store(values, op.scratch + stride + column, inverse)
        scale = inverse * load(weights, op.weights + column)
        bias = load(weights, op.weights + stride + column)
        for row in range(rows):
            store(
                values,
                op.out + column + row * stride,
                (load(values, source + row * stride) - mean) * scale + bias,
            )


@compiler(_nrt=False)
def batch_norm_backward(
    op: Any,
    rows: int,
    weights: np.ndarray,
    gradients: np.ndarray,
    values: np.ndarray,
    errors: np.ndarray,
) -> None:
    stride = op.out_stride
    for column in range(0, stride, LANES):
        source = op.source + column
        out = op.out + column
        mean = load(values, op.scratch + column)
        inverse = load(values, op.scratch + stride + column)
        sums = products = splat(0)
        for at in range(0, rows * stride, stride):
            error = load(errors, out + at)
            sums = sums + error
            products = products + error * (load(values, source + at) - mean) * inverse
        add_to(gradients, op.weights + column, products)
        add_to(gradients, op.weights + stride + column, sums)
        scale = inverse * load(weights, op.weights + column)
        shift = sums / rows
        slope = products * inverse / rows
        for at in range(0, rows * stride, stride):
            centred = load(values, source + at) - mean
            add_to(
                errors,
                source + at,
                (load(errors, out + at) - shift - centred * slope) * scale,
            )
