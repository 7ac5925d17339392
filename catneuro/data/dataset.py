"""A user's table made ready for a search, with notes on all that was decided."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from catneuro.data.cells import Values
from catneuro.data.cells.forms import TEXT
from catneuro.data.encoding import Encoding
from catneuro.data.frames import skipped_rows
from catneuro.data.preparation.decisions import decide
from catneuro.data.preparation.held_out import groups_of
from catneuro.data.recipe import LEFT_OUT, Recipe, first_rows
from catneuro.data.roles import Roles
from catneuro.data.rows import DataError, Rows, Split
from catneuro.data.schema import Schema
from catneuro.data.splits import Holdout
from catneuro.data.table import Table
from catneuro.data.targets import target_matrix
from catneuro.data.text.features import scores_of
from catneuro.data.text.ngrams import prepared

_CHECKED_ROWS = 500


@dataclass(frozen=True)
class Dataset:
    """The examples as arrays.

    Attributes:
        schema: How the table is read, and what is predicted.
        rows: The examples, as `Encoding.matrix` gives them. A text's scores are from a
            scorer that had not seen that example.
        splits: Folds that share their test rows.
        sample: The cells of `sampled` as they were read, for checking an export.
        sampled: The numbers of some examples.
        notes: Sentences on what was left out, dropped, merged or suspected.
        recipe: What a run stores, to go on with the same examples.
        groups: For each example, a number that those held out together share. None if
            all are independent.
    """

    schema: Schema
    rows: Rows
    splits: list[Split]
    sample: Mapping[str, Values]
    sampled: np.ndarray
    notes: list[str]
    recipe: Recipe
    groups: np.ndarray | None = None


def prepare(
    frame: pd.DataFrame,
    roles: Roles,
    holdout: Holdout,
    validation: pd.DataFrame | None = None,
    max_weights: int | None = None,
    robust_target: bool = False,
    text_s: float | None = math.inf,
) -> Dataset:
    """Type, split and encode a table. This empties a long text file's frame.

    `text_s` is about how long learning from text may take. With None, none is read.
    """
    table = Table(frame, roles, validation)
    notes = skipped_rows(frame)
    recipe = decide(table, holdout, max_weights, notes, robust_target, text_s)
    return build(table, recipe, notes)


def tested_rows(recipe: Recipe, frame: pd.DataFrame, roles: Roles) -> np.ndarray:
    """For each row of a table, whether a run held it out for its test.

    Rows are known by their content, so the table may have grown or been reordered.
    """
    table = Table(frame.copy(deep=False), roles)
    wanted = table.targets(recipe.schema.target)
    fingerprints = table.fingerprints(recipe.schema, wanted)
    return np.isin(fingerprints, recipe.fingerprints[recipe.tested])


def _by_column(
    encoding: Encoding, scores: Mapping[str, np.ndarray]
) -> dict[str, Values]:
    """Each text's matrix of scores as the inputs that are read from it."""
    return {
        column.name: scores[column.score_of][:, column.score]
        for column in encoding.columns
        if column.score_of is not None
    }


def _text_sample(
    table: Table, encoding: Encoding, rows: np.ndarray
) -> dict[str, Values]:
    """Those rows' texts, and their scores as the finished model gives them."""
    texts = {
        name: np.array(
            [prepared(each) for each in table.read(name, TEXT)[rows]], object
        )
        for name in encoding.texts
    }
    scores = {
        name: scores_of(encoding.scorers[name], cells.tolist())
        for name, cells in texts.items()
    }
    return texts | _by_column(encoding, scores)


def build(table: Table, recipe: Recipe, notes: list[str]) -> Dataset:
    """The table's examples, encoded as the recipe says."""
    schema = recipe.schema
    if len(table) != len(recipe.examples):
        raise DataError(
            f"The table has {len(table):,} rows, but had {len(recipe.examples):,} when"
            " the run began. Start a new search."
        )
    encoding = schema.encoding
    values = {
        column.name: table.read(column.name, column.form)
        for column in encoding.without_text.columns
    }
    values |= _by_column(encoding, recipe.scores)
    rows = first_rows(recipe.examples)
    used = recipe.examples != LEFT_OUT
    weights = np.bincount(recipe.examples[used], table.weights()[used])
    data = Rows.of(
        encoding.matrix(values, rows),
        target_matrix(schema.target, table.targets(schema.target).iloc[rows]),
        weights / weights.mean() if np.ptp(weights) else None,
    )
    sampled = np.arange(0, len(rows), math.ceil(len(rows) / _CHECKED_ROWS))
    sample = {name: cells[rows[sampled]] for name, cells in values.items()}
    sample |= _text_sample(table, encoding, rows[sampled])
    groups = recipe.families
    if table.roles.group:
        groups = pd.factorize(groups_of(table, table.roles.group, rows))[0]
    return Dataset(schema, data, recipe.splits, sample, sampled, notes, recipe, groups)
