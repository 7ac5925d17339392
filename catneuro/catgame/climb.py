"""Local search from one point to the peak above it: the Domain source's gradient form.

A search is a generator. It yields points in the box [-1, 1] and is sent their fitness.
Higher fitness is better, and minus infinity marks a point that failed.
"""

from collections.abc import Callable, Generator
from typing import NamedTuple, TypeVar

import numpy as np

from catneuro.culture.society import Floats

Result = TypeVar("Result")
Search = Generator[Floats, Floats, Result]

_PROBE_STEP = 1e-7
_FIRST_STEP = 0.08
_LINE_ROUNDS = 10
_MOST_ITERATIONS = 200


class Solution(NamedTuple):
    """A point and its fitness."""

    x: Floats
    fitness: float


def _best_of(current: Solution, points: Floats) -> Search[Solution]:
    fitness = yield points
    best = fitness.argmax()
    if fitness[best] > current.fitness:
        return Solution(points[best], fitness[best])
    return current


def _gradient(current: Solution, axes: Floats) -> Search[Floats]:
    """Forward differences along the rows of `axes`.

    Slopes that lead out of the box, or to failure, count as flat.
    """
    offsets = np.where(axes @ current.x + _PROBE_STEP <= 1, _PROBE_STEP, -_PROBE_STEP)
    fitness = yield current.x + axes * offsets[:, None]
    slopes = (fitness - current.fitness) / offsets
    gradient = np.where(np.isfinite(slopes), slopes, 0.0) @ axes
    return np.where(current.x * np.sign(gradient) >= 1, 0.0, gradient)


def _line_search(
    start: Solution, step: Floats, predicted_gain: float, patience: int
) -> Search[Solution]:
    """The best point found along `step`.

    `predicted_gain` is what the slope at `start` predicts for one whole step. The ratio
    of the actual gain to it locates the top: at one place if the peak is round (a
    parabola), and at another if it is sharp (a cone). Both places are tried.
    """
    best = start
    length = 1.0
    overshot = False
    for _ in range(_LINE_ROUNDS):
        point = np.clip(start.x + length * step, -1, 1)
        fitness = (yield point[None])[0]
        ratio = max((fitness - start.fitness) / (length * predicted_gain), -10.0)
        if fitness > best.fitness:
            best = Solution(point, fitness)
        if ratio > 0.9 and not overshot:  # still on the straight part of the slope
            length *= 2.5
            continue
        if ratio > 0.9 or 0.45 < ratio < 0.55:  # a half is the top of a parabola
            break
        round_top = length / (2 - 2 * ratio)
        sharp_top = length * (1 + ratio) / 2
        lengths = [round_top, sharp_top] if sharp_top > 0 else [round_top]
        best = yield from _best_of(
            best, np.clip(start.x + np.outer(lengths, step), -1, 1)
        )
        patience -= 1
        if best is not start or patience == 0:
            break
        length = min(lengths) / 4
        overshot = True
    return best


def _bfgs_update(
    inverse_hessian: Floats | None, moved: Floats, turned: Floats
) -> Floats | None:
    """The estimate after a step of `moved`, over which the gradient fell by `turned`.

    It is left as it is where the surface does not curve as a peak should.
    """
    agreement = moved @ turned
    if not agreement > 1e-3 * np.sqrt((moved @ moved) * (turned @ turned)):
        return inverse_hessian
    identity = np.eye(len(moved))
    if inverse_hessian is None:
        inverse_hessian = identity * agreement / (turned @ turned)
    projection = identity - np.outer(moved, turned) / agreement
    correction = np.outer(moved, moved) / agreement
    return projection @ inverse_hessian @ projection.T + correction


def _ascend(
    current: Solution,
    axes: Floats,
    is_enough: Callable[[Solution, float], bool],
    patience: int,
) -> Search[Solution]:
    """BFGS along `axes`, with plain gradient steps until it has seen curvature."""
    inverse_hessian = None
    previous = None
    reach = _FIRST_STEP
    for _ in range(_MOST_ITERATIONS):
        gradient = yield from _gradient(current, axes)
        steepness = np.sqrt(gradient @ gradient)
        if not 0 < steepness < np.inf:
            break
        if previous is not None:
            previous_x, previous_gradient = previous
            inverse_hessian = _bfgs_update(
                inverse_hessian, current.x - previous_x, previous_gradient - gradient
            )
        if inverse_hessian is None:
            step = gradient * (reach / steepness)
        else:
            step = inverse_hessian @ gradient
        predicted_gain = float(step @ gradient)
        if not 0 < predicted_gain < np.inf:
            break
        previous = (current.x, gradient)
        higher = yield from _line_search(current, step, predicted_gain, patience)
        gain = higher.fitness - current.fitness
        reach = np.abs(higher.x - current.x).max()
        current = higher
        if reach < _PROBE_STEP or is_enough(current, gain):
            break
    return current


def climb(
    current: Solution,
    units: Floats,
    is_enough: Callable[[Solution, float], bool],
    patience: int,
) -> Search[Solution]:
    """Climb to the top, or until `is_enough(current, last gain)`.

    A line search gives up after `patience` failures.

    Axes with a step in `units` are integers: they are walked, not differentiated.
    """
    axes = np.eye(len(units))[units == 0]
    strides = np.diag(units)[units > 0]
    for _ in range(_MOST_ITERATIONS):
        if len(axes):
            current = yield from _ascend(current, axes, is_enough, patience)
        if not len(strides):
            break
        before = current
        current = yield from _best_of(
            current, np.clip(current.x + np.vstack([strides, -strides]), -1, 1)
        )
        if current is before:
            break
    return current
