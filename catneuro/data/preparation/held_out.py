"""Which of a table's examples are held out: at random, by group or by time."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pandas as pd

from catneuro.data.cells import Values
from catneuro.data.cells.inference import CATEGORY
from catneuro.data.personal import quoted
from catneuro.data.rows import DataError, Split
from catneuro.data.spelling import MISSING, is_code_among, trimmed
from catneuro.data.splits import Holdout, split_families, split_groups, split_times
from catneuro.data.table import Table

MOST_VALIDATION_ROWS = 20_000

_COMMON_SHARE = 0.05
_LEAST_VALIDATION_KEPT = 0.25


def split_examples(
    table: Table,
    names: list[str],
    rows: np.ndarray,
    keys: np.ndarray,
    strata: np.ndarray,
    holdout: Holdout,
) -> list[Split]:
    """The folds, given the inputs' names and the examples' rows, hashes and strata.

    Examples with the same hash are held out together.
    """
    if table.has_validation:
        only_test = replace(holdout, validation_share=0)
        split = split_families(keys, strata[: len(keys)], only_test)[0]
        return [split._replace(validation=np.arange(len(keys), len(rows)))]
    share = min(holdout.validation_share, MOST_VALIDATION_ROWS / len(rows))
    holdout = replace(holdout, validation_share=share)
    if table.roles.group:
        return split_groups(groups_of(table, table.roles.group, rows), holdout)
    if table.roles.time:
        times = times_of(table, table.roles.time, rows)
        (split,) = split_times(times, holdout)
        inputs = (table.values[name][rows] for name in names)
        return [_with_late_starters(split, times, inputs)]
    return split_families(keys, strata, holdout)


def _with_late_starters(
    split: Split, times: np.ndarray, inputs: Iterable[Values]
) -> Split:
    """Start validation later, if a flag or a common category first appears in it.

    Training then has half of those rows. Otherwise no candidate could explain them, and
    the choice among the candidates would be one of chance.
    """
    held_times = times[split.validation]
    starts = []
    for values in inputs:
        is_new = _new_in_validation(values, split)
        if len(held_times) and is_new.mean() >= _COMMON_SHARE:
            starts.append(np.median(held_times[is_new]))
    if not starts:
        return split
    start = min(max(starts), np.quantile(held_times, 1 - _LEAST_VALIDATION_KEPT))
    train = np.union1d(split.train, split.validation[held_times < start])
    return Split(train, split.validation[held_times >= start], split.test)


def _new_in_validation(values: Values, split: Split) -> np.ndarray:
    """The rows with the commonest new category, or in which a constant has changed."""
    if isinstance(values, pd.Categorical):
        held = values.codes[split.validation]
        counts = np.bincount(held, minlength=len(values.categories))
        counts[values.codes[split.train]] = 0
        return (held == counts.argmax()) & counts.any()
    numbers = np.nan_to_num(values, nan=np.inf)
    first = numbers[split.train[0]]
    return (numbers[split.validation] != first) & (numbers[split.train] == first).all()


def groups_of(table: Table, name: str, rows: np.ndarray) -> np.ndarray:
    """The names of those rows' groups."""
    cells = table.cells.read(name, CATEGORY)[1][rows]
    groups = np.array([trimmed(each) for each in cells.categories], object)[cells.codes]
    names = pd.unique(groups).tolist()
    gaps = [text for text in MISSING if not is_code_among(text, names)]
    _require_filled(table, name, rows[pd.Series(groups).isin(gaps)])
    return groups


def times_of(table: Table, name: str, rows: np.ndarray) -> np.ndarray:
    """Those rows' times, as numbers."""
    times = table.values.get(name)
    if not isinstance(times, np.ndarray):
        times = table.cells.read(name)[1]
    if not isinstance(times, np.ndarray):
        raise DataError(
            f"The time column {name!r} must hold dates, times or numbers, but holds"
            f" text such as {quoted(times[0])}."
        )
    _require_filled(table, name, rows[np.isnan(times[rows])])
    return times[rows]


def _require_filled(table: Table, name: str, empty_rows: np.ndarray) -> None:
    if len(empty_rows):
        raise DataError(
            f"The column {name!r} decides what is held out, but row"
            f" {table.frame.index[empty_rows.min()]} is empty."
        )
