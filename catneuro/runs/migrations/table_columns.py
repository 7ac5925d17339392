"""How a run of format 1 or 2 read and encoded its columns.

This is needed only for a run that has no model yet, and for the columns that a model
dropped, which still decided the order of the rows.
"""

from collections.abc import Mapping
from contextlib import suppress

import numpy as np
import pandas as pd

from catneuro.data.cells import Form, Kind
from catneuro.data.cells.whole_columns import kind_of
from catneuro.data.encoding import Column, Encoding
from catneuro.data.frames import is_text_file
from catneuro.data.labels import labels_of
from catneuro.data.preparation.categories import fewest_rows, merged_counts
from catneuro.data.preparation.decisions import TREE_BINS_FROM_ROWS
from catneuro.data.preparation.fitting import fit_number, most_levels, with_bins
from catneuro.data.rows import DataError, Split
from catneuro.data.spelling import FORMER_NO_VALUE, MISSING, slips, spelt, trimmed
from catneuro.data.table import Table
from catneuro.data.targets import TaskName, as_numbers, as_whole_labels


def former_form(table: Table, name: str) -> Form:
    """A column was of the first kind that all of its cells were of.

    If only most of them were, the run was refused and never began.
    """
    column = table.frame[name]
    held = table.told(name) or kind_of("", column, None)
    if held:
        was_text = held == "time" or isinstance(column.dtype, pd.PeriodDtype)
        return Form("category" if was_text else held, version_1=True)
    kinds: list[Kind] = ["number", "date"]
    texts = {spelt(cell).strip() for cell in column.unique()} - FORMER_NO_VALUE
    if texts and {text.lower() for text in texts} <= {"true", "false"}:
        kinds = ["boolean"]
    for kind in kinds:
        with suppress(DataError):
            return table.cells.read(name, Form(kind, version_1=True))[0]
    return Form("category", version_1=True)


def former_targets(table: Table) -> tuple[TaskName, pd.DataFrame, tuple[Form, ...]]:
    """The task, the targets, and the forms of their numbers."""
    names = table.roles.targets
    task = table.roles.task
    forms = (Form(version_1=True),) * len(names)
    if task is None and len(names) == 1:
        forms = (former_form(table, names[0]),)
    if task == "classification" or forms[0].kind == "category":
        return "classification", _labels(table, names[0]).to_frame(names[0]), ()
    read = [table.cells.read(*each) for each in zip(names, forms, strict=True)]
    matrix = np.column_stack([values for _, values in read]).astype(float)
    if task is None and len(names) == 1:
        labels = as_whole_labels(matrix[:, 0], forms[0])
        if labels is not None:
            return "classification", labels.to_frame(names[0]), forms
    return *as_numbers(table.frame, names, matrix, task), tuple(
        form for form, _ in read
    )


def _labels(table: Table, name: str) -> pd.Series:
    """Labels such as 1 and 1.0, or True and TRUE, were different classes."""
    column = table.frame[name]
    if not is_text_file(table.frame):
        return labels_of(column)
    texts = labels_of(column.astype(object).map(lambda text: trimmed(text) or None))
    typed = labels_of(column, from_text=True)
    return typed if typed.dropna().map(str).equals(texts.dropna().map(str)) else texts


def former_encoding(
    table: Table,
    forms: Mapping[str, Form],
    rows: np.ndarray,
    splits: list[Split],
    targets: np.ndarray,
    max_weights: int | None,
) -> Encoding:
    """All of it was fitted to the training rows. `rows` and `targets` are examples'."""
    train = splits[0].train
    columns = []
    for name, form in forms.items():
        cells = table.values[name][rows[train]]
        if form.kind != "category":
            columns.append(fit_number(name, form, cells))
        elif codes := _codes(cells, most_levels(forms, max_weights)):
            columns.append(Column(name, form, codes=codes))
    encoding = Encoding(tuple(filter(None, columns)))
    is_supervised = len(splits) == 1 and len(train) >= TREE_BINS_FROM_ROWS
    seen = targets[train] if is_supervised else None
    return with_bins(encoding, table.values, rows[train], seen, max_weights)


def _codes(values: pd.Categorical, most: int) -> dict[str, int]:
    """All spellings of a missing cell were one category."""
    plain = {
        each: trimmed(each) for each in values.remove_unused_categories().categories
    }
    plain |= {each: "" for each, text in plain.items() if text in MISSING}
    usual = slips(merged_counts(values, plain).sort_index().to_dict())
    plain = {each: usual.get(text, text) for each, text in plain.items()}
    counts = merged_counts(values, plain)
    common = counts.index[counts >= fewest_rows(len(values))][:most]
    if len(counts) < 2:
        return {}
    codes = {each: code for code, each in enumerate(common, 1)}
    if "" in codes:
        codes |= dict.fromkeys(MISSING, codes[""])
    return codes | {each: codes[text] for each, text in plain.items() if text in codes}
