"""Raw rows for a finished model.

The command, `load`, the estimators and the served model all read them here.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from catneuro.data.cells import Cells, Form
from catneuro.data.drift import Drift
from catneuro.data.frames import (
    FewRows,
    column_names,
    few_rows,
    find_columns,
    is_counted,
    labelled_frame,
)
from catneuro.data.rows import DataError
from catneuro.data.schema import Schema
from catneuro.data.spelling import DateOrder, Decimal


class _Layout(NamedTuple):
    """The name of each of a table's columns, and the forms of those that are read."""

    names: list[str]
    forms: dict[str, Form]


class RowReader:
    """Finds a model's columns in any table, and reads them as they were in training.

    Args:
        schema: The model's.
    """

    def __init__(self, schema: Schema) -> None:
        self._schema = schema
        self._sources = list(schema.kinds)
        self._drift = Drift(schema.encoding)
        self._layout = lru_cache(maxsize=8)(self._find_layout)

    def read(
        self,
        data: Any,
        decimal: Decimal | None = None,
        dates: DateOrder | None = None,
        missing: Sequence[str] = (),
    ) -> np.ndarray:
        """A row of doubles for each of the model's columns. Categories are codes."""
        table = few_rows(data) or labelled_frame(data)
        if isinstance(table, FewRows):
            names, forms = self._layout(tuple(table.columns))
            table.named(names)
        else:
            names, forms = self._layout(tuple(table.columns.tolist()))
            table.columns = pd.Index(names)
        cells = Cells(table, decimal, dates, (*self._schema.missing, *missing), forms)

        columns = self._schema.encoding.columns
        matrix = np.empty((len(columns), len(table.index)))
        blank = set()
        for place, column in enumerate(columns):
            if not column.codes:
                matrix[place] = cells.numbers(column.name, column.form)
                continue
            spellings = cells.spellings(column.name, column.form)
            matrix[place] = spellings.spread(list(map(column.code_of, spellings.cells)))
            if not column.form.words_of and not any(map(str.strip, spellings.cells)):
                blank.add(column.name)
        if matrix.size:
            self._drift.check(matrix, blank)
        return matrix

    def _find_layout(self, labels: tuple[Any, ...]) -> _Layout:
        """The columns that are read get the names that the model has for them."""
        names = self._names(labels)
        found = find_columns(names, self._sources)
        as_trained = dict(zip(found, self._sources, strict=True))
        forms = {each.name: each.form for each in self._schema.encoding.columns}
        return _Layout([as_trained.get(name, name) for name in names], forms)

    def _names(self, labels: tuple[Any, ...]) -> list[str]:
        """Columns are known by name if both sides have names, and else by place."""
        schema = self._schema
        has_text = any(isinstance(label, str | tuple) for label in labels)
        names = (
            [str(each) for each in labels]
            if is_counted(labels)
            else column_names(labels)
        )
        # An array's places are not names, even to a model with columns called 1 and 2.
        needed = schema.offered if is_counted(labels) else self._sources
        if set(needed) <= set(names):
            return names
        if schema.unnamed and set(labels) == set(range(len(schema.offered))):
            return [f"x{label}" for label in labels]
        had_numbers = all(name.lstrip("-").isdigit() for name in schema.offered)
        has_names = has_text or (had_numbers and not is_counted(labels))
        if has_names and not schema.unnamed:
            return names
        if len(labels) != len(schema.offered):
            raise DataError(
                f"X has {len(labels)} features, but CATNeuro is expecting"
                f" {len(schema.offered)} features as input. Without names, columns are"
                " known by their places."
            )
        return list(schema.offered)
