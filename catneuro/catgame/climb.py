"""Domain knowledge with self-adapting steps: a climb from one point to the peak above
it.

Higher is better.

Searches are generators. They yield points in the box [-1, 1], and are sent their
fitness, minus infinity on failure.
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


class Spot(NamedTuple):
    x: Floats
    fitness: float


def _best_of(spot: Spot, points: Floats) -> Search[Spot]:
    fitness = yield points
    best = fitness.argmax()
    return Spot(points[best], fitness[best]) if fitness[best] > spot.fitness else spot


def _gradient(spot: Spot, axes: Floats) -> Search[Floats]:
    """Forward differences along the rows of `axes`.

    Slopes that lead out of the box, or to failure, count as flat.
    """
    offsets = np.where(axes @ spot.x + _PROBE_STEP <= 1, _PROBE_STEP, -_PROBE_STEP)
    slopes = ((yield spot.x + axes * offsets[:, None]) - spot.fitness) / offsets
    gradient = np.where(np.isfinite(slopes), slopes, 0.0) @ axes
    return np.where(spot.x * np.sign(gradient) >= 1, 0.0, gradient)


def _line_search(
    start: Spot, step: Floats, promise: float, patience: int
) -> Search[Spot]:
    """The best point found along `step`, over which the slope at `start` promises a
    gain of `promise`.

    How much of the promise is kept tells where the top lies: at one place if it is
    round, at another if it is sharp.
    """
    best = start
    length = 1.0
    overshot = False
    for _ in range(_LINE_ROUNDS):
        point = np.clip(start.x + length * step, -1, 1)
        fitness = (yield point[None])[0]
        kept = max((fitness - start.fitness) / (length * promise), -10.0)
        best = Spot(point, fitness) if fitness > best.fitness else best
        if kept > 0.9 and not overshot:
            length *= 2.5
            continue
        if kept > 0.9 or 0.45 < kept < 0.55:
            break
        round_top = length / (2 - 2 * kept)
        sharp_top = length * (1 + kept) / 2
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


def _ascend(
    spot: Spot, axes: Floats, is_enough: Callable[[Spot, float], bool], patience: int
) -> Search[Spot]:
    """BFGS, which falls back on the plain gradient where the surface does not curve as
    a peak should.
    """
    curvature = None
    last = None
    reach = _FIRST_STEP
    for _ in range(_MOST_ITERATIONS):
        gradient = yield from _gradient(spot, axes)
        if not 0 < (steepness := np.sqrt(gradient @ gradient)) < np.inf:
            break
        if last is not None:
            moved = spot.x - last[0]
            turned = last[1] - gradient
            if (agreement := moved @ turned) > 1e-3 * np.sqrt(
                (moved @ moved) * (turned @ turned)
            ):
                curvature = (
                    np.eye(len(moved)) * agreement / (turned @ turned)
                    if curvature is None
                    else curvature
                )
                projection = np.eye(len(moved)) - np.outer(moved, turned) / agreement
                curvature = (
                    projection @ curvature @ projection.T
                    + np.outer(moved, moved) / agreement
                )
        step = (
            gradient * (reach / steepness)
            if curvature is None
            else curvature @ gradient
        )
        if not 0 < (promise := float(step @ gradient)) < np.inf:
            break
        last = (spot.x, gradient)
        higher = yield from _line_search(spot, step, promise, patience)
        gain = higher.fitness - spot.fitness
        reach = np.abs(higher.x - spot.x).max()
        spot = higher
        if reach < _PROBE_STEP or is_enough(spot, gain):
            break
    return spot


def climb(
    spot: Spot, units: Floats, is_enough: Callable[[Spot, float], bool], patience: int
) -> Search[Spot]:
    """Climb to the top, or until `is_enough(spot, last gain)`.

    A line search gives up after `patience` failures.

    Axes with a step in `units` are integers: they are walked, not differentiated.
    """
    axes = np.eye(len(units))[units == 0]
    strides = np.diag(units)[units > 0]
    for _ in range(_MOST_ITERATIONS):
        if len(axes):
            spot = yield from _ascend(spot, axes, is_enough, patience)
        if not len(strides):
            break
        before = spot
        spot = yield from _best_of(
            spot, np.clip(spot.x + np.vstack([strides, -strides]), -1, 1)
        )
        if spot is before:
            break
    return spot
