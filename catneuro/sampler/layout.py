"""Turns Optuna's trials into the genomes and scores of a search."""

import math
from collections import deque
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from optuna.distributions import (
    BaseDistribution,
    FloatDistribution,
)
from optuna.study import StudyDirection
from optuna.trial import FrozenTrial, TrialState

from catneuro.sampler.axes import are_equal, position_of
from catneuro.search.ranking import Score

_SETTLED_AFTER = 3
_POSITION = FloatDistribution(0.0, 1.0)

_LARGEST = 1e150  # values are clipped to this, so that their squares are finite
_PRUNED = 1e200  # a violation above any other


class Layout:
    """The parameters and constraints that a study's trials have had so far.

    A parameter's range counts as settled once three trials in a row have had it. Until
    then its value in a genome is its position within each trial's own range, which
    suits a range that depends on other parameters.

    Args:
        directions: The study's.
    """

    def __init__(self, directions: Sequence[StudyDirection]) -> None:
        maximised = np.array([each == StudyDirection.MAXIMIZE for each in directions])
        self._signs = np.where(maximised, -1.0, 1.0)
        self._recent: dict[str, deque[BaseDistribution]] = {}
        self._constraints: list[str] = []
        self.axes: dict[str, BaseDistribution] = {}
        """The distribution of each of a genome's values."""

    @property
    def settled(self) -> dict[str, BaseDistribution]:
        """The distributions of the parameters whose range does not vary."""
        return {name: axis for name, axis in self.axes.items() if axis is not _POSITION}

    def extend(self, trial: FrozenTrial) -> bool:
        """Take in a finished trial. True if earlier genomes or scores are now stale."""
        changed = False
        for name, distribution in trial.distributions.items():
            if distribution.single():
                continue
            recent = self._recent.setdefault(name, deque(maxlen=_SETTLED_AFTER))
            recent.append(distribution)
            varies = not all(are_equal(each, distribution) for each in recent)
            axis = _POSITION if varies else distribution
            if name not in self.axes or not _is_same(axis, self.axes[name]):
                self.axes[name] = axis
                changed = True
        for name in trial.constraints:
            if name not in self._constraints:
                self._constraints.append(name)
                changed = True
        return changed

    def genome(
        self, params: Mapping[str, Any], distributions: Mapping[str, BaseDistribution]
    ) -> np.ndarray:
        """The values of these parameters, and NaN for the rest."""
        values = np.full(len(self.axes), np.nan)
        for column, (name, axis) in enumerate(self.axes.items()):
            if name in params and name in distributions:
                values[column] = _value(params[name], distributions[name], axis)
        return values

    def score(self, trial: FrozenTrial) -> Score | None:
        """What a finished trial showed; None if it failed.

        A pruned trial ranks below all completed ones: first by how far it got, and then
        by its last value.
        """
        if trial.state == TrialState.FAIL:
            return None
        if trial.state == TrialState.PRUNED:
            return self._pruned_score(trial)
        aims = self._signs * trial.values
        if (aims == np.inf).any():
            return None
        given = trial.constraints
        amounts = _finite([given.get(name, 0.0) for name in self._constraints])
        violation = sum(max(each, 0.0) for each in amounts)
        return Score(_finite(aims), violation, amounts)

    def _pruned_score(self, trial: FrozenTrial) -> Score | None:
        step = trial.last_step
        if step is None or math.isnan(trial.intermediate_values[step]):
            return None
        aims = _finite(self._signs * trial.intermediate_values[step])
        return Score(aims, violation=_PRUNED / (1 + step))


def _finite(values: Any) -> tuple[float, ...]:
    return tuple(np.clip(values, -_LARGEST, _LARGEST).tolist())


def _is_same(first: BaseDistribution, second: BaseDistribution) -> bool:
    return are_equal(first, second) and (first is _POSITION) == (second is _POSITION)


def _value(param: Any, own: BaseDistribution, axis: BaseDistribution) -> float:
    """A parameter on its axis, or NaN if it has no place there.

    An enqueued parameter may lie outside its range, or be of the wrong kind.
    """
    if own.single():
        return math.nan
    try:
        if axis is _POSITION:
            return position_of(own, own.to_internal_repr(param))
        value = axis.to_internal_repr(param)
    except ValueError:
        return math.nan
    return value if math.isfinite(value) else math.nan
