"""How sure a stimulant is of its heaviest response, by two tests of proportions.

The dissertation names the tests but gives no formulas. These are the ones that fit its
published results.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from policy.automata.memory import inner


@inner
def rank(
    weights: NDArray[np.float64], legal: NDArray[np.bool_] | None
) -> tuple[int, float, float, float]:
    """Return the primary respondent, the two largest weights and the sum of weights.

    Only legal respondents count, if `legal` is given.
    """
    primary = 0
    best = 0.0
    second = 0.0
    total = 0.0
    for respondent in range(len(weights)):
        weight = weights[respondent]
        if legal is not None:
            weight *= legal[respondent]
        primary = respondent if weight > best else primary
        second = max(second, min(best, weight))
        best = max(best, weight)
        total += weight
    return primary, best, second, total


@inner
def _difference_z(larger: float, smaller: float, uses: int) -> float:
    variance = larger * (1 - larger) + smaller * (1 - smaller)
    return max(larger - smaller, 0.0) * math.sqrt(uses / max(variance, 1e-12))


@inner
def reject_and_tie(
    best: float, second: float, total: float, respondents: int, uses: int
) -> tuple[float, float]:
    """The z-scores of the primary respondent against chance, and against the secondary.

    A forced choice is sure.
    """
    if respondents == 1:
        return math.inf, math.inf
    reject_z = _difference_z(best / total, 1 / respondents, uses)
    tie_z = _difference_z(best / total, second / total, uses)
    return reject_z, tie_z


@inner
def selection_z(stimulant: Any) -> float:
    """Postulate 1: the selection confidence is the lower of the two."""
    return min(stimulant.reject_z, stimulant.tie_z)


@inner
def percent(z: float) -> float:
    """Convert a z-score to a one-sided confidence in percent."""
    return 50 * math.erfc(-z / math.sqrt(2))
