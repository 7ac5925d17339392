"""Copies that an exact comparison misses.

A table that was exported twice has a column for the batch, other last digits, other
letter case, or a cell that was filled in later. Rows that agree in their finest columns
and in their targets show which differences to overlook.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from catneuro.data.cells import Values
from catneuro.data.copies import FEWEST_ORIGINALS, cell_keys, has_fractions, row_keys
from catneuro.data.spelling import loosely

_SAMPLE_ROWS = 2000
_MOST_COLUMNS = 200
# Numbers are compared to about this share of their column's spread.
_GRAIN = 2.0**-10
# Round numbers must not lie on the edge between two grains.
_OFF_ROUND = 0.382
_TWINS_BY_CHANCE = 0.05
_MOST_DIFFERING = 2
_RARELY = 0.02


def undisguised(
    inputs: Sequence[Values], targets: Sequence[Values], rows: np.ndarray
) -> list[Values] | None:
    """The inputs without what sets copies apart, or None if nothing does."""
    if len(inputs) > _MOST_COLUMNS:
        return None
    sample = rows[:: 1 + len(rows) // _SAMPLE_ROWS]
    chances = [_chance_of_a_match(_loose(each[sample])) for each in inputs]
    target_keys = row_keys(targets, rows)
    for finest in _telling_columns(chances, len(rows)):
        keys = row_keys((_loose(inputs[place]) for place in finest), rows)
        earlier, later = _twins(keys)
        if len(earlier) < FEWEST_ORIGINALS or not agree(keys, target_keys):
            continue
        pairs = (rows[earlier], rows[later])
        if not any(_share_differing(each, pairs) for each in inputs):
            return None
        loose = map(_loose, inputs)
        alike = [each for each in loose if _share_differing(each, pairs) <= _RARELY]
        differing = len(inputs) - len(alike)
        if differing <= max(_MOST_DIFFERING, len(inputs) // 4) and differing < len(
            alike
        ):
            return alike
    return None


def agree(input_keys: np.ndarray, target_keys: np.ndarray) -> bool:
    """Whether twins differ in their targets at most half as often as any rows do."""
    earlier, later = _twins(input_keys)
    differ = target_keys[earlier] != target_keys[later]
    shares = np.unique(target_keys, return_counts=True)[1] / len(target_keys)
    return bool(differ.mean() <= (1 - (shares**2).sum()) / 2)


def _twins(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The places of each two successive rows that have the same key."""
    order = np.argsort(keys, kind="stable")
    are_twins = keys[order[1:]] == keys[order[:-1]]
    return order[:-1][are_twins], order[1:][are_twins]


def _share_differing(values: Values, pairs: tuple[np.ndarray, np.ndarray]) -> float:
    earlier, later = pairs
    return float((cell_keys(values[earlier]) != cell_keys(values[later])).mean())


def _chance_of_a_match(values: Values) -> float:
    counts = np.unique(cell_keys(values), return_counts=True)[1]
    return float(((counts / len(values)) ** 2).sum())


def _telling_columns(chances: Sequence[float], rows: int) -> Iterator[list[int]]:
    """Sets of few columns in which two rows would hardly match by chance.

    The finest column may be the one that differs, so the second set is without it.
    """
    finest_first = np.argsort(chances, kind="stable")
    for places in (finest_first, finest_first[1:]):
        twins = rows * np.cumprod(np.take(chances, places))
        enough = np.flatnonzero(twins < _TWINS_BY_CHANCE)
        if len(enough):
            yield places[: enough[0] + 1].tolist()


def _loose(values: Values) -> Values:
    """Categories whatever their letter case, and numbers without their last digits."""
    if isinstance(values, pd.Categorical):
        spellings = np.array([loosely(each) for each in values.categories], object)
        codes, names = pd.factorize(spellings)
        return type(values).from_codes(codes[values.codes], names)
    sample = values[:: 1 + len(values) // _SAMPLE_ROWS]
    sample = np.unique(sample[np.isfinite(sample)])
    if len(sample) < 2 or not has_fractions(sample, np.arange(len(sample))):
        return values
    # A power of two, so that a few more rows seldom change it.
    spread = np.median(np.abs(sample - np.median(sample)))
    grain = _GRAIN * math.ldexp(1.0, math.frexp(spread)[1])
    with np.errstate(over="ignore", divide="ignore", invalid="ignore"):
        return np.floor(values.astype(float) / grain + _OFF_ROUND) * grain
