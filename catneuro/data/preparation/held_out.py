"""Which of a table's examples are held out: at random, by group or by time."""

from dataclasses import replace

import numpy as np
import pandas as pd

from catneuro.data.cells.inference import CATEGORY
from catneuro.data.personal import quoted
from catneuro.data.rows import DataError, Split
from catneuro.data.spelling import MISSING, is_code_among, trimmed
from catneuro.data.splits import Holdout, split_groups, split_rows, split_times
from catneuro.data.table import Table

MOST_VALIDATION_ROWS = 20_000


def split_examples(
    table: Table,
    rows: np.ndarray,
    keys: np.ndarray,
    strata: np.ndarray,
    holdout: Holdout,
) -> list[Split]:
    """The folds. `rows` and `strata` are the examples', and `keys` their hashes."""
    if table.has_validation:
        only_test = replace(holdout, validation_share=0)
        split = split_rows(keys, strata[: len(keys)], only_test)[0]
        return [split._replace(validation=np.arange(len(keys), len(rows)))]
    share = min(holdout.validation_share, MOST_VALIDATION_ROWS / len(rows))
    holdout = replace(holdout, validation_share=share)
    if table.roles.group:
        return split_groups(groups_of(table, table.roles.group, rows), holdout)
    if table.roles.time:
        return split_times(times_of(table, table.roles.time, rows), holdout)
    return split_rows(keys, strata, holdout)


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
