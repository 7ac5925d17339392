"""The losses of one row, with their gradients. Outputs whose target is NaN take no part."""

from typing import get_args

import numpy as np

from catneuro.data.rows import Loss
from catneuro.training.kernel.simd import LANES, exp, if_number, largest, load, load_first, maximum, splat, store, total
from catneuro_jit import compiler, inlined

LOSSES: tuple[Loss, ...] = get_args(Loss)
_DIVERGENCE, _CENTRED = LOSSES.index("divergence"), LOSSES.index("centred")


@inlined
def _cross_entropy(
    values: np.ndarray, errors: np.ndarray, at: int, targets: np.ndarray, row: int, scale: float
) -> float:
    width = targets.shape[1]
    tops = splat(-np.inf)
    for column in range(0, width, LANES):
        target = load_first(targets, row * width + column, width - column, np.nan)
        tops = maximum(tops, if_number(target, load(values, at + column), -np.inf))
    top = largest(tops)
    sums = products = splat(0)
    for column in range(0, width, LANES):
        target = load_first(targets, row * width + column, width - column, np.nan)
        shifted = load(values, at + column) - top
        odds = if_number(target, exp(shifted), 0)
        store(errors, at + column, odds)
        sums, products = sums + odds, products + if_number(target, target * shifted, 0)
    normaliser = total(sums)
    if scale == 0:
        return np.log(normaliser) - total(products)
    inverse = np.float32(1) / normaliser
    for column in range(0, width, LANES):
        target = load_first(targets, row * width + column, width - column, 0)
        store(errors, at + column, (load(errors, at + column) * inverse - if_number(target, target, 0)) * scale)
    return 0.0


@inlined
def _squared_error(
    values: np.ndarray, errors: np.ndarray, at: int, targets: np.ndarray, row: int, scale: float, centred: bool
) -> float:
    width = targets.shape[1]
    counts = sums = squares = splat(0)
    for column in range(0, width, LANES):
        target = load_first(targets, row * width + column, width - column, np.nan)
        counts, sums = counts + if_number(target, 1, 0), sums + if_number(target, load(values, at + column) - target, 0)
    count = max(total(counts), np.float32(1))
    shift = total(sums) / count if centred else np.float32(0)
    for column in range(0, width, LANES):
        target = load_first(targets, row * width + column, width - column, np.nan)
        miss = if_number(target, load(values, at + column) - target - shift, 0)
        squares += miss * miss
        store(errors, at + column, miss * (2 * scale / count))
    return total(squares) / count


@compiler(_nrt=False)
def score(
    loss: int,
    values: np.ndarray,
    errors: np.ndarray,
    out: tuple[int, int],
    targets: np.ndarray,
    picks: np.ndarray,
    scale: float,
) -> float:
    """With `scale` 0, the summed loss of the outputs at `out` (offset, stride). Else write its scaled gradient."""
    summed = 0.0
    for row in range(len(picks)):
        at = out[0] + row * out[1]
        if loss == _DIVERGENCE:
            summed += _cross_entropy(values, errors, at, targets, picks[row], scale)
        else:
            summed += _squared_error(values, errors, at, targets, picks[row], scale, loss == _CENTRED)
    return summed
