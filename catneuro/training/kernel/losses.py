"""The losses of one row, with their gradients.

Outputs whose target is NaN take no part.
"""

from typing import get_args

import numpy as np

from catneuro.data.rows import Loss, Rows
from catneuro.training.kernel.simd import (
    LANES,
    exp,
    if_above,
    if_number,
    item,
    largest,
    load,
    load_first,
    maximum,
    splat,
    store,
    total,
)
from catneuro_base.jit import compiler, inlined

LOSSES: tuple[Loss, ...] = get_args(Loss)
_DIVERGENCE, _CENTRED, _ABSOLUTE = map(
    LOSSES.index, ("divergence", "centred", "absolute")
)


@inlined
def _cross_entropy(
    values: np.ndarray,
    errors: np.ndarray,
    at: int,
    targets: np.ndarray,
    row: int,
    scale: float,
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
        sums = sums + odds
        products = products + if_number(target, target * shifted, 0)
    normaliser = total(sums)
    if scale == 0:
        return np.log(normaliser) - total(products)
    inverse = np.float32(1) / normaliser
    for column in range(0, width, LANES):
        target = load_first(targets, row * width + column, width - column, 0)
        store(
            errors,
            at + column,
            (load(errors, at + column) * inverse - if_number(target, target, 0))
            * scale,
        )
    return 0.0


@inlined
def _error(
    values: np.ndarray,
    errors: np.ndarray,
    at: int,
    targets: np.ndarray,
    row: int,
    scale: float,
    loss: int,
) -> float:
    width = targets.shape[1]
    counts = sums = squares = splat(0)
    for column in range(0, width, LANES):
        target = load_first(targets, row * width + column, width - column, np.nan)
        counts = counts + if_number(target, 1, 0)
        sums = sums + if_number(target, load(values, at + column) - target, 0)
    count = max(total(counts), np.float32(1))
    shift = total(sums) / count if loss == _CENTRED else np.float32(0)
    for column in range(0, width, LANES):
        target = load_first(targets, row * width + column, width - column, np.nan)
        miss = if_number(target, load(values, at + column) - target - shift, 0)
        factor = (
            if_above(miss, 0, 1, if_above(0, miss, -1, 0))
            if loss == _ABSOLUTE
            else miss
        )
        squares += miss * factor
        store(
            errors,
            at + column,
            factor * ((1 if loss == _ABSOLUTE else 2) * scale / count),
        )
    return total(squares) / count


@compiler(_nrt=False)
def score(
    loss: int,
    values: np.ndarray,
    errors: np.ndarray,
    out: tuple[int, int],
    data: Rows,
    picks: np.ndarray,
    scale: float,
) -> float:
    """With `scale` 0, the summed loss of the outputs at `out` (offset, stride).

    Else write its scaled gradient.
    """
    summed = 0.0
    for row in range(len(picks)):
        at = out[0] + row * out[1]
        sample_weight = (
            item(data.sample_weight, picks[row]) if data.sample_weight.shape[1] else 1.0
        )
        if loss == _DIVERGENCE:
            summed += sample_weight * _cross_entropy(
                values, errors, at, data.targets, picks[row], scale * sample_weight
            )
        else:
            summed += sample_weight * _error(
                values,
                errors,
                at,
                data.targets,
                picks[row],
                scale * sample_weight,
                loss,
            )
    return summed
