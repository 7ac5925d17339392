"""The losses, and their gradients by the outputs. A loss is known by its number.

A row's outputs start at the offset `at` of `values`, and their gradients go to the same
offset of `gradients`. Outputs whose target is NaN take no part.
"""

from typing import get_args

import numpy as np

from catneuro.data.rows import Loss, Rows
from catneuro.training.kernel.simd import (
    LANES,
    Vector,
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

_DIVERGENCE = LOSSES.index("divergence")
_CENTRED = LOSSES.index("centred")
_ABSOLUTE = LOSSES.index("absolute")
_LOGISTIC = LOSSES.index("logistic")
# Marks an output that takes no part among the others, which are shifted to at most 0.
_IGNORED = 1.0


@inlined
def _targets(targets: np.ndarray, row: int, column: int) -> Vector:
    """A row's targets from that column on, with NaN beyond the last."""
    width = targets.shape[1]
    return load_first(targets, row * width + column, width - column, np.nan)


@inlined
def _sample_weight(data: Rows, row: int) -> float:
    return item(data.sample_weight, row) if data.sample_weight.shape[1] else 1.0


@inlined
def _cross_entropies(
    values: np.ndarray,
    gradients: np.ndarray,
    outputs: tuple[int, int],
    data: Rows,
    picks: np.ndarray,
    scale: float,
) -> float:
    """It takes all rows through each stage in turn, so that the CPU overlaps them."""
    first, stride = outputs
    targets = data.targets
    width = targets.shape[1]
    summed = 0.0
    for place in range(len(picks)):
        at = first + place * stride
        row = item(picks, place)
        tops = splat(-np.inf)
        for column in range(0, width, LANES):
            target = _targets(targets, row, column)
            tops = maximum(tops, if_number(target, load(values, at + column), -np.inf))
        top = largest(tops)
        products = splat(0)
        for column in range(0, width, LANES):
            target = _targets(targets, row, column)
            shifted = load(values, at + column) - top
            store(gradients, at + column, if_number(target, shifted, _IGNORED))
            products += if_number(target, target * shifted, 0)
        if scale == 0:
            summed -= _sample_weight(data, row) * total(products)
    for column in range(0, width, LANES):
        for at in range(first + column, first + len(picks) * stride, stride):
            shifted = load(gradients, at)
            store(gradients, at, if_above(shifted, 0, 0, exp(shifted)))
    for place in range(len(picks)):
        at = first + place * stride
        row = item(picks, place)
        weight = _sample_weight(data, row)
        sums = splat(0)
        for column in range(0, width, LANES):
            sums += load(gradients, at + column)
        if scale == 0:
            summed += weight * np.log(total(sums))
            continue
        inverse = np.float32(1) / total(sums)
        for column in range(0, width, LANES):
            target = _targets(targets, row, column)
            error = load(gradients, at + column) * inverse - if_number(
                target, target, 0
            )
            store(gradients, at + column, error * (scale * weight))
    return summed


@inlined
def _mean_error(
    values: np.ndarray,
    gradients: np.ndarray,
    at: int,
    targets: np.ndarray,
    row: int,
    scale: float,
    loss: int,
) -> float:
    """The squared, the centred or the absolute error."""
    width = targets.shape[1]
    counts = splat(0)
    errors = splat(0)
    for column in range(0, width, LANES):
        target = _targets(targets, row, column)
        counts += if_number(target, 1, 0)
        errors += if_number(target, load(values, at + column) - target, 0)
    count = max(total(counts), np.float32(1))
    shift = total(errors) / count if loss == _CENTRED else np.float32(0)
    sizes = splat(0)
    for column in range(0, width, LANES):
        target = _targets(targets, row, column)
        error = if_number(target, load(values, at + column) - target - shift, 0)
        if loss == _ABSOLUTE:
            sign = if_above(error, 0, 1, if_above(0, error, -1, 0))
            sizes += error * sign
            store(gradients, at + column, sign * (scale / count))
        else:
            sizes += error * error
            store(gradients, at + column, error * (2 * scale / count))
    return total(sizes) / count


@inlined
def _logistic(
    values: np.ndarray,
    gradients: np.ndarray,
    at: int,
    targets: np.ndarray,
    row: int,
    scale: float,
) -> float:
    """The mean cross-entropy of the outputs' sigmoids."""
    width = targets.shape[1]
    counts = splat(0)
    for column in range(0, width, LANES):
        counts += if_number(_targets(targets, row, column), 1, 0)
    count = max(total(counts), np.float32(1))
    summed = 0.0
    if scale == 0:
        for column in range(width):
            wanted = item(targets, row * width + column)
            logit = item(values, at + column)
            if not np.isnan(wanted):
                summed += (np.logaddexp(0.0, logit) - wanted * logit) / count
        return summed
    for column in range(0, width, LANES):
        target = _targets(targets, row, column)
        probability = 1 / (1 + exp(0 - load(values, at + column)))
        error = if_number(target, probability - target, 0)
        store(gradients, at + column, error * (scale / count))
    return summed


@compiler(_nrt=False)
def score(
    loss: int,
    values: np.ndarray,
    gradients: np.ndarray,
    outputs: tuple[int, int],
    data: Rows,
    picks: np.ndarray,
    scale: float,
) -> float:
    """Write the loss's gradient times `scale`; or, if that is 0, return the loss's sum.

    `outputs` is the offset of the first row's outputs, and the stride from row to row.
    `picks` holds those rows' numbers in the data. `gradients` may be `values` itself.
    """
    if loss == _DIVERGENCE:
        return _cross_entropies(values, gradients, outputs, data, picks, scale)
    first, stride = outputs
    targets = data.targets
    summed = 0.0
    for place in range(len(picks)):
        at = first + place * stride
        row = item(picks, place)
        weight = _sample_weight(data, row)
        factor = scale * weight
        if loss == _LOGISTIC:
            value = _logistic(values, gradients, at, targets, row, factor)
        else:
            value = _mean_error(values, gradients, at, targets, row, factor, loss)
        summed += weight * value
    return summed
