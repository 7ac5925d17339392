"""Learns which parameters an objective asks for only under some condition.

Optuna does not say, so it is read from the trials: a parameter depends on an earlier
one if that one's value tells whether it was asked for.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

# A parameter whose absences nothing explains is dropped after this many in a row.
_RECENT = 10


@dataclass(frozen=True)
class Condition:
    """The `parent` column has one of the `choices`, or else lies from low to high."""

    parent: int
    choices: tuple[float, ...] | None = None
    low: float = -np.inf
    high: float = np.inf

    def holds(self, genomes: np.ndarray) -> np.ndarray:
        values = genomes[:, self.parent]
        if self.choices is not None:
            return (values[:, None] == self.choices).any(1)
        return (self.low <= values) & (values <= self.high)


_NEVER = Condition(0, choices=())


def _tightest(
    genomes: np.ndarray, present: np.ndarray, parent: int, is_category: bool
) -> Condition:
    """A condition on this parent that holds wherever the parameter is present."""
    inside = genomes[present, parent]
    if is_category:
        return Condition(parent, choices=tuple(np.unique(inside).tolist()))
    # The bounds lie half way to the nearest values at which it was absent.
    outside = genomes[~present, parent]
    below = outside[outside < inside.min()].max(initial=-np.inf)
    above = outside[outside > inside.max()].min(initial=np.inf)
    low = (below + inside.min()) / 2
    high = (above + inside.max()) / 2
    return Condition(parent, low=low, high=high)


def _condition(
    genomes: np.ndarray, child: int, parents: Sequence[int], is_category: np.ndarray
) -> Condition | None:
    present = ~np.isnan(genomes[:, child])
    for parent in parents:
        condition = _tightest(genomes, present, parent, is_category[parent])
        if np.array_equal(condition.holds(genomes), present):
            return condition
    return None if present[-_RECENT:].any() else _NEVER


def conditions_of(
    genomes: np.ndarray, is_category: np.ndarray, is_discrete: np.ndarray
) -> dict[int, Condition]:
    """The condition of each column that has one, with parents before their children.

    Args:
        genomes: A row for each completed trial, the oldest first, with NaN for what it
            did not ask for. Columns are in the order in which they were first asked.
    """
    absent = np.isnan(genomes)
    conditions = {}
    for child in np.flatnonzero(absent.any(0) & ~absent.all(0)).tolist():
        always_there = ~absent[~absent[:, child], :child].any(0)
        parents = np.flatnonzero(always_there)
        # A float can explain a few trials by chance, so it is tried last.
        parents = parents[np.argsort(~is_discrete[parents], kind="stable")]
        if condition := _condition(genomes, child, parents.tolist(), is_category):
            conditions[child] = condition
    return conditions
