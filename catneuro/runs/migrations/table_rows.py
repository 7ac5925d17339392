"""The rows, folds and encodings of a run that began in format 1 or 2.

Those formats stored none of them, and drew them again from the seed on every resume.
Such a run's weights fit them, and its test rows must stay untrained, so they are drawn
here as they were then. Format 3 stores a table's recipe, and needs none of this.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import pandas as pd
from google.protobuf.message import DecodeError

from catneuro.data.cells import Values
from catneuro.data.copies import is_measured
from catneuro.data.preparation.held_out import MOST_VALIDATION_ROWS, groups_of, times_of
from catneuro.data.preparation.identifiers import without_identifiers
from catneuro.data.recipe import LEFT_OUT, Recipe, first_rows
from catneuro.data.rows import DataError, Split
from catneuro.data.schema import METADATA_KEY, Schema
from catneuro.data.spelling import trimmed
from catneuro.data.splits import Holdout
from catneuro.data.table import Table
from catneuro.data.targets import fit_target, strata_of, target_matrix
from catneuro.runs.migrations.table_columns import (
    former_encoding,
    former_form,
    former_targets,
)


def former_episode_split(episodes: np.ndarray, holdout: Holdout) -> Split:
    """How a fighter's policy table was split."""
    names, episode_of_row = np.unique(episodes, return_inverse=True)
    validation, test = holdout.sizes(len(names), "episodes")
    test = max(test, 1)
    order = np.random.default_rng(holdout.seed).permutation(len(names))
    places = order[episode_of_row]
    return Split(
        train=np.flatnonzero(places >= validation + test),
        validation=np.flatnonzero(places < validation),
        test=np.flatnonzero((places >= validation) & (places < validation + test)),
    )


def former_recipe(
    folder: Path, table: Table, holdout: Holdout, max_weights: int | None
) -> Recipe:
    """The recipe of the table run in that folder.

    Its schema is that of the run's own model. A run that has none yet gets one fitted
    to its former training rows.
    """
    schema = _stored_schema(folder)
    if schema:
        task = schema.target.task
        wanted = table.targets(schema.target)
    else:
        task, wanted, target_forms = former_targets(table)
    _read_inputs(table, schema)
    examples = _examples(table, wanted)
    rows = first_rows(examples)
    splits = _splits(table, rows, strata_of(task, wanted.iloc[rows]), holdout)
    if schema:
        _require_same_rows(folder, table, schema, rows[splits[0].train])
    else:
        target = fit_target(task, wanted.iloc[rows], splits[0].train)
        target = replace(target, forms=target_forms)
        targets = target_matrix(target, wanted.iloc[rows])
        names = without_identifiers(table, table.inputs, rows[rows < table.own_rows])
        forms = {name: table.forms[name] for name in names}
        encoding = former_encoding(table, forms, rows, splits, targets, max_weights)
        schema = Schema(table.offered, encoding, target)
    return Recipe(schema, examples, table.fingerprints(schema, wanted), splits)


def _stored_schema(folder: Path) -> Schema | None:
    for path in (folder / "model.onnx", *sorted(folder.glob("finalists/*.onnx"))):
        try:
            properties = onnx.load(path).metadata_props
        except (OSError, DecodeError):
            continue
        for each in properties:
            if each.key == METADATA_KEY:
                return Schema.from_json(each.value, str(path))
    return None


def _read_inputs(table: Table, schema: Schema | None) -> None:
    """Every input in its former form: even dropped ones decided the rows' order."""
    columns = schema.encoding.columns if schema else ()
    stored = {column.name: column.form for column in columns}
    for name in table.inputs:
        table.read(name, stored.get(name) or former_form(table, name))


def _hashes(values: Values) -> np.ndarray:
    if isinstance(values, pd.Categorical):
        spellings = np.array([trimmed(each) for each in values.categories], object)
        values = spellings[values.codes]
    return pd.util.hash_array(values)


