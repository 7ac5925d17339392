"""Saying when the rows given to a model are unlike those that it was trained on."""

import warnings

import numpy as np

from catneuro.data.encoding import Column, Encoding
from catneuro.data.frames import listed

# In widths of the training range, how far beyond it most values are, or any is.
_MOSTLY_BEYOND = 0.5
_ANY_BEYOND = 5.0
_MOSTLY_LATER = 2.0  # dates are meant to move on
_DEVIATIONS = 50.0  # stand in for the range, which version 1 did not store

_EMPTY = "Wholly empty"
_UNKNOWN = "Mostly unknown categories"
_FAR = "Far outside the training range"


class DriftWarning(UserWarning):
    """A column is wholly empty or unknown, or far outside its training range."""


class Drift:
    """Warns of each column and cause once in the life of a model.

    Args:
        encoding: The model's columns.
    """

    def __init__(self, encoding: Encoding) -> None:
        self._columns = encoding.without_text.columns
        self._texts = encoding.texts
        ranges = np.array([_range_of(column) for column in self._columns])
        ranges = ranges.reshape(-1, 2)
        self._lows = ranges[:, :1]
        self._highs = ranges[:, 1:]
        self._said: set[tuple[str, str]] = set()

    def check(self, matrix: np.ndarray, blank: set[str]) -> None:
        """`matrix` has a row for each column but text. Those in `blank` were empty."""
        is_usual = (matrix >= self._lows) & (matrix <= self._highs)
        suspects = np.flatnonzero(~is_usual.all(1)).tolist()
        causes = {
            self._columns[at].name: self._cause(at, matrix[at]) for at in suspects
        }
        for column in self._columns if blank else ():
            if column.name in blank:
                is_expected = "" in column.codes and matrix.shape[1] == 1
                causes[column.name] = None if is_expected else _EMPTY
        causes |= dict.fromkeys(blank.intersection(self._texts), _EMPTY)
        news: dict[str, list[str]] = {}
        for name, cause in causes.items():
            if cause and (name, cause) not in self._said:
                self._said.add((name, cause))
                news.setdefault(cause, []).append(name)
        if news:
            parts = [f"{cause}: {listed(names)}." for cause, names in news.items()]
            message = " ".join([*parts, "These predictions may be poor."])
            warnings.warn(message, DriftWarning, stacklevel=5)

    def _cause(self, place: int, values: np.ndarray) -> str | None:
        column = self._columns[place]
        if column.form.words_of:
            return None
        if column.codes:
            given = values[values != column.codes.get("")]
            return _UNKNOWN if (given == 0).mean() > 0.5 else None
        known = values[~np.isnan(values)]
        if not len(known):
            return None if column.flagged and len(values) == 1 else _EMPTY
        low = self._lows[place, 0]
        high = self._highs[place, 0]
        known = known[np.isfinite(known)]
        beyond = np.maximum(low - known, known - high) / max(high - low, column.scale)
        mostly = _MOSTLY_LATER if column.form.kind == "date" else _MOSTLY_BEYOND
        is_far = (
            2 * (beyond > mostly).sum() > len(known) or (beyond > _ANY_BEYOND).any()
        )
        return _FAR if is_far else None


def _range_of(column: Column) -> tuple[float, float]:
    if column.codes:
        return 1, np.inf
    reach = _DEVIATIONS * column.scale
    low, high = column.span or (column.centre - reach, column.centre + reach)
    return low + column.origin, high + column.origin
