"""Turning numbers and categories into the ordered bins that trees cut."""

import numpy as np

from catneuro.assessment.linear import Features

_FEWEST_BINS = 96
_MOST_BINS = 255
_ROWS_PER_BIN = 40
_MOST_ORDERS = 4
# A category's mean target is drawn towards that of all rows, as by so many rows more.
_SMOOTHING_ROWS = 10


class Binning:
    """A number's bins are quantiles. Categories are ordered by their mean target.

    With several outputs, a category has an order for each of those that vary most.

    Args:
        features: The rows to fit to.
        targets: Their targets, with a column for each independent output.

    Attributes:
        counts: How many bins each column has.
    """

    def __init__(self, features: Features, targets: np.ndarray) -> None:
        centred = np.nan_to_num(targets - np.nanmean(targets, 0))
        leading = np.argsort(-centred.var(0), kind="stable")[:_MOST_ORDERS]
        self._means: list[tuple[int, np.ndarray]] = []
        for place, levels in enumerate(features.levels):
            codes = _codes(features, place)
            rows = np.bincount(codes, minlength=levels) + _SMOOTHING_ROWS
            for output in leading:
                sums = np.bincount(codes, centred[:, output], levels)
                self._means.append((place, sums / rows))
        most = int(np.clip(len(targets) // _ROWS_PER_BIN, _FEWEST_BINS, _MOST_BINS))
        self._edges = [_edges(column, most) for column in self._columns(features)]
        self.counts = np.array([len(edges) + 1 for edges in self._edges])

    def _columns(self, features: Features) -> list[np.ndarray]:
        means = [means[_codes(features, place)] for place, means in self._means]
        return [*features.numbers.T, *means]

    def __call__(self, features: Features) -> np.ndarray:
        """A row of bytes for each column."""
        bins = np.empty((len(self._edges), len(features.numbers)), np.uint8)
        for place, column in enumerate(self._columns(features)):
            bins[place] = np.searchsorted(self._edges[place], column)
        return bins


def _codes(features: Features, place: int) -> np.ndarray:
    assert features.codes is not None
    return features.codes[:, place].astype(int)


def _edges(column: np.ndarray, most: int) -> np.ndarray:
    """Halfway between neighbouring values, at all of them or at their quantiles."""
    distinct, counts = np.unique(column, return_counts=True)
    middles = (distinct[:-1] + distinct[1:]) / 2
    if len(distinct) <= most:
        return middles
    wanted = np.linspace(0, len(column), most + 1)[1:-1]
    places = np.searchsorted(counts.cumsum(), wanted)
    return middles[np.unique(places.clip(max=len(middles) - 1))]
