"""The AdamW update, over flat buffers."""

from typing import NamedTuple

import numpy as np

from catneuro.training.kernel.simd import LANES, if_above, load, splat, sqrt, store
from catneuro.training.step import ADAM_BETAS, ADAM_EPSILON
from catneuro_base.jit import compiler

# The moments of a weight that rarely gets a gradient would decay into denormal
# numbers, which are very slow. Below these sizes they become zero.
_SMALLEST_MEAN = 1e-20
_SMALLEST_SQUARE = 1e-30


class Adam(NamedTuple):
    """Three buffers with the layout of the learned weights.

    Attributes:
        gradients: The gradients of the present batch, which backward passes add to.
        means: Their running means.
        squares: The running means of their squares.
    """

    gradients: np.ndarray
    means: np.ndarray
    squares: np.ndarray


class Updates(NamedTuple):
    """How to train.

    Attributes:
        loss: The loss's number.
        rates: The learning rate for each batch.
        decay: The weight decay.
        done: How many updates came before.
    """

    loss: int
    rates: np.ndarray
    decay: float
    done: int


@compiler(_nrt=False)
def update(
    weights: np.ndarray, adam: Adam, rate: float, decay: float, count: int
) -> None:
    """Make update number `count`, counted from 1, and clear the gradients."""
    first, second = ADAM_BETAS
    step = rate / (1 - first**count)
    unbias = 1 / np.sqrt(1 - second**count)
    keep = 1 - rate * decay
    for at in range(0, len(adam.gradients) - LANES, LANES):
        gradient = load(adam.gradients, at)
        mean = load(adam.means, at) * first + gradient * (1 - first)
        square = load(adam.squares, at) * second + gradient * gradient * (1 - second)
        change = mean * step / (sqrt(square) * unbias + ADAM_EPSILON)
        store(weights, at, load(weights, at) * keep - change)
        if_negative = if_above(-_SMALLEST_MEAN, mean, mean, 0)
        store(adam.means, at, if_above(mean, _SMALLEST_MEAN, mean, if_negative))
        store(adam.squares, at, if_above(_SMALLEST_SQUARE, square, 0, square))
        store(adam.gradients, at, splat(0))
