"""A user's table made ready for a search: typed, split and encoded, with notes on all
that was decided.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from catneuro.data.cells import Cells, Form, Values
from catneuro.data.encoding import fit_encoding
from catneuro.data.frames import find_columns, is_text_file, listed, skipped_rows
from catneuro.data.roles import Roles, resolved
from catneuro.data.rows import DataError, Rows, Split
from catneuro.data.schema import Schema
from catneuro.data.spelling import MISSING, trimmed
from catneuro.data.splits import folds, shuffled_places
from catneuro.data.targets import encode_targets, read_targets, standardised

DROPPED_IDENTIFIERS = "Dropped as identifiers"

_FEWEST_ROWS = 5
_CHECKED_ROWS = 500
_MOST_VALIDATION_ROWS = 20_000
_TREE_BINS_FROM_ROWS = 2000
_LONG_FILE_ROWS = 50_000
_IDENTIFIERS_FROM_ROWS = 20
_IDENTIFIER_NAME = re.compile(
    r"(?i:(^|[\W_])(id|index|key|uuid)$|^id[\W_]|^unnamed)|[a-z]I[dD]$"
)
_TOTAL = re.compile(r"(?i)\s*((grand |sub)?totals?|sum|average|mean):?\s*")


@dataclass(frozen=True)
class Holdout:
    validation_share: float
    test_share: float
    seed: int
    folds: int = 1  # at most; only a small table gets several


@dataclass(frozen=True)
class Dataset:
    """`splits` share their test rows; the encoding comes from the first one's training
    rows.
    """

    schema: Schema
    rows: Rows
    splits: list[Split]
    sample: Mapping[str, Values]  # the raw cells of `sampled`, for checking an export
    sampled: np.ndarray
    notes: list[str]


class Inputs(NamedTuple):
    forms: dict[str, Form]
    values: dict[str, Values]


def _joined(frame: pd.DataFrame, validation: pd.DataFrame) -> pd.DataFrame:
    if validation.empty:
        raise DataError("The validation table has no rows.")
    other = validation[
        find_columns(validation, list(frame.columns), "The validation table")
    ]
    other = other.set_axis(frame.columns, axis=1).set_axis(
        [f"{row} of the validation table" for row in other.index]
    )
    both = pd.concat([frame, other])
    both = both.astype(
        {
            name: "category"
            for name in frame
            if isinstance(frame[name].dtype, pd.CategoricalDtype)
        }
    )
    both.attrs = frame.attrs if is_text_file(frame) == is_text_file(validation) else {}
    return both


def _refuse_totals(frame: pd.DataFrame) -> None:
    for name, cell in frame.iloc[-1].items():
        if (
            isinstance(cell, str)
            and _TOTAL.fullmatch(cell)
            and (frame[name] == cell).sum() == 1
        ):
            raise DataError(
                f"The last row, {frame.index[-1]}, looks like a total ({cell!r}), not"
                " an example. Remove it."
            )


def _is_identifier(name: str, form: Form, values: Values) -> bool:
    """Text that hardly ever repeats; or whole numbers that never do, and are named as
    keys or count the rows.
    """
    if len(values) < _IDENTIFIERS_FROM_ROWS or form.kind not in ("category", "number"):
        return False
    if form.kind == "category":
        return len(np.unique(values.codes)) > 0.9 * len(values)
    if not all(
        (part == part.round()).all() and len(pd.unique(part)) == len(part)
        for part in (values[:999], values)
    ):
        return False
    return bool(
        _IDENTIFIER_NAME.search(name)
        or (values.min() >= 0 and values.max() < 2 * len(values))
    )


def _sample_weight(frame: pd.DataFrame, cells: Cells, name: str | None) -> np.ndarray:
    weights = (
        cells.read(name, Form("number"))[1].astype(float)
        if name
        else np.ones(len(frame))
    )
    if (bad := ~(np.isfinite(weights) & (weights >= 0))).any():
        row = bad.argmax()
        raise DataError(
            f"Sample weights must be numbers from 0 up, but row {frame.index[row]} has"
            f" {weights[row]}."
        )
    if not weights.any():
        raise DataError(
            "All sample weights are zero. At least one weight must be above zero."
        )
    return weights


def _plain(values: Values) -> Values:
    """Categories as trimmed text."""
    if isinstance(values, np.ndarray):
        return values
    return np.array([trimmed(each) for each in values.categories], object)[values.codes]


def _distinct(
    values: Mapping[str, Values],
    wanted: pd.DataFrame,
    rows: np.ndarray,
    weights: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Copies of a row would be on both sides of a split, so they become one row with
    their summed weight.

    Equal rows are taken as copies only where some column is a measurement that nearly
    never repeats otherwise. The rows are put in an order that depends only on their
    content.
    """
    keys = np.zeros(len(rows), np.uint64)
    for column in (*values.values(), *(wanted[name].to_numpy() for name in wanted)):
        keys = keys * np.uint64(1_000_003) + pd.util.hash_array(_plain(column[rows]))
    _, first, copy_of = np.unique(keys, return_index=True, return_inverse=True)
    if len(first) < len(rows):
        floats = (
            column[rows[first]]
            for column in values.values()
            if isinstance(column, np.ndarray)
        )
        measured = any(
            (x % 1 > 0).any() and len(np.unique(x)) > 0.9 * len(x)
            for x in map(np.nan_to_num, floats)
        )
        if not measured or len(first) < _FEWEST_ROWS:
            order = np.argsort(keys, kind="stable")
            return rows[order], weights[rows[order]]
    return rows[first], np.bincount(copy_of, weights[rows])


