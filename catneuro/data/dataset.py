"""A user's table made ready for a search, with notes on all that was decided.

`decide` chooses the rows, the split and the encodings, and `build` applies them.
"""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from catneuro.data.cells import Form, Values
from catneuro.data.copies import example_keys
from catneuro.data.encoding import Encoding, fit_encoding
from catneuro.data.frames import is_text_file, listed, skipped_rows
from catneuro.data.identifiers import without_identifiers
from catneuro.data.recipe import LEFT_OUT, Recipe, first_rows
from catneuro.data.roles import Roles
from catneuro.data.rows import DataError, Rows, Split
from catneuro.data.schema import Schema
from catneuro.data.spelling import MISSING, trimmed
from catneuro.data.splits import Holdout, split_groups, split_rows, split_times
from catneuro.data.table import Table
from catneuro.data.targets import fit_target, read_targets, strata_of, target_matrix

DROPPED_IDENTIFIERS = "Dropped as identifiers"
_MOST_VALIDATION_ROWS = 20_000

_FEWEST_ROWS = 5
_CHECKED_ROWS = 500
_TREE_BINS_FROM_ROWS = 2000
_TOTAL = re.compile(r"(?i)\s*((grand |sub)?totals?|sum|average|mean):?\s*")


@dataclass(frozen=True)
class Dataset:
    """The examples as arrays. `splits` share their test rows."""

    schema: Schema
    rows: Rows
    splits: list[Split]
    sample: Mapping[str, Values]  # the raw cells of `sampled`, for checking an export
    sampled: np.ndarray
    notes: list[str]
    recipe: Recipe
    # For each example, a number that those held out together share. None if all are
    # independent.
    groups: np.ndarray | None = None


def prepare(
    frame: pd.DataFrame,
    roles: Roles,
    holdout: Holdout,
    validation: pd.DataFrame | None = None,
    max_weights: int | None = None,
    robust_target: bool = False,
) -> Dataset:
    """Type, split and encode a table. This empties a long text file's frame."""
    table = Table(frame, roles, validation)
    notes = skipped_rows(frame)
    recipe = decide(table, holdout, max_weights, notes, robust_target)
    return build(table, recipe, notes)


def tested_rows(recipe: Recipe, frame: pd.DataFrame, roles: Roles) -> np.ndarray:
    """For each row of a table, whether a run held it out for its test.

    Rows are known by their content, so the table may have grown or been reordered.
    """
    table = Table(frame.copy(deep=False), roles)
    wanted = table.targets(recipe.schema.target)
    fingerprints = table.fingerprints(recipe.schema, wanted)
    return np.isin(fingerprints, recipe.fingerprints[recipe.tested])


def build(table: Table, recipe: Recipe, notes: list[str]) -> Dataset:
    """The table's examples, encoded as the recipe says."""
    schema = recipe.schema
    if len(table) != len(recipe.examples):
        raise DataError(
            f"The table has {len(table):,} rows, but had {len(recipe.examples):,} when"
            " the run began. Start a new search."
        )
    values = {
        column.name: table.read(column.name, column.form)
        for column in schema.encoding.columns
    }
    rows = first_rows(recipe.examples)
    used = recipe.examples != LEFT_OUT
    weights = np.bincount(recipe.examples[used], table.weights()[used])
    data = Rows.of(
        schema.encoding.matrix(values, rows),
        target_matrix(schema.target, table.targets(schema.target).iloc[rows]),
        weights / weights.mean() if np.ptp(weights) else None,
    )
    sampled = np.arange(0, len(rows), math.ceil(len(rows) / _CHECKED_ROWS))
    sample = {name: cells[rows[sampled]] for name, cells in values.items()}
    groups = None
    if table.roles.group:
        groups = pd.factorize(groups_of(table, table.roles.group, rows))[0]
    return Dataset(schema, data, recipe.splits, sample, sampled, notes, recipe, groups)


def decide(
    table: Table,
    holdout: Holdout,
    max_weights: int | None,
    notes: list[str],
    robust_target: bool = False,
) -> Recipe:
    """Choose the rows, split them and fit the encodings. This adds to `notes`."""
    roles = table.roles
    if table.own_rows < _FEWEST_ROWS:
        raise DataError(
            f"The table has {table.own_rows} sample(s), and a search needs at least"
            f" {_FEWEST_ROWS} rows."
        )
    if is_text_file(table.frame):
        _refuse_totals(table.frame.iloc[: table.own_rows])
    task, wanted = read_targets(table.frame, table.cells, roles.targets, roles.task)
    usable = _usable_rows(table, wanted, notes)
    own = usable[usable < table.own_rows]
    for name in table.inputs:
        table.read(name)

    # Identifiers hide copies, and copies hide identifiers.
    names = without_identifiers(table, table.inputs, own)
    keys, examples = _examples(table, names, wanted, usable, notes)
    rows = first_rows(examples)
    names = without_identifiers(table, names, rows[: len(keys)])
    if len(names) < len(table.inputs):
        kept = set(names)
        dropped = [name for name in table.inputs if name not in kept]
        notes.append(f"{DROPPED_IDENTIFIERS}: {listed(dropped)}.")

    splits = _splits(table, rows, keys, strata_of(task, wanted.iloc[rows]), holdout)
    target = fit_target(task, wanted.iloc[rows], splits[0].train, robust_target)
    targets = target_matrix(target, wanted.iloc[rows])
    forms = {name: table.forms[name] for name in names}
    encoding = fit_inputs(table, forms, rows, splits, targets, max_weights)
    _note_encoding(table, names, encoding, notes)
    schema = Schema(table.offered, encoding, target)
    return Recipe(schema, examples, table.fingerprints(schema, wanted), splits)


