"""Columns that alone give the target away, as one filled in after the outcome does."""

import math
from collections.abc import Mapping

import numpy as np
import pandas as pd

from catneuro.data.cells import Values

_FEWEST_ROWS = 30
_SAMPLE_ROWS = 20_000
_SAMPLE_CELLS = 2_000_000
# What is left of the target's variation, once such a column is known.
_UNEXPLAINED = 0.01


def leaking_columns(
    values: Mapping[str, Values], rows: np.ndarray, targets: np.ndarray
) -> list[str]:
    """The columns by which, on their own, those rows' targets can be told.

    Rows are sorted by each column. It gives the target away if neighbours then have
    almost the same target. `rows` must be in no meaningful order, and `targets` has
    their classes' numbers as integers, or else a column of floats for each target.
    """
    most = min(_SAMPLE_ROWS, max(_SAMPLE_CELLS // len(values), 200))
    every = math.ceil(len(rows) / most)
    rows = rows[::every]
    targets = targets[::every]
    if targets.dtype.kind == "i":
        wanted = [(rows, targets)]
    else:
        # Ranks, so that a few far values do not stand for all of the variation.
        ranks = pd.DataFrame(targets).rank().to_numpy().T
        wanted = [(rows[~np.isnan(each)], each[~np.isnan(each)]) for each in ranks]
    return [
        name
        for name, column in values.items()
        if any(_tells(column[known], each) for known, each in wanted)
    ]


def _tells(column: Values, targets: np.ndarray) -> bool:
    if len(targets) < _FEWEST_ROWS:
        return False
    is_category = isinstance(column, pd.Categorical)
    keys = column.codes if is_category else np.nan_to_num(column, nan=np.inf)
    order = np.argsort(keys, kind="stable")
    steps = np.diff(targets[order])
    if targets.dtype.kind == "i":
        shares = np.bincount(targets) / len(targets)
        by_chance = 1 - (shares**2).sum()
        errors = (steps != 0).astype(float)
        needed = int(np.count_nonzero(shares)) - 1  # from one class to the next
    else:
        by_chance = 2 * targets.var()
        errors = steps**2
        needed = 0
    if by_chance * len(targets) < 10:
        return False  # too few rows differ for their order to prove anything
    is_tie = keys[order][1:] == keys[order][:-1]
    if not is_category and errors.sum() - needed <= _UNEXPLAINED * by_chance * len(
        errors
    ):
        return True
    # Rows with the same cell must agree, and there must be many of them of each sort.
    tied = targets[order][1:][is_tie]
    if is_tie.mean() < 0.5 or np.count_nonzero(tied != np.median(tied)) < 5:
        return False
    return bool(errors[is_tie].mean() <= _UNEXPLAINED * by_chance)
