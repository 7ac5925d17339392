"""From the arguments of an estimator's `fit` to tables whose columns have roles."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from catneuro.data.frames import as_frame
from catneuro.data.rows import DataError
from catneuro.data.targets import TaskName, are_distributions


class FitTables(NamedTuple):
    """X with y and the rest as further columns, and the names of those by role."""

    training: pd.DataFrame
    validation: pd.DataFrame | None
    roles: dict[str, Any]


def as_columns(values: Any, rows: int, what: str) -> pd.DataFrame:
    """Rows are matched by position, whatever index they came with."""
    if values is None:
        raise DataError("The search requires y to be passed, but the target y is None.")
    if not isinstance(values, pd.Series | pd.DataFrame):
        values = np.asarray(values)
    if values.ndim not in (1, 2) or len(values) != rows:
        raise DataError(
            f"{what} has the shape {values.shape}, but X has {rows} rows: inconsistent"
            " numbers of samples."
        )
    return pd.DataFrame(values).reset_index(drop=True)


def task_of_columns(targets: pd.DataFrame, told: TaskName | None) -> TaskName:
    """What a classifier makes of a `y` with several columns.

    Rows that add up to 1 are soft labels, unless the settings say otherwise.
    """
    if told in ("multi-label", "soft-labels"):
        return told
    numbers = targets.apply(pd.to_numeric, errors="coerce").to_numpy(float)
    has_fractions = (np.nan_to_num(numbers) % 1 > 0).any()
    is_soft = has_fractions or are_distributions(numbers)
    return "soft-labels" if is_soft else "multi-label"


def _attach(frame: pd.DataFrame, columns: pd.DataFrame, stem: str) -> list[str]:
    """Add the columns to our own shallow copy of X, under names that it lacks."""
    names = []
    for place, (given, column) in enumerate(columns.items()):
        if isinstance(given, str) and given:
            name = given
        elif columns.shape[1] == 1:
            name = stem
        else:
            name = f"{stem}{place}"
        while name in frame.columns:
            name += "_"
        frame[name] = column.array
        names.append(name)
    return names


def _attach_one(frame: pd.DataFrame, values: Any, what: str) -> str:
    if np.asarray(values).ndim != 1:
        raise DataError(f"{what} must have one value for each row of X.")
    column = as_columns(values, len(frame), what).set_axis([what], axis=1)
    return _attach(frame, column, what)[0]


def _with_roles(
    X: Any, y: Any, sample_weight: Any, groups: Any
) -> tuple[pd.DataFrame, dict[str, Any]]:
    frame = as_frame(X)
    if not frame.shape[1]:
        raise DataError(
            f"Found 0 feature(s) (shape={frame.shape}) while a minimum of 1 is"
            " required."
        )
    targets = as_columns(y, len(frame), "y")
    missing = targets.isna().all(axis=1)
    if missing.any():
        raise DataError(
            f"y contains NaN: {missing.sum():,} rows have no target. Leave them out of"
            " X and y."
        )
    roles: dict[str, Any] = {"targets": _attach(frame, targets, "y")}
    if sample_weight is not None:
        roles["weight"] = _attach_one(frame, sample_weight, "sample_weight")
    if groups is not None:
        roles["group"] = _attach_one(frame, groups, "groups")
    return frame, roles


def _column_names(X: Any, columns: Sequence[str | int]) -> list[str]:
    """Columns may be given by name or by place, and one may be given alone."""
    own = as_frame(X).columns
    names = {place: name for place, name in enumerate(own) if str(place) not in own}
    listed = np.atleast_1d(np.array(columns, object))
    return [names.get(each, str(each)) for each in listed]


def fit_tables(
    X: Any,
    y: Any,
    sample_weight: Any,
    groups: Any,
    validation: Any,
    categorical: Sequence[str | int] | None,
) -> FitTables:
    """The arguments are those of the estimators."""
    training, roles = _with_roles(X, y, sample_weight, groups)
    if categorical is not None:
        roles["categorical"] = _column_names(X, categorical) or None
    if validation is None:
        return FitTables(training, None, roles)
    held_x, held_y = validation
    held_weights = None if sample_weight is None else np.ones(len(held_y))
    held, held_roles = _with_roles(held_x, held_y, held_weights, None)
    names = dict(zip(held_roles["targets"], roles["targets"], strict=False))
    return FitTables(training, held.rename(columns=names), roles)
