"""Turns results into targets that a Gaussian process can learn. Lower is better."""

import numpy as np
from scipy.special import ndtri

_FAR = 100  # how far below the best value a warp goes on, in standard deviations


def normal_scores(values: np.ndarray, lowest_share: float = 0.0) -> np.ndarray:
    """Quantiles of a normal distribution, in the order of the values. Ties share one.

    With `lowest_share`, they come only from above that share of the distribution.
    """
    ordered = np.sort(values)
    places = np.searchsorted(ordered, values) + np.searchsorted(
        ordered, values, "right"
    )
    return ndtri(lowest_share + (1 - lowest_share) * places / (2 * len(values)))


class Warp:
    """Keeps the better half of the values to scale, and only the order of the rest.

    So the shape of the objective near its optimum is kept, while a diverged training
    or a failure counts as no more than the worst.

    Args:
        values: The results, with NaN for those that have no value. One must have.
        fitness: Orders those that have no value, all of which count as the worst.
        at_least: Values up to this are kept to scale too.

    Example:
        >>> warp = Warp(np.array([1.0, 2, 3, 1e30, np.nan]), np.zeros(5))
        >>> warp.targets.round(1).tolist()
        [-1.5, -0.6, 0.2, 0.6, 1.3]
    """

    def __init__(
        self, values: np.ndarray, fitness: np.ndarray, at_least: float = -np.inf
    ) -> None:
        known = ~np.isnan(values)
        ordered = np.sort(values[known])
        middle = max(ordered[len(ordered) // 2], at_least)
        better = values <= middle
        # The unit keeps the squares finite.
        unit = middle - ordered[0] or abs(middle) or 1.0
        below = (values[better] - middle) / unit
        spread = np.sqrt((below**2).mean()) or 1.0

        order = np.where(known, np.searchsorted(ordered, values), len(values) - fitness)
        targets = np.empty(len(values))
        targets[better] = below / spread
        targets[~better] = normal_scores(order[~better], 0.5)
        deviation = targets.std() or 1.0
        self.targets = (targets - targets.mean()) / deviation

        knots = np.sort(self.targets[known])
        lowest_value = ordered[0] - _FAR * unit * spread
        self._values = np.append(lowest_value, ordered)
        self._knots = np.append(knots[0] - _FAR / deviation, knots)

    def target_of(self, value: float) -> float:
        """The target that this value would have."""
        return float(np.interp(value, self._values, self._knots))

    def values_of(self, targets: np.ndarray) -> np.ndarray:
        """The values that these targets stand for."""
        return np.interp(targets, self._knots, self._values)
