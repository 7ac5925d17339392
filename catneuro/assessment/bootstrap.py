"""Intervals by resampling rows, or whole groups of them."""

import numpy as np
from scipy import sparse

from catneuro.assessment.record import Figure
from catneuro.assessment.truth import Truth

_RESAMPLES = 1000
_MOST_BLOCKS = 400
_FEWEST_BLOCKS = 5
_TAILS = (0.025, 0.975)
_Z = 1.96


class Bootstrap:
    """Weighted sums over the rows, and over 1,000 resamples of them.

    Many rows or groups are first dealt at random into 400 blocks, which are then
    resampled. That gives the same spread, at a cost that hardly grows with the rows.
    The resamples are the same at every call, so differences are paired.

    Args:
        truth: The rows, with their weights and groups.

    Example:
        >>> bootstrap = Bootstrap(truth)
        >>> mean_error = figure_of(bootstrap.means(errors))
    """

    def __init__(self, truth: Truth) -> None:
        rng = np.random.default_rng(0)
        rows = np.arange(len(truth))
        units = rows
        if truth.groups is not None:
            units = np.unique(truth.groups, return_inverse=True)[1]
        unit_weights = np.bincount(units, truth.row_weights)
        # How many independent rows of equal weight would be as informative.
        self.effective_rows = unit_weights.sum() ** 2 / (unit_weights**2).sum()
        count = min(len(unit_weights), _MOST_BLOCKS)
        blocks = rng.permutation(len(unit_weights))[units] % count
        self._by_block = sparse.csr_array((truth.row_weights, (blocks, rows)))
        resamples = _RESAMPLES if count >= _FEWEST_BLOCKS else 0
        drawn = rng.multinomial(count, np.full(count, 1 / count), resamples)
        self._counts = np.vstack([np.ones(count), drawn])

    def sums(self, values: np.ndarray) -> np.ndarray:
        """The first sum is of the rows as they are. Any further axis is kept."""
        return self._counts @ (self._by_block @ values.astype(float))

    def means(self, values: np.ndarray, where: np.ndarray | None = None) -> np.ndarray:
        """As `sums`. A resample without any row of `where` gives NaN."""
        if where is None:
            where = np.ones(values.shape, bool)
        return ratio(self.sums(np.where(where, values, 0)), self.sums(where))


def ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    """NaN where `below` is not positive."""
    return above / np.where(below > 0, below, np.nan)


def figure_of(samples: np.ndarray) -> Figure | None:
    """The first sample, with the others' interval. None if it is undefined.

    If all the resamples agree, they say nothing of the uncertainty.
    """
    value = float(samples[0])
    if not np.isfinite(value):
        return None
    resampled = samples[1:][np.isfinite(samples[1:])]
    if not len(resampled) or np.allclose(resampled, value, rtol=1e-9, atol=0):
        return Figure(value=value)
    low, high = np.quantile(resampled, _TAILS)
    return Figure(value=value, low=min(low, value), high=max(high, value))


def share_of(value: float, rows: float) -> Figure:
    """A share of so many rows with Wilson's interval, which holds near 0 and 1 too."""
    value = min(max(value, 0.0), 1.0)
    pull = _Z**2 / rows
    centre = (value + pull / 2) / (1 + pull)
    reach = np.sqrt(pull * value * (1 - value) + pull**2 / 4) / (1 + pull)
    low = min(max(centre - reach, 0), value)
    high = max(min(centre + reach, 1), value)
    return Figure(value=value, low=low, high=high)
