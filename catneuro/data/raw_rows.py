"""Raw rows for a finished model.

The command, `load`, the estimators and the served model all read them here.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from catneuro.data.cells import Cells
from catneuro.data.cells.forms import TEXT
from catneuro.data.drift import Drift
from catneuro.data.frames import (
    FewRows,
    column_names,
    few_rows,
    find_columns,
    is_counted,
    labelled_frame,
)
from catneuro.data.personal import quoted
from catneuro.data.rows import DataError
from catneuro.data.schema import Schema
from catneuro.data.spelling import DateOrder, Decimal
from catneuro.data.text.ngrams import prepared

_FEW_TEXTS = 10  # may all be empty by chance


class Inputs(NamedTuple):
    """Rows that have been read.

    Attributes:
        matrix: A row of doubles for each column but text. Categories are codes.
        texts: A vector of strings for each column of text.
    """

    matrix: np.ndarray
    texts: dict[str, np.ndarray]


class RowReader:
    """Finds a model's columns in any table, and reads them as they were in training.

    Args:
        schema: The model's.
    """

    def __init__(self, schema: Schema) -> None:
        self._schema = schema
        self._sources = list(schema.kinds)
        self._drift = Drift(schema.encoding)
        self._forms = {each.name: each.form for each in schema.encoding.columns}
        self._names_for = lru_cache(maxsize=8)(self._models_names)

    def read(
        self,
        data: Any,
        decimal: Decimal | None = None,
        dates: DateOrder | None = None,
        missing: Sequence[str] = (),
    ) -> Inputs:
        table = self._named(data)
        cells = Cells(
            table, decimal, dates, (*self._schema.missing, *missing), self._forms
        )

        columns = self._schema.encoding.without_text.columns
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
        texts = {}
        for name in self._schema.encoding.texts:
            distinct, places = cells.spellings(name, TEXT)
            own = np.array([prepared(each) for each in distinct], object)
            texts[name] = own if places is None else own[places]
            if len(table.index) > _FEW_TEXTS and not any(map(str.strip, distinct)):
                blank.add(name)
        if len(table.index):
            self._drift.check(matrix, blank)
        return Inputs(matrix, texts)

    def unknown_categories(self, data: Any, missing: Sequence[str] = ()) -> list[str]:
        """A sentence on each column in which a few rows have an unknown category.

        Where most rows have one, `read` warns of it.
        """
        table = self._named(data)
        cells = Cells(table, missing=(*self._schema.missing, *missing))
        sentences = []
        for column in self._schema.encoding.categories:
            spellings = cells.spellings(column.name, column.form)
            texts = spellings.cells
            is_unknown = [
                bool(each.strip()) and not column.code_of(each) for each in texts
            ]
            count = int(np.sum(spellings.spread(is_unknown)))
            if 0 < 2 * count <= len(table.index):
                first = texts[is_unknown.index(True)]
                example = "" if column.has_digests else f", such as {quoted(first)}"
                sentences.append(
                    f"In {column.name!r}, {count:,} of {len(table.index):,} rows have a"
                    f" category that training saw too little or nothing of{example}."
                )
        return sentences

    def _named(self, data: Any) -> pd.DataFrame | FewRows:
        """The data as a table, under the model's names for its columns."""
        table = few_rows(data) or labelled_frame(data)
        labels = tuple(table.columns)
        is_array = not isinstance(data, pd.DataFrame) and is_counted(labels)
        names = self._names_for(labels, is_array)
        if isinstance(table, FewRows):
            table.named(names)
        else:
            table.columns = pd.Index(names)
        return table

    def _models_names(self, labels: tuple[Any, ...], is_array: bool) -> list[str]:
        """The columns that are read get the names that the model has for them."""
        names = self._by_place(labels) if is_array else self._own_names(labels)
        found = find_columns(names, self._sources)
        as_trained = dict(zip(found, self._sources, strict=True))
        return [as_trained.get(name, name) for name in names]

    def _own_names(self, labels: tuple[Any, ...]) -> list[str]:
        """Columns are known by name if both sides have names, and else by place."""
        schema = self._schema
        if is_counted(labels):
            names = [str(label) for label in labels]
            return (
                names if set(names) == set(schema.offered) else self._by_place(labels)
            )
        names = column_names(labels)
        if set(self._sources) <= set(names):
            return names
        if schema.unnamed:
            is_reordered = set(labels) == set(range(len(schema.offered)))
            return (
                [f"x{at}" for at in labels] if is_reordered else self._by_place(labels)
            )
        has_text = any(isinstance(label, str | tuple) for label in labels)
        had_numbers = all(name.lstrip("-").isdigit() for name in schema.offered)
        return names if has_text or had_numbers else self._by_place(labels)

    def _by_place(self, labels: tuple[Any, ...]) -> list[str]:
        offered = self._schema.offered
        if len(labels) != len(offered):
            raise DataError(
                f"X has {len(labels)} features, but CATNeuro is expecting"
                f" {len(offered)} features as input. Without names, columns are known"
                " by their places."
            )
        return list(offered)