def _places(
    frame: pd.DataFrame,
    cells: Cells,
    roles: Roles,
    rows: np.ndarray,
    rng: np.random.Generator,
) -> tuple[np.ndarray, str]:
    name = roles.group or roles.time or ""
    form, values = cells.read(name, Form("category") if roles.group else None)
    if roles.group:
        values = _plain(values[rows])
        missing = pd.Series(values).isin(MISSING).to_numpy()
    elif form.kind == "category":
        raise DataError(
            f"The time column {name!r} must hold dates or numbers, but holds text such"
            f" as {values[0]!r}."
        )
    else:
        missing = np.isnan(values := -values[rows])
    if missing.any():
        raise DataError(
            f"The column {name!r} decides what is held out, but row"
            f" {frame.index[rows[missing][0]]} is empty."
        )
    places, distinct = pd.factorize(values, sort=True)
    return (
        (rng.permutation(len(distinct))[places], "groups")
        if roles.group
        else (places, "different times")
    )


def _usable_rows(
    frame: pd.DataFrame, wanted: pd.DataFrame, weights: np.ndarray, notes: list[str]
) -> np.ndarray:
    unlabelled = wanted.isna().all(axis=1).to_numpy()
    for left_out, why in (
        (unlabelled, "have no target"),
        (~unlabelled & (weights == 0), "have a weight of zero"),
    ):
        if left_out.any():
            notes.append(
                f"Left out {left_out.sum():,} rows that {why}:"
                f" {listed(frame.index[left_out].tolist())}."
            )
    return np.flatnonzero(~unlabelled & (weights > 0))


def _inputs(
    frame: pd.DataFrame, cells: Cells, roles: Roles, offered: Sequence[str]
) -> Inputs:
    told = dict.fromkeys(roles.numeric, Form("number")) | dict.fromkeys(
        roles.categorical, Form("category")
    )
    inputs = Inputs({}, {})
    for name in (name for name in offered if name not in roles.ignore):
        inputs.forms[name], inputs.values[name] = cells.read(name, told.get(name))
        if is_text_file(frame) and name != roles.time and len(frame) > _LONG_FILE_ROWS:
            cells.release(name)
    return inputs


def _splits(
    places: np.ndarray, what: str, own: np.ndarray, holdout: Holdout
) -> list[Split]:
    """`own` marks the rows that are not from a validation table. Only they have places."""
    if own.all():
        share = min(holdout.validation_share, _MOST_VALIDATION_ROWS / len(own))
        return folds(places, share, holdout.test_share, holdout.folds, what)
    return [
        folds(places, 0, holdout.test_share, 1, what)[0]._replace(
            validation=np.flatnonzero(~own)
        )
    ]