def _examples(table: Table, wanted: pd.DataFrame) -> np.ndarray:
    """Each row's example.

    Rows for a random split were ordered by their hashes. Equal ones were merged if some
    column was a measurement that nearly never repeated otherwise.
    """
    labelled = wanted.notna().any(axis=1).to_numpy()
    rows = np.flatnonzero(labelled & (table.weights() > 0))
    examples = np.full(len(table), LEFT_OUT)
    if table.has_validation or table.roles.group or table.roles.time:
        examples[rows] = np.arange(len(rows))
        return examples
    inputs = [table.values[name] for name in table.inputs]
    keys = np.zeros(len(rows), np.uint64)
    for column in (*inputs, *(wanted[name].to_numpy() for name in wanted)):
        keys = keys * np.uint64(1_000_003) + _hashes(column[rows])
    _, first, original = np.unique(keys, return_index=True, return_inverse=True)
    if len(first) >= 5 and any(is_measured(each[rows[first]]) for each in inputs):
        examples[rows] = original
    else:
        examples[rows[np.argsort(keys, kind="stable")]] = np.arange(len(rows))
    return examples


def _splits(
    table: Table, rows: np.ndarray, strata: np.ndarray, holdout: Holdout
) -> list[Split]:
    """Every row got a place.

    The first places were tested, and each fold validated on the next ones.
    """
    rng = np.random.default_rng(holdout.seed)
    own = rows < table.own_rows
    if table.roles.group:
        groups = groups_of(table, table.roles.group, rows)
        codes, names = pd.factorize(groups, sort=True)
        places = rng.permutation(len(names))[codes]
    elif table.roles.time:
        places = pd.factorize(-times_of(table, table.roles.time, rows), sort=True)[0]
    else:
        places = _shuffled_places(strata[own], rng)

    total = int(places.max()) + 1
    share = min(holdout.validation_share, MOST_VALIDATION_ROWS / len(rows))
    shares = Holdout(0 if table.has_validation else share, holdout.test_share, 0)
    validation, test = shares.sizes(total, "rows")
    tested = np.flatnonzero(places < test)
    if table.has_validation:
        return [Split(np.flatnonzero(places >= test), np.flatnonzero(~own), tested)]
    count = 1 if table.roles.time else holdout.folds
    splits = []
    for start in range(test, total - validation + 1, validation)[:count]:
        held = (places >= start) & (places < start + validation)
        train = np.flatnonzero((places >= test) & ~held)
        splits.append(Split(train, np.flatnonzero(held), tested))
    return splits


def _shuffled_places(classes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Every stretch of places has its share of each class.

    One row of each class comes last.
    """
    order = np.lexsort((rng.random(len(classes)), classes))
    counts = np.bincount(classes)
    ordered = classes[order]
    ranks = np.arange(len(order)) - (counts.cumsum() - counts)[ordered]
    shares = (ranks + rng.random(len(counts))[ordered]) / counts[ordered]
    shares[ranks == counts[ordered] - 1] = 2
    places = np.empty(len(order), int)
    places[order[np.argsort(shares, kind="stable")]] = np.arange(len(order))
    return places


def _require_same_rows(
    folder: Path, table: Table, schema: Schema, train: np.ndarray
) -> None:
    """The stored centres are means over the training rows, so they check those rows."""
    for column in schema.encoding.numbers:
        values = table.values[column.name][train].astype(float)
        known = values[np.abs(values) < 1e30]
        sample = known[:: 1 + (len(known) - 1) // 100_000] if len(known) else [0.0]
        low, high = np.quantile(sample, [0.002, 0.998], method="nearest")
        centre = np.clip(sample, low, high).mean() - column.origin
        if abs(centre - column.centre) > 1e-6 * column.scale:
            raise DataError(
                f"The rows that {folder} trained on cannot be found again: the release"
                f" that began it read the column {column.name!r} or its rows otherwise."
                " Its models still load. Start a new search to go further."
            )
