"""All that is decided about a new table, in the order of `docs/columns.md`."""

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from catneuro.data.cells import Form
from catneuro.data.copies import example_keys
from catneuro.data.encoding import Encoding
from catneuro.data.frames import listed
from catneuro.data.preparation.categories import spelling_counts
from catneuro.data.preparation.fitting import fit_encoding, with_bins
from catneuro.data.preparation.held_out import split_examples
from catneuro.data.preparation.identifiers import (
    is_personal,
    text_columns,
    without_identifiers,
)
from catneuro.data.preparation.leaks import leaking_columns
from catneuro.data.preparation.missing_codes import refuse_missing_code
from catneuro.data.preparation.near_copies import family_keys, is_stamp
from catneuro.data.preparation.rounded_copies import joined, rounded_pairs
from catneuro.data.recipe import LEFT_OUT, Recipe, first_rows
from catneuro.data.rows import DataError, Split
from catneuro.data.schema import Schema
from catneuro.data.splits import Holdout
from catneuro.data.table import Table
from catneuro.data.targets import (
    Target,
    TaskName,
    fit_target,
    multi_label_target,
    read_targets,
    strata_of,
    target_matrix,
)
from catneuro.data.yes_no import require_noes

DROPPED_IDENTIFIERS = "Dropped as identifiers"
DROPPED_PERSONAL = "Dropped as personal"
DROPPED_TEXT = "Dropped, since their words add nothing about the target"
LEAK = "Possible leak"
TREE_BINS_FROM_ROWS = 2000

_NO_TEXT_IN_C = "A model for a device cannot read text"
_FEWEST_ROWS = 5
_FAR_TARGET = 10  # deviations, beyond which one target would decide all of the bins


def decide(
    table: Table,
    holdout: Holdout,
    max_weights: int | None,
    notes: list[str],
    robust_target: bool = False,
    text_s: float | None = math.inf,
) -> Recipe:
    """Choose the rows, split them and fit the encodings. This adds to `notes`."""
    if table.own_rows < _FEWEST_ROWS:
        raise DataError(
            f"The table has {table.own_rows} sample(s), and a search needs at least"
            f" {_FEWEST_ROWS} rows."
        )
    roles = table.roles
    target = multi_label_target(table.frame, table.cells, roles.targets, roles.task)
    task, wanted = _read_targets(table, target)
    usable = _usable_rows(table, wanted, notes)
    for name in table.inputs:
        table.read(name)
    _find_texts(table, usable, text_s is not None, notes)

    # Identifiers hide copies, and copies hide identifiers.
    anonymous = without_identifiers(
        table, table.inputs, usable[usable < table.own_rows]
    )
    personal = [name for name in anonymous if is_personal(table, name)]
    names = _without(anonymous, personal)
    keys, examples = _examples(table, names, wanted, usable, notes)
    rows = first_rows(examples)
    names = without_identifiers(table, names, rows[: len(keys)])
    _note(notes, DROPPED_IDENTIFIERS, _without(table.inputs, names + personal))
    _note(notes, DROPPED_PERSONAL, personal)

    strata = strata_of(task, wanted.iloc[rows])
    families = _families(table, names, wanted, examples, keys)
    if families is not None:
        keys = families
        notes.append(
            "Rows that are nearly copies of one another are held out together."
        )
    splits = split_examples(table, names, rows, keys, strata, holdout)
    train = splits[0].train
    target = target or _fit_target(table, task, wanted, rows[train], robust_target)
    targets = target_matrix(target, wanted.iloc[rows[train]])
    texts = [name for name in names if table.forms[name].kind == "text"]
    plain = _without(names, texts)
    encoding = _fit_inputs(table, plain, rows, splits, targets, max_weights, notes)
    has_one_class = target.classes and not target.is_multi_label
    outcomes = strata[train] if has_one_class else targets
    # Near copies agree in every column and in the target, which proves no leak.
    unrelated = np.sort(np.unique(keys[train], return_index=True)[1])
    _note_leaks(table, encoding, rows[train][unrelated], outcomes[unrelated], notes)
    scores: dict[str, np.ndarray] = {}
    if texts and text_s is not None:
        # It loads Numba.
        from catneuro.data.preparation.texts import Examples, fit_texts, with_scores

        known = _known(table, splits)
        wanted_known = target_matrix(target, wanted.iloc[rows[known]])
        learned = Examples.of(table, examples, known, keys, wanted_known)
        fitted = fit_texts(table, texts, encoding, learned, target, max_weights, text_s)
        encoding, scores = with_scores(table, encoding, fitted, rows[known])
        _note(notes, DROPPED_TEXT, _without(texts, encoding.texts))
    _require_columns(table, encoding, notes)
    schema = Schema(table.offered, encoding, target, table.roles.missing, table.unnamed)
    groups = None
    if families is not None and not table.has_validation:
        groups = pd.factorize(families)[0]
    fingerprints = table.fingerprints(schema, wanted)
    return Recipe(schema, examples, fingerprints, splits, groups, scores)