def _without_identifiers(
    inputs: Inputs, roles: Roles, rows: np.ndarray, notes: list[str]
) -> dict[str, Form]:
    """Numbers stay if nothing else would."""
    forms = inputs.forms
    told = {*roles.numeric, *roles.categorical, roles.time}
    keys = [
        name
        for name in forms
        if name not in told
        and _is_identifier(name, forms[name], inputs.values[name][rows])
    ]
    if keys := [
        name
        for name in keys
        if len(keys) < len(forms) or forms[name].kind == "category"
    ]:
        notes.append(f"{DROPPED_IDENTIFIERS}: {listed(keys)}.")
    return {name: form for name, form in forms.items() if name not in keys}


def prepare(
    frame: pd.DataFrame,
    roles: Roles,
    holdout: Holdout,
    validation: pd.DataFrame | None = None,
    max_weights: int | None = None,
) -> Dataset:
    """The frame of a long text file is emptied on the way."""
    if sum((validation is not None, bool(roles.group), bool(roles.time))) > 1:
        raise DataError(
            "Give only one of a validation table, a group column and a time column."
        )
    roles = resolved(frame, roles)
    own_rows = len(frame)
    if own_rows < _FEWEST_ROWS:
        raise DataError(
            f"The table has {own_rows} sample(s), and a search needs at least"
            f" {_FEWEST_ROWS} rows."
        )
    if is_text_file(frame):
        _refuse_totals(frame)
    notes = skipped_rows(frame)
    frame = frame if validation is None else _joined(frame, validation)

    cells = Cells(frame, roles.decimal, roles.dates)
    rng = np.random.default_rng(holdout.seed)
    task, wanted = read_targets(frame, cells, roles.targets, roles.task)
    rows = _usable_rows(
        frame, wanted, weights := _sample_weight(frame, cells, roles.weight), notes
    )
    if (count := (rows < own_rows).sum()) < _FEWEST_ROWS:
        raise DataError(
            f"Only {count} rows have a target and a weight, and a search needs at least"
            f" {_FEWEST_ROWS}."
        )
    if validation is not None and count == len(rows):
        raise DataError("No row of the validation table has a target.")
    offered = tuple(
        name
        for name in frame
        if name not in (*roles.targets, roles.weight, roles.group)
    )
    inputs = _inputs(frame, cells, roles, offered)
    at_random = not (roles.group or roles.time)
    if at_random and validation is None:
        rows, weights = _distinct(inputs.values, wanted, rows, weights)
        notes += [
            f"Merged {count - len(rows):,} copies of other rows into those rows'"
            " weights."
        ] * int(len(rows) < count)
    else:
        weights = weights[rows]

    target, targets = encode_targets(task, wanted.iloc[rows])
    own = rows < own_rows
    if at_random:
        classes = targets.argmax(1) if target.classes else np.zeros(len(rows), int)
        splits = _splits(shuffled_places(classes[own], rng), "rows", own, holdout)
    else:
        splits = _splits(*_places(frame, cells, roles, rows, rng), own, holdout)[
            : 1 if roles.time else None
        ]
    train = splits[0].train
    target, targets = standardised(target, targets, train)

    forms = _without_identifiers(inputs, roles, rows[own], notes)
    # Bins that had seen the targets of one fold's training rows would flatter the other
    # folds.
    supervised = len(splits) == 1 and len(train) >= _TREE_BINS_FROM_ROWS
    encoding = fit_encoding(
        forms,
        inputs.values,
        rows[train],
        targets[train] if supervised else None,
        max_weights,
    )
    used = {column.name for column in encoding.columns}
    if constant := [name for name in forms if name not in used]:
        notes.append(f"Dropped as constant: {listed(constant)}.")
    if not used:
        raise DataError(
            " ".join(
                [
                    f"The table has no column to predict from ({len(offered)} feature(s)).",
                    *notes,
                ]
            )
        )

    data = Rows.of(
        encoding.matrix(inputs.values, rows),
        targets,
        weights / weights.mean() if np.ptp(weights) else None,
    )
    sampled = np.arange(0, len(rows), -(-len(rows) // _CHECKED_ROWS))
    sample = {name: inputs.values[name][rows[sampled]] for name in used}
    return Dataset(
        Schema(offered, encoding, target), data, splits, sample, sampled, notes
    )
