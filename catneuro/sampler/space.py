"""A study's parameters as a space for the Cultural Algorithm.

A genome is an array with a value for each parameter, as in `axes.py`.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from optuna.distributions import BaseDistribution, CategoricalDistribution

from catneuro.sampler.axes import Axes, numeric_order
from catneuro.sampler.conditions import Condition, conditions_of
from catneuro.search.space import NumericSpace, Odds

Point = np.ndarray

# The operations that each knowledge source favours.
_ODDS: dict[str, Odds] = {
    "normative": {"step": 1, "norms": 1},
    "history": {"step": 1, "leap": 1},
    "situational": {"step": 1, "leap": 1, "crossover": 1},
    "topographic": {"crossover": 1, "leap": 1, "anywhere": 1},
    "domain": {"leap": 1, "anywhere": 2},
}
_OPERATIONS = ("step", "leap", "norms", "crossover", "anywhere")
_REACHES = {"step": 0.1, "leap": 0.4}
# Where values are discrete, no trials are needed for fine steps, so more can explore.
_DISCRETE_CURIOSITY = 0.5

_FARTHEST = 2.0
_KEPT_FEATURES = 500
_NORMS = 10  # the best genomes from which `norms` draws each value

# How far apart two categories are, where the ends of a number's range are 1 apart.
_CATEGORY_DISTANCE = 0.5
_ORDERED_CATEGORY_DISTANCE = 0.2  # of numbers, beside their difference in order


class ParameterSpace(NumericSpace[Point]):
    """The points that an objective's distributions allow.

    Args:
        distributions: One for each parameter; at least one.

    Example:
        >>> space = ParameterSpace([CategoricalDistribution(["a", "b"])])
        >>> space.sample(3, np.random.default_rng(0))
        [array([1.]), array([0.]), array([0.])]
    """

    genome_type: Any = Point
    assembly_type: Any = Point

    def __init__(self, distributions: Sequence[BaseDistribution]) -> None:
        self.axes = Axes(distributions)
        self.dimensions = len(distributions)
        discrete_share = float((self.axes.step > 0).mean())
        self.curiosity = 1 + _DISCRETE_CURIOSITY * discrete_share
        self.held = np.full(self.dimensions, np.nan)
        """The values that the next genomes must have, and NaN for those left free."""
        self._conditions: dict[int, Condition] = {}
        self._features: dict[bytes, list[float]] = {}
        self._is_category = np.array(
            [isinstance(each, CategoricalDistribution) for each in distributions]
        )
        self._lowest = self.axes.positions(self.axes.low)
        extent = self.axes.positions(self.axes.high) - self._lowest
        self._extent = np.where(extent > 0, extent, 1.0)
        # For each category: a row of features for each choice, and one for absence.
        self._encodings = {
            column: _encoding(each.choices)
            for column, each in enumerate(distributions)
            if isinstance(each, CategoricalDistribution)
        }
        is_pair = self.axes.low + self.axes.step == self.axes.high
        self._weights = np.where(is_pair, _CATEGORY_DISTANCE, 1.0)

    def learn_conditions(self, completed: np.ndarray) -> None:
        """Find when each parameter is asked for, from the genomes of whole trials."""
        is_discrete = self.axes.step > 0
        self._conditions = conditions_of(completed, self._is_category, is_discrete)

    def sample(
        self, count: int, rng: np.random.Generator, anywhere: bool = False
    ) -> list[Point]:
        return list(self._valid(np.full((count, self.dimensions), np.nan), rng))

    def operations(self, genome: Point) -> Sequence[str]:
        return _OPERATIONS

    def odds(self, source: str) -> Odds:
        return _ODDS[source]

    def vary(
        self,
        operation: str,
        parent: Point,
        mate: Point,
        norms: Sequence[Point],
        rng: np.random.Generator,
    ) -> Point:
        if operation == "anywhere":
            return self.sample(1, rng)[0]
        if operation == "crossover":
            parent = np.where(rng.random(self.dimensions) < 0.5, parent, mate)
        elif operation == "norms" and norms:
            best = np.array(norms[:_NORMS])
            donors = rng.integers(len(best), size=self.dimensions)
            parent = best[donors, np.arange(self.dimensions)]
        return self.nearby([parent], _REACHES.get(operation, 0.05), rng)[0]

    def distance(self, first: Point, second: Point) -> float:
        return math.dist(
            self._located(first.tobytes()), self._located(second.tobytes())
        )

    def _located(self, genome: bytes) -> list[float]:
        """Its features. They are kept, as the sources compare the same few often."""
        if genome not in self._features:
            if len(self._features) >= _KEPT_FEATURES:
                self._features.clear()
            self._features[genome] = self.features(np.frombuffer(genome))
        return self._features[genome]

    def rows(self, genomes: Sequence[Point]) -> np.ndarray:
        values = np.array(genomes)
        absent = np.isnan(values)
        centred = (self.axes.positions(values) - self._lowest) / self._extent - 0.5
        # A value from far outside the range must not swamp the others.
        centred = np.where(absent, 0.0, centred.clip(-_FARTHEST, _FARTHEST))
        columns = [(centred * self._weights)[:, ~self._is_category]]
        choices = np.where(absent | ~self._is_category, -1, values).astype(int)
        for column, encoding in self._encodings.items():
            columns.append(encoding[choices[:, column]])
        return np.hstack(columns)

    def nearby(
        self, genomes: Sequence[Point], reach: float, rng: np.random.Generator
    ) -> Sequence[Point]:
        values = np.array(genomes)
        count = len(values)
        # One value, a few or most of them change, by steps of very different lengths.
        shares = np.array([0.5 / self.dimensions, 2 / self.dimensions, 0.6])
        draws = rng.random(values.shape) + np.isnan(values)
        changes = draws < shares[rng.integers(len(shares), size=(count, 1))]
        changes[np.arange(count), draws.argmin(1)] = True
        steps = rng.normal(size=values.shape) * reach * rng.lognormal(size=(count, 1))

        moved = self.axes.values(self.axes.positions(values) + steps)
        # A discrete value moves by one step at least.
        moved += (moved == values) * np.sign(steps) * self.axes.step
        choices = np.where(self._is_category, self.axes.high + 1, 1.0)
        turns = np.ceil(rng.random(values.shape) * (choices - 1))
        moved = np.where(self._is_category, (values + turns) % choices, moved)
        return list(self._valid(np.where(changes, moved, values), rng))

    def _valid(self, values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Genomes with just the parameters that would be asked for, each in range."""
        values = np.where(np.isnan(self.held), self.axes.allowed(values), self.held)
        absent = np.isnan(values)
        if absent.any():
            values[absent] = self.axes.values(rng.random(values.shape))[absent]
        for child, condition in self._conditions.items():
            values[~condition.holds(values), child] = np.nan
        return values


def _encoding(choices: Sequence[Any]) -> np.ndarray:
    count = len(choices)
    order = numeric_order(choices)
    if count == 2:
        features = np.array([[-0.5], [0.5]]) * _CATEGORY_DISTANCE
    elif order is None or count == 1:
        features = np.eye(count) * _CATEGORY_DISTANCE / 2**0.5
    else:
        own = np.eye(count) * _ORDERED_CATEGORY_DISTANCE / 2**0.5
        features = np.column_stack([order / (count - 1) - 0.5, own])
    return np.vstack([features, np.zeros(features.shape[1])])