def _find_texts(
    table: Table, rows: np.ndarray, is_read: bool, notes: list[str]
) -> None:
    texts = text_columns(table, rows[rows < table.own_rows])
    if is_read:
        for name in texts:
            table.take_as_text(name)
    elif table.roles.text:
        raise DataError(
            f"{_NO_TEXT_IN_C}. Leave out --text, or the limits on flash, RAM and"
            " multiply-adds."
        )
    else:
        _note(notes, f"{_NO_TEXT_IN_C}, so words are not learned from", texts)


def _known(table: Table, splits: list[Split]) -> np.ndarray:
    """The examples that the final model trains on."""
    train, validation, _ = splits[0]
    return train if table.has_validation else np.union1d(train, validation)


def _require_columns(table: Table, encoding: Encoding, notes: list[str]) -> None:
    if not encoding.columns:
        count = len(table.offered)
        cause = f"The table has no column to predict from ({count} feature(s))."
        way_on = (
            "A column that is named with --categorical, --numeric or --text is read."
        )
        raise DataError(" ".join([cause, *notes, way_on]))


def _without(names: list[str], others: list[str]) -> list[str]:
    unwanted = set(others)
    return [name for name in names if name not in unwanted]


def _note(notes: list[str], what: str, names: list[str]) -> None:
    if names:
        notes.append(f"{what}: {listed(names)}.")


def _read_targets(
    table: Table, multi_label: Target | None
) -> tuple[TaskName, pd.DataFrame]:
    if multi_label:
        wanted = table.targets(multi_label)
        require_noes(wanted)
        return multi_label.task, wanted
    roles = table.roles
    task, wanted = read_targets(table.frame, table.cells, roles.targets, roles.task)
    for name, form in table.cells.inferred.items():
        if form.kind == "number" and name not in roles.numeric:
            numbers = pd.to_numeric(wanted[name], errors="coerce").to_numpy(float)
            refuse_missing_code(name, numbers, table.frame.index)
    return task, wanted


def _fit_target(
    table: Table, task: TaskName, wanted: pd.DataFrame, train: np.ndarray, robust: bool
) -> Target:
    """A class is kept even if none of its rows has any weight."""
    target = fit_target(
        task, wanted.dropna() if task == "classification" else wanted, train, robust
    )
    forms = [table.cells.inferred.get(name, Form()) for name in target.names]
    if any(form.kind in ("number", "time") and form != Form() for form in forms):
        return replace(target, forms=tuple(forms))
    return target


def _usable_rows(table: Table, wanted: pd.DataFrame, notes: list[str]) -> np.ndarray:
    unlabelled = wanted.isna().all(axis=1).to_numpy()
    weightless = ~unlabelled & (table.weights() == 0)
    no_target = "have no target"
    if any(form.words for form in table.cells.inferred.values()):
        no_target = "have no number for a target"
    reasons = {no_target: unlabelled, "have a weight of zero": weightless}
    for why, left_out in reasons.items():
        if left_out.any():
            numbers = listed(table.frame.index[left_out].tolist(), str)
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


def _example_keys(
    table: Table, names: list[str], wanted: pd.DataFrame, rows: np.ndarray
) -> np.ndarray:
    targets = [wanted[name].to_numpy() for name in wanted]
    return example_keys([table.values[name] for name in names], targets, rows)


def _families(
    table: Table,
    names: list[str],
    wanted: pd.DataFrame,
    examples: np.ndarray,
    keys: np.ndarray,
) -> np.ndarray | None:
    """For a split at random, a hash for each example that its near copies share."""
    if table.roles.group or table.roles.time:
        return None
    own = np.flatnonzero(examples[: table.own_rows] != LEFT_OUT)
    inputs = [
        table.values[name]
        for name in names
        if not is_stamp(table.values[name], own, table.forms[name].kind == "date")
    ]
    texts = [table.values[name] for name in names if table.forms[name].kind == "text"]
    inputs = inputs or texts
    targets = [wanted[name].to_numpy() for name in wanted]
    of_rows = family_keys(inputs, targets, own, keys[examples[own]])
    firsts = first_rows(examples[own])
    families = keys if of_rows is None else of_rows[firsts]
    families = joined(families, rounded_pairs([*inputs, *targets], own[firsts]))
    has_kin = pd.Series(families).duplicated(keep=False).to_numpy()
    return np.where(has_kin, families, keys) if has_kin.any() else None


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
    held = usable[len(own) :]
    if len(held):
        all_keys = _example_keys(table, names, wanted, usable)
        is_held = np.isin(all_keys[: len(own)], all_keys[len(own) :])
        own = _without_held_rows(own, is_held, notes)
    row_keys = _example_keys(table, names, wanted, own)
    keys, example_of = np.unique(row_keys, return_inverse=True)
    if len(keys) < len(own):
        notes.append(
            f"Merged {len(own) - len(keys):,} copies of other rows into those rows'"
            " weights."
        )
    examples = np.full(len(table), LEFT_OUT)
    examples[own] = example_of
    examples[held] = len(keys) + np.arange(len(held))
    return keys, examples


