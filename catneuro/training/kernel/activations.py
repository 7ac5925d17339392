"""Activation functions and their slopes."""

from typing import Any

import numpy as np

from catneuro.ops.activation import LEAKY_SLOPE
from catneuro.training.kernel.plan import FUNCTIONS
from catneuro.training.kernel.simd import (
    LANES,
    Vector,
    add_to,
    exp,
    if_above,
    load,
    maximum,
    splat,
    store,
)
from catneuro_base.jit import compiler, inlined

_RELU, _LEAKY_RELU, _ELU, _SIGMOID, _TANH, _SILU = map(
    FUNCTIONS.index, ("relu", "leaky_relu", "elu", "sigmoid", "tanh", "silu")
)


@inlined
def _sigmoid(x: Vector) -> Vector:
    return 1 / (1 + exp(0 - x))


@inlined
def _apply(function: int, x: Vector) -> Vector:
    if function == _RELU:
        return maximum(0, x)
    if function == _LEAKY_RELU:
        return maximum(x * LEAKY_SLOPE, x)
    if function == _ELU:
        return if_above(x, 0, x, exp(x) - 1)
    if function == _SIGMOID:
        return _sigmoid(x)
    if function == _TANH:
        return 2 * _sigmoid(2 * x) - 1
    return x * _sigmoid(x) if function == _SILU else x


@inlined
def _slope(function: int, x: Vector, y: Vector) -> Vector:
    if function == _RELU:
        return if_above(x, 0, 1, 0)
    if function == _LEAKY_RELU:
        return if_above(x, 0, 1, LEAKY_SLOPE)
    if function == _ELU:
        return if_above(x, 0, 1, y + 1)
    if function == _SIGMOID:
        return y * (1 - y)
    if function == _TANH:
        return 1 - y * y
    return y + _sigmoid(x) * (1 - y) if function == _SILU else splat(1)


@compiler(_nrt=False)
def activate_forward(op: Any, rows: int, values: np.ndarray) -> None:
    function = op.other
    source = op.source
    out = op.out
    for at in range(0, rows * op.out_stride, LANES):
        store(values, out + at, _apply(function, load(values, source + at)))


@compiler(_nrt=False)
def activate_backward(
    op: Any, rows: int, values: np.ndarray, errors: np.ndarray
) -> None:
    function = op.other
    source = op.source
    out = op.out
    for at in range(0, rows * op.out_stride, LANES):
        slope = _slope(function, load(values, source + at), load(values, out + at))
        add_to(errors, source + at, load(errors, out + at) * slope)
