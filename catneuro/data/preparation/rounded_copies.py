"""Copies whose numbers were rounded, each cell perhaps to other decimals.

No one rounding makes such rows equal. So each row is held against its nearest
neighbours, cell by cell, at the precision that the shorter of the two cells shows.
"""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from catneuro.data.cells import Values
from catneuro.data.copies import FEWEST_ORIGINALS, MOST_STACKED, has_fractions, row_keys

_MOST_COLUMNS = 12
_NEIGHBOURS = 6
_SAMPLE_ROWS = 500
_MOST_ROWS = 300_000
_DECIMAL_PLACES = 9  # below a column's spread
_FLOAT32_ERROR = 2e-7
# So many times more rows must have a match than have one by chance.
_BEYOND_CHANCE = 4
_FAR = 1e6


def _last_places(numbers: np.ndarray, spread: float) -> np.ndarray:
    """The value of each number's last digit: 0.01 for 1.25, and 100 for 1,200."""
    highest = math.ceil(math.log10(spread))
    places = np.zeros(len(numbers))
    for power in range(highest - _DECIMAL_PLACES, highest + 1):
        error = np.abs(numbers - np.round(numbers / 10.0**power) * 10.0**power)
        places[error <= _FLOAT32_ERROR * np.abs(numbers)] = 10.0**power
    # A zero shows no digits, and may be exact. It has those of the other short numbers.
    is_zero = numbers == 0
    places[is_zero] = np.quantile(places[~is_zero], 0.9) if not is_zero.all() else 0
    return places


def _has_short_numbers(numbers: np.ndarray, spread: float) -> bool:
    """Whether more of them end early than would by ending in zeros."""
    places = _last_places(np.unique(numbers), spread)
    _, counts = np.unique(places, return_counts=True)
    as_short = counts[::-1].cumsum()[::-1]
    by_chance = as_short[:-1] / 10
    return bool((as_short[1:] > by_chance + 3 * np.sqrt(by_chance) + 2).any())


class _Neighbours:
    """Finds the rows that are roundings of others.

    Args:
        numbers: The columns that may have been rounded.
        spreads: Their deviations.
        others: For each row, a hash of the cells that must be equal.
    """

    def __init__(
        self, numbers: np.ndarray, spreads: np.ndarray, others: np.ndarray
    ) -> None:
        self._numbers = numbers
        self._spreads = spreads
        self._others = pd.factorize(others)[0]
        pairs = zip(numbers.T, spreads, strict=True)
        self._places = np.column_stack([_last_places(*each) for each in pairs])
        self._tree = KDTree(self._points(numbers, self._others), balanced_tree=False)

    def _points(self, numbers: np.ndarray, others: np.ndarray) -> np.ndarray:
        return np.column_stack([numbers / self._spreads, _FAR * others])

    def _nearest(self, rows: np.ndarray, numbers: np.ndarray) -> np.ndarray:
        points = self._points(numbers, self._others[rows])
        return self._tree.query(points, min(_NEIGHBOURS, len(self._numbers)))[1]

    def pairs(self, rows: np.ndarray, differing: int) -> np.ndarray:
        """Each of those rows, above each other row that it could be a copy of.

        At least so many of their cells must be `differing`.
        """
        return self._matches(rows, self._numbers[rows], differing)

    def pairs_by_chance(self, rows: np.ndarray, differing: int) -> np.ndarray:
        """As `pairs`, after the rows were moved just beyond the reach of a rounding."""
        numbers = self._numbers[rows]
        reach = self._places[self._nearest(rows, numbers)[:, :2]].max(1)
        return self._matches(rows, numbers + 2 * reach, differing)

    def _matches(
        self, rows: np.ndarray, numbers: np.ndarray, differing: int
    ) -> np.ndarray:
        found = []
        for near in self._nearest(rows, numbers).T:
            places = np.maximum(self._places[rows], self._places[near])
            gaps = np.abs(numbers - self._numbers[near])
            is_match = (gaps <= 0.999 * places).all(1)
            is_match &= np.count_nonzero(gaps, axis=1) >= differing
            is_match &= (self._others[rows] == self._others[near]) & (rows != near)
            found.append(np.stack([rows[is_match], near[is_match]]))
        return np.hstack(found)


def rounded_pairs(columns: Sequence[Values], rows: np.ndarray) -> np.ndarray:
    """Two lines of places among `rows`: the pairs that differ only by rounding."""
    nothing = np.empty((2, 0), int)
    fine = [at for at, each in enumerate(columns) if has_fractions(each, rows)]
    if len(fine) < 2 or len(rows) > _MOST_ROWS:
        return nothing
    cells = np.column_stack([columns[at][rows] for at in fine[:_MOST_COLUMNS]])
    numbers = np.where(np.abs(cells) < 1e30, cells, 0).astype(float)
    spreads = np.maximum(numbers.std(0), 1e-30)
    sample = np.arange(0, len(rows), math.ceil(len(rows) / (10 * _SAMPLE_ROWS)))
    if not any(map(_has_short_numbers, numbers[sample].T, spreads)):
        return nothing
    exact = (columns[at] for at in np.delete(np.arange(len(columns)), fine).tolist())
    gaps = (np.isnan(columns[at]) for at in fine)
    neighbours = _Neighbours(numbers, spreads, row_keys([*exact, *gaps], rows))
    sample = sample[:: math.ceil(len(sample) / (4 * _SAMPLE_ROWS))]
    # One cell alone proves nothing: it may be a round number beside a finer one.
    matched = len(np.unique(neighbours.pairs(sample, differing=2)[0]))
    by_chance = len(np.unique(neighbours.pairs_by_chance(sample, differing=2)[0]))
    if matched < FEWEST_ORIGINALS + _BEYOND_CHANCE * by_chance:
        return nothing
    return neighbours.pairs(np.arange(len(rows)), differing=1)


def joined(keys: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """The keys, with a new one for all that such pairs link.

    A long chain is no family of copies, and stays apart.
    """
    if not pairs.size:
        return keys
    distinct, codes = np.unique(keys, return_inverse=True)
    links = sparse.coo_array(
        (np.ones(pairs.shape[1]), codes[pairs]), shape=(len(distinct),) * 2
    )
    family = connected_components(links, directed=False)[1]
    lowest = distinct[np.unique(family, return_index=True)[1]]
    sizes = np.bincount(family)[family]
    is_family = (sizes > 1) & (sizes <= 2 * MOST_STACKED)
    # Low keys are tested on, so the lowest is hashed again.
    return np.where(is_family, pd.util.hash_array(lowest)[family], distinct)[codes]
