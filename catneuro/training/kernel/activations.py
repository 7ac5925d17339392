"""Activation functions and their slopes. A function is known by its number."""

from typing import get_args

from catneuro.ops.constants import LEAKY_SLOPE, Activation
from catneuro.training.kernel.simd import Vector, exp, if_above, maximum, splat
from catneuro_base.jit import inlined

FUNCTIONS: tuple[Activation, ...] = get_args(Activation)

_RELU = FUNCTIONS.index("relu")
_LEAKY_RELU = FUNCTIONS.index("leaky_relu")
_ELU = FUNCTIONS.index("elu")
_SIGMOID = FUNCTIONS.index("sigmoid")
_TANH = FUNCTIONS.index("tanh")
_SILU = FUNCTIONS.index("silu")
_NEAR_ZERO = 1e-14  # for a square


@inlined
def _sigmoid(x: Vector) -> Vector:
    return 1 / (1 + exp(0 - x))


@inlined
def activation(function: int, x: Vector) -> Vector:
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
    if function == _SILU:
        return x * _sigmoid(x)
    return x


@inlined
def slope(function: int, x: Vector, y: Vector) -> Vector:
    """The derivative at `x`, where the function's value is `y`."""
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
    if function == _SILU:
        sigmoid = if_above(x * x, _NEAR_ZERO, y / x, 0.5)
        return y + sigmoid * (1 - y)
    return splat(1)
