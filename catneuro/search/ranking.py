"""Orders scores by any number of aims and limits. Lower is better in every aim.

Only comparisons are used, never the values. So an aim may have any sign or scale.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

Ranking = Literal["loss-first", "pareto"]

# Under `loss-first`: the share that is ordered by loss alone, and the weight of the
# loss, beside each other aim, in the order of the rest.
_KEPT_SHARE = 0.6
_LOSS_WEIGHT = 0.5


@dataclass(frozen=True)
class Score:
    """The result of one evaluation.

    Args:
        aims: The numbers to minimise. The first is the loss. For networks the second
            is the size.
        violation: How far the limits are exceeded in all; 0 if every one is met.
        constraints: By how much each limit is exceeded, or if negative, undercut. A
            violation without these says that the evaluation was cut short.

    Example:
        >>> feasible = Score((0.9, 1200))
        >>> feasible.key < Score((0.1, 5000), violation=0.25).key
        True
    """

    aims: tuple[float, ...]
    violation: float = 0.0
    constraints: tuple[float, ...] = ()

    @property
    def measured(self) -> bool:
        """Whether the aims are those of a whole evaluation."""
        return not self.violation or bool(self.constraints)

    @property
    def key(self) -> tuple[float, ...]:
        """Sorts by violation, and then by each aim in turn."""
        return (self.violation, *self.aims)


def fronts(*aims: ArrayLike) -> np.ndarray:
    """The number of each point's Pareto front, given a column of values for each aim.

    Front 0 holds the points that no other dominates.
    """
    columns = np.array(aims, float)
    # Row i says which points are at least as good as point i in every aim.
    no_worse = np.all(columns[:, None, :] <= columns[:, :, None], axis=0)
    is_dominated_by = no_worse & ~no_worse.T
    numbers = np.zeros(columns.shape[1], int)
    # In this order, a point comes after all that dominate it.
    for index in np.lexsort(columns):
        numbers[index] = numbers[is_dominated_by[index]].max(initial=-1) + 1
    return numbers


def _keys(scores: Sequence[Score], ranking: Ranking) -> list[tuple[float, ...]]:
    if ranking != "pareto" or not scores:
        return [score.key for score in scores]
    numbers = np.zeros(len(scores), int)
    violations = np.array([score.violation for score in scores])
    aims = np.array([score.aims for score in scores])
    for violation in np.unique(violations):
        equals = violations == violation
        numbers[equals] = fronts(*aims[equals].T)
    return [
        (score.violation, number, *score.aims)
        for score, number in zip(scores, numbers.tolist(), strict=True)
    ]


def undominated(scores: Sequence[Score], known: int = 0) -> list[int]:
    """The indices of the Pareto front, the lowest loss first.

    Only the scores with the least violation can be on it. The first `known` scores are
    taken to be a front already, which saves comparing them with each other.
    """
    if not scores:
        return []
    keys = np.array([score.key for score in scores])
    is_beaten = keys[:, 0] > keys[:, 0].min()
    for index in range(known, len(scores)):
        if not is_beaten[index]:
            no_worse = (keys <= keys[index]).all(1)
            no_better = (keys >= keys[index]).all(1)
            is_beaten |= no_better & ~no_worse
            is_beaten[index] = (no_worse & ~no_better).any()
    order = np.lexsort(keys.T[::-1])
    return order[~is_beaten[order]].tolist()


def fitness(scores: Sequence[Score | None], ranking: Ranking) -> list[float]:
    """Each score's rank among these, from 1 for the best to 0 for a failure (None).

    Equal scores have equal fitness. `loss-first` goes by loss, and `pareto` by front.
    """
    distinct = [score for score in dict.fromkeys(scores) if score is not None]
    keys = dict(zip(distinct, _keys(distinct, ranking), strict=True))
    worst_first = sorted(distinct, key=keys.__getitem__, reverse=True)
    rank_of: dict[Score | None, float] = {None: 0.0}
    for rank, score in enumerate(worst_first, 1):
        rank_of[score] = rank / len(distinct)
    return [rank_of[score] for score in scores]


def ranked(scores: Sequence[Score], ranking: Ranking) -> list[int]:
    """Indices, the best first. Infeasible scores come last, the nearest miss first.

    `pareto` sorts by front, then by loss. `loss-first` is the dissertation's: the best
    60% by loss keep their places, and the rest are ordered by half their loss plus
    their other aims. Where the dissertation adds logarithms, this adds ranks.
    """
    keys = _keys(scores, ranking)
    order = sorted(range(len(scores)), key=keys.__getitem__)
    feasible = [index for index in order if not scores[index].violation]
    if ranking == "pareto" or not feasible:
        return order
    aims = np.array([scores[index].aims for index in feasible])
    ranks = np.array([np.searchsorted(np.sort(aim), aim) for aim in aims.T])
    trade_off = _LOSS_WEIGHT * ranks[0] + ranks[1:].sum(0)
    kept = int(_KEPT_SHARE * len(feasible)) + 1
    rest = kept + np.argsort(trade_off[kept:], kind="stable")
    traded = [feasible[place] for place in rest]
    return feasible[:kept] + traded + order[len(feasible) :]