def _without_held_rows(
    own: np.ndarray, is_held: np.ndarray, notes: list[str]
) -> np.ndarray:
    """Rows of the validation table are never trained on, unless no others are left."""
    if (~is_held).sum() < _FEWEST_ROWS:
        notes.append(
            f"{LEAK}: the validation table has the rows that are trained on, so its"
            " figures will be too good."
        )
        return own
    if is_held.any():
        notes.append(
            f"Left out {is_held.sum():,} rows that are in the validation table too."
        )
    return own[~is_held]


def _fit_inputs(
    table: Table,
    names: list[str],
    rows: np.ndarray,
    splits: list[Split],
    targets: np.ndarray,
    max_weights: int | None,
    notes: list[str],
) -> Encoding:
    """The encoding of those columns. `targets` are those of the training examples.

    What needs no targets is fitted to all rows that the final model trains on, so that
    a category or a flag that began only lately is kept.
    """
    train = splits[0].train
    seen = rows[_known(table, splits)]
    word_columns = [each for each in map(table.read_words, names) if each]
    forms = _with_commas({name: table.forms[name] for name in names + word_columns})
    categorical = table.roles.categorical
    encoding = fit_encoding(forms, table.values, seen, max_weights, categorical)
    _note_encoding(table, names, encoding, seen, notes)
    # Bins that had seen the targets of one fold would flatter the other folds.
    if len(splits) > 1 or len(train) < TREE_BINS_FROM_ROWS:
        return with_bins(encoding, table.values, seen, None, max_weights)
    tame = targets.clip(-_FAR_TARGET, _FAR_TARGET)
    return with_bins(encoding, table.values, rows[train], tame, max_weights)


def _with_commas(forms: Mapping[str, Form]) -> Mapping[str, Form]:
    """In a table of decimal commas, a later 1.200 among whole numbers is 1200."""
    if {form.decimal for form in forms.values()} - {None} != {","}:
        return forms
    return {
        name: replace(form, decimal=",") if form.kind == "number" else form
        for name, form in forms.items()
    }


def _note_encoding(
    table: Table,
    names: list[str],
    encoding: Encoding,
    rows: np.ndarray,
    notes: list[str],
) -> None:
    unused = _without(names, [column.name for column in encoding.columns])
    varied = [
        name
        for name in unused
        if table.forms[name].kind == "category"
        and len(spelling_counts(table.values[name][rows])) > 2
    ]
    _note(notes, "Dropped as constant", _without(unused, varied))
    _note(notes, "Dropped, since no category in them is common enough", varied)

    merged = []
    for column in encoding.categories:
        cells = table.values[column.name][rows]
        rare = cells[column.as_doubles(cells) == 0]
        if len(rare) and not column.form.words_of:
            count = len(spelling_counts(rare))
            merged.append(f"{column.name!r} ({count:,}, in {len(rare):,} rows)")
    if merged:
        notes.append(f"Merged rare categories into one: {listed(merged, str)}.")
    worded = [each.name for each in encoding.numbers if each.form.words]
    _note(notes, "Words are flags beside the values of", worded)
    hidden = [each.name for each in encoding.categories if each.has_digests]
    _note(notes, "Free text is stored only as digests in", hidden)


def _note_leaks(
    table: Table,
    encoding: Encoding,
    rows: np.ndarray,
    outcomes: np.ndarray,
    notes: list[str],
) -> None:
    values = {each.name: table.values[each.name] for each in encoding.columns}
    values.pop(table.roles.time or "", None)  # a trend is no leak
    if values and (leaking := leaking_columns(values, rows, outcomes)):
        subject = "each of these columns" if len(leaking) > 1 else "this column"
        notes.append(
            f"{LEAK}: {subject} alone gives the target away: {listed(leaking)}. If that"
            " is not known when you predict, leave it out with --ignore."
        )
