"""Examples that are nearly copies: they differ in the target, or in a few cells.

They are not merged, since each may have something to teach. But they are held out
together, or a model would be scored on inputs that it has learned by heart.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from catneuro.data.cells import Values
from catneuro.data.copies import (
    FEWEST_ORIGINALS,
    MOST_STACKED,
    TWINS_BY_CHANCE,
    has_fractions,
    is_category,
    is_measured,
    one_decides,
    row_keys,
    twins_by_chance,
)
from catneuro.data.preparation.disguised_copies import agree, undisguised

_FEWEST_PATTERNS = 30
_SAMPLE_ROWS = 2000
_HARDLY_REPEATS = 0.9
# Held out as one, more of the table than this would upset the sizes of the parts.
_LARGEST_SHARE = 0.05


def is_stamp(values: Values, rows: np.ndarray, is_date: bool) -> bool:
    """Whether each copy could have got its own, like a time, a number or a note."""
    if is_category(values):
        return False
    if not is_date and has_fractions(values, rows):
        return False
    parts = (values[rows[:_SAMPLE_ROWS]], values[rows])
    return all(len(pd.unique(part)) > _HARDLY_REPEATS * len(part) for part in parts)


def family_keys(
    inputs: Sequence[Values],
    targets: Sequence[Values],
    rows: np.ndarray,
    own_keys: np.ndarray,
) -> np.ndarray | None:
    """Each row's hash, which its near copies share. None if no row has any.

    `inputs` are without the stamps. A row that is on its own keeps its own key.
    """
    loose = undisguised(inputs, targets, rows)
    families = _families(loose, targets, rows, own_keys) if loose else None
    return _families(inputs, targets, rows, own_keys) if families is None else families


def _families(
    inputs: Sequence[Values],
    targets: Sequence[Values],
    rows: np.ndarray,
    own_keys: np.ndarray,
) -> np.ndarray | None:
    keys = pd.util.hash_array(row_keys(inputs, rows))
    pattern_of_row = pd.factorize(keys)[0]
    counts = np.bincount(pattern_of_row)
    repeated = counts > 1
    if len(counts) < _FEWEST_PATTERNS or repeated.sum() < FEWEST_ORIGINALS:
        return None
    first = np.unique(pattern_of_row, return_index=True)[1]
    patterns = [column[rows[first]] for column in inputs]
    if one_decides(list(filter(is_category, patterns))):
        return None  # rows of one shop or town, which is what the model should learn
    measured = sum(map(is_measured, patterns))
    are_replicates = measured > 1 and np.median(counts[repeated]) <= MOST_STACKED
    if not are_replicates and not agree(keys, row_keys(targets, rows)):
        return None
    together = twins_by_chance(patterns) < TWINS_BY_CHANCE
    if measured or (
        together.sum() >= FEWEST_ORIGINALS and repeated[together].mean() > 0.5
    ):
        together[:] = True
    together &= repeated & (counts <= max(_LARGEST_SHARE * len(rows), MOST_STACKED))
    return (
        np.where(together[pattern_of_row], keys, own_keys) if together.any() else None
    )
