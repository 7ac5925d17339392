"""Optuna's distributions as the axes of a unit cube.

A value here is a number: the parameter itself, or a category's index. Arrays have a
column for each parameter, and NaN where a trial does not have it.
"""

import math
import numbers
from collections.abc import Sequence
from typing import Any

import numpy as np
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)


def _bounds(distribution: BaseDistribution) -> tuple[float, float, float, bool]:
    """The lowest and highest value, the step or else 0, and whether it is on a log."""
    if isinstance(distribution, CategoricalDistribution):
        return 0, len(distribution.choices) - 1, 1, False
    assert isinstance(distribution, FloatDistribution | IntDistribution)
    return distribution.low, distribution.high, distribution.step or 0, distribution.log


def are_equal(first: BaseDistribution, second: BaseDistribution) -> bool:
    """`==`, which for categories is slow, with a quick way for the usual case."""
    is_copy = type(first) is type(second) and vars(first) == vars(second)
    return is_copy or first == second


def numeric_order(choices: Sequence[Any]) -> np.ndarray | None:
    """Each choice's place by size, if all of them are numbers."""
    if all(isinstance(each, numbers.Real) and each == each for each in choices):
        return np.argsort(np.argsort(choices))
    return None


class Axes:
    """Converts between values and positions from 0 to 1.

    A uniform position gives a value as Optuna's random sampler would draw it.

    Example:
        >>> axes = Axes([FloatDistribution(1, 100, log=True), IntDistribution(0, 4)])
        >>> axes.values(np.array([0.5, 0.99])).round(6).tolist()
        [10.0, 4.0]
    """

    def __init__(self, distributions: Sequence[BaseDistribution]) -> None:
        bounds = np.array([_bounds(each) for each in distributions], float)
        self.low, self.high, self.step, is_log = bounds.T
        self._is_log = is_log > 0
        self._safe_step = np.where(self.step > 0, self.step, 1.0)
        self._first_step = np.where(self.step > 0, self.low, 0.0)
        # Halves are used, so that the widest range of floats does not overflow.
        self._start = self._scaled(self.low - self.step / 2) / 2
        span = self._scaled(self.high + self.step / 2) / 2 - self._start
        self._span = np.where(span > 0, span, 1.0)

    def positions(self, values: np.ndarray) -> np.ndarray:
        """A value outside its range gets a position outside 0 to 1."""
        return (self._scaled(values) / 2 - self._start) / self._span

    def values(self, positions: np.ndarray) -> np.ndarray:
        """The nearest values that the distributions allow."""
        values = 2 * (self._start + positions.clip(0, 1) * self._span)
        return self.allowed(np.exp(values, out=values, where=self._is_log))

    def allowed(self, values: np.ndarray) -> np.ndarray:
        """The values, brought into their ranges and onto their steps."""
        steps = np.rint((values - self._first_step) / self._safe_step)
        on_steps = np.where(self.step > 0, self.low + steps * self.step, values)
        return np.minimum(np.maximum(on_steps, self.low), self.high)

    def _scaled(self, values: np.ndarray) -> np.ndarray:
        return np.log(values, out=values.copy(), where=self._is_log)


def position_of(distribution: BaseDistribution, value: float) -> float:
    """One value's position in its distribution."""
    return float(Axes([distribution]).positions(np.array([value]))[0])


def parameter_at(distribution: BaseDistribution, position: float) -> Any:
    """The parameter at this position, as the objective gets it."""
    assert not math.isnan(position)
    value = Axes([distribution]).values(np.array([position]))[0]
    return distribution.to_external_repr(float(value))