def fit_inputs(
    table: Table,
    forms: Mapping[str, Form],
    rows: np.ndarray,
    splits: list[Split],
    targets: np.ndarray,
    max_weights: int | None,
) -> Encoding:
    """The encoding of those columns. `rows` and `targets` are the examples'."""
    train = splits[0].train
    # Bins that had seen the targets of one fold would flatter the other folds.
    supervised = len(splits) == 1 and len(train) >= _TREE_BINS_FROM_ROWS
    seen = targets[train].clip(-10, 10) if supervised else None
    return fit_encoding(forms, table.values, rows[train], seen, max_weights)


def _note_encoding(
    table: Table, names: list[str], encoding: Encoding, notes: list[str]
) -> None:
    used = {column.name for column in encoding.columns}
    constant = [name for name in names if name not in used]
    if constant:
        notes.append(f"Dropped as constant: {listed(constant)}.")
    if not used:
        count = len(table.offered)
        cause = f"The table has no column to predict from ({count} feature(s))."
        raise DataError(" ".join([cause, *notes]))


def _usable_rows(table: Table, wanted: pd.DataFrame, notes: list[str]) -> np.ndarray:
    unlabelled = wanted.isna().all(axis=1).to_numpy()
    weightless = ~unlabelled & (table.weights() == 0)
    reasons = {"have no target": unlabelled, "have a weight of zero": weightless}
    for why, left_out in reasons.items():
        if left_out.any():
            numbers = listed(table.frame.index[left_out].tolist())
            notes.append(f"Left out {left_out.sum():,} rows that {why}: {numbers}.")
    usable = np.flatnonzero(~unlabelled & ~weightless)
    count = (usable < table.own_rows).sum()
    if count < _FEWEST_ROWS:
        raise DataError(
            f"Only {count} rows have a target and a weight, and a search needs at least"
            f" {_FEWEST_ROWS}."
        )
    if table.has_validation and count == len(usable):
        raise DataError("No row of the validation table has a target.")
    return usable


def _examples(
    table: Table,
    names: list[str],
    wanted: pd.DataFrame,
    usable: np.ndarray,
    notes: list[str],
) -> tuple[np.ndarray, np.ndarray]:
    """The hash of each of the table's own examples, and each row's example.

    Examples are in the order of their hashes, so the order of the rows changes nothing.
    Those of a validation table follow as they are.
    """
    own = usable[usable < table.own_rows]
    inputs = [table.values[name] for name in names]
    targets = [wanted[name].to_numpy() for name in wanted]
    keys, example_of = np.unique(
        example_keys(inputs, targets, own), return_inverse=True
    )
    if len(keys) < len(own):
        notes.append(
            f"Merged {len(own) - len(keys):,} copies of other rows into those rows'"
            " weights."
        )
    examples = np.full(len(table), LEFT_OUT)
    examples[own] = example_of
    examples[usable[len(own) :]] = len(keys) + np.arange(len(usable) - len(own))
    return keys, examples


def _splits(
    table: Table,
    rows: np.ndarray,
    keys: np.ndarray,
    strata: np.ndarray,
    holdout: Holdout,
) -> list[Split]:
    if table.has_validation:
        only_test = replace(holdout, validation_share=0)
        split = split_rows(keys, strata[: len(keys)], only_test)[0]
        return [split._replace(validation=np.arange(len(keys), len(rows)))]
    share = min(holdout.validation_share, _MOST_VALIDATION_ROWS / len(rows))
    holdout = replace(holdout, validation_share=share)
    if table.roles.group:
        return split_groups(groups_of(table, table.roles.group, rows), holdout)
    if table.roles.time:
        return split_times(times_of(table, table.roles.time, rows), holdout)
    return split_rows(keys, strata, holdout)


def groups_of(table: Table, name: str, rows: np.ndarray) -> np.ndarray:
    """The names of those rows' groups."""
    cells = table.cells.read(name, Form("category"))[1][rows]
    groups = np.array([trimmed(each) for each in cells.categories], object)[cells.codes]
    _require_filled(table, name, rows[pd.Series(groups).isin(MISSING)])
    return groups


def times_of(table: Table, name: str, rows: np.ndarray) -> np.ndarray:
    """Those rows' times, as numbers."""
    times = table.values.get(name)
    if not isinstance(times, np.ndarray):
        times = table.cells.read(name)[1]
    if not isinstance(times, np.ndarray):
        raise DataError(
            f"The time column {name!r} must hold dates or numbers, but holds text such"
            f" as {times[0][:60]!r}."
        )
    _require_filled(table, name, rows[np.isnan(times[rows])])
    return times[rows]


def _require_filled(table: Table, name: str, empty_rows: np.ndarray) -> None:
    if len(empty_rows):
        raise DataError(
            f"The column {name!r} decides what is held out, but row"
            f" {table.frame.index[empty_rows.min()]} is empty."
        )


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
