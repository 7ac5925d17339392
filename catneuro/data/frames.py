"""Whatever a caller has, as a data frame; and finding its columns by name."""

import difflib
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from catneuro.data.limits import require_size
from catneuro.data.rows import DataError

_LISTED = 12
_FEW_ROWS = 16


class FewRows:
    """A few rows as plain lists, one for each column.

    Taking their columns out of a data frame would take longer than the prediction.
    """

    def __init__(
        self, labels: list[Any], cells: list[list[Any]], index: Any, attrs: Any = None
    ) -> None:
        self.columns = labels
        self.index = index
        self.attrs = attrs or {}
        self._cells = cells
        self._by_name: dict[str, list[Any]] = {}

    def named(self, names: Sequence[str]) -> "FewRows":
        self._by_name = dict(zip(names, self._cells, strict=True))
        return self

    def __getitem__(self, name: str) -> list[Any]:
        return self._by_name[name]

    def items(self) -> Iterable[tuple[str, list[Any]]]:
        return self._by_name.items()


def few_rows(data: Any) -> FewRows | None:
    """The data as lists, if it is a short data frame, array or list of records."""
    if (
        isinstance(data, dict)
        and data
        and all(map(pd.api.types.is_scalar, data.values()))
    ):
        data = [data]
    if not isinstance(data, pd.DataFrame | np.ndarray | list):
        return None
    if getattr(data, "ndim", 2) != 2 or not 0 < len(data) <= _FEW_ROWS:
        return None
    if isinstance(data, pd.DataFrame):
        return FewRows(data.columns.tolist(), _as_lists(data), data.index, data.attrs)
    if isinstance(data, np.ndarray) and data.dtype.kind in "fiubOU":
        return FewRows(list(range(data.shape[1])), data.T.tolist(), range(len(data)))
    if all(isinstance(row, dict) for row in data):
        labels = list(dict.fromkeys(label for row in data for label in row))
        cells = [[row.get(label) for row in data] for label in labels]
        return FewRows(labels, cells, range(len(data)))
    return None


def _as_lists(frame: pd.DataFrame) -> list[list[Any]]:
    if len(frame) == 1:
        row = frame.iloc[0]  # the quickest way, but it may turn integers into floats
        if row.dtype.kind != "f":
            return [[cell] for cell in row.tolist()]
    return frame.to_numpy(object).T.tolist()


def plain_name(name: str) -> str:
    """The same for names that differ only in letter case, spaces and underscores."""
    spaced = re.sub(r"[\s_]+", " ", unicodedata.normalize("NFKC", name))
    return spaced.strip().casefold()


def listed(names: Sequence[Any], show: Callable[[Any], str] = repr) -> str:
    """The first few of them, for a message."""
    text = ", ".join(map(show, names[:_LISTED]))
    if len(names) > _LISTED:
        text += f" and {len(names) - _LISTED:,} more"
    return text


def is_text_file(frame: pd.DataFrame | FewRows) -> bool:
    """Whether its cells are as someone typed them, not as a program holds them."""
    return "skipped_rows" in frame.attrs


def skipped_rows(frame: pd.DataFrame) -> list[str]:
    """The notes that reading its file left, such as on rows that held no example."""
    return list(frame.attrs.get("notes", ()))


def as_frame(data: Any) -> pd.DataFrame:
    """A data frame whose columns have names of text. No cell is copied.

    Columns that are merely counted from 0 are called x0, x1 and so on, and
    `attrs["unnamed"]` says so. Other numbers, such as years, are names.
    """
    frame = labelled_frame(data)
    labels = frame.columns.tolist()
    frame.attrs["unnamed"] = is_counted(labels)
    frame.columns = pd.Index(column_names(labels))
    return frame


def labelled_frame(data: Any) -> pd.DataFrame:
    """A shallow copy of the data as a data frame, with whatever labels it has."""
    if hasattr(data, "tocsr"):
        raise DataError(
            "Sparse matrices are not supported. Pass a dense one, as from .toarray()."
        )
    is_records = isinstance(data, list) and data and isinstance(data[0], dict)
    if isinstance(data, pd.DataFrame):
        frame = data.copy(deep=False)
    elif isinstance(data, pd.Series) and _is_named_text(data):
        frame = data.to_frame()
    elif hasattr(data, "__arrow_c_stream__") and not isinstance(data, pd.Series):
        frame = pa.table(data).to_pandas()
    elif isinstance(data, dict) or is_records:
        try:
            frame = pd.DataFrame(data)
        except ValueError as error:
            raise DataError(f"The data cannot be made a table: {error}") from error
    else:
        frame = pd.DataFrame(_matrix(data), copy=False)
    require_size(*frame.shape)
    return frame


def _is_named_text(series: pd.Series) -> bool:
    """Whether it is a table's column of text, and not one of its rows."""
    is_text = pd.api.types.infer_dtype(series) == "string"
    return is_text and isinstance(series.name, str)


def is_counted(labels: Sequence[Any]) -> bool:
    """Whether columns' labels are only their places, as those of an array are."""
    return list(labels) == list(range(len(labels)))


def column_names(labels: Sequence[Any]) -> list[str]:
    """A name of its own for each column."""
    if is_counted(labels):
        return [f"x{place}" for place in range(len(labels))]
    names = [str(label) or f"Unnamed: {place}" for place, label in enumerate(labels)]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise DataError(
            f"The table has more than one column called {listed(repeated)}. Give each"
            " its own name."
        )
    return names


def _matrix(data: Any) -> np.ndarray:
    matrix = np.asarray(data, object if isinstance(data, list | tuple) else None)
    if matrix.ndim == 1 and pd.api.types.infer_dtype(matrix) == "string":
        return matrix[:, None]  # texts, as a vectoriser of scikit-learn takes them
    if matrix.ndim > 2:
        raise DataError(
            f"The data has the shape {matrix.shape}. Images and sequences are no"
            " table, which has two dimensions and a row for each example."
        )
    if matrix.ndim < 2:
        raise DataError(
            f"Expected a 2D table, but got the shape {matrix.shape}. Reshape your data"
            " to rows of equal length: with array.reshape(-1, 1) if it is one column,"
            " or array.reshape(1, -1) if it is one row."
        )
    return matrix


def find_columns(
    columns: Iterable[Any], names: Sequence[str], table: str = "The table"
) -> list[str]:
    """The table's own spelling of each name. `columns` may be a data frame."""
    present = dict.fromkeys(columns)
    if all(name in present for name in names):
        return list(names)
    asked = set(names)
    others = [column for column in present if column not in asked]
    by_plain_name: dict[str, list[str]] = {}
    for column in others:
        by_plain_name.setdefault(plain_name(column), []).append(column)
    matches = {
        name: [name] if name in present else by_plain_name.get(plain_name(name), [])
        for name in names
    }
    absent = [name for name in names if not matches[name]]
    if absent:
        close = difflib.get_close_matches(absent[0], others, n=1)
        hint = f"Its columns are {listed(list(present))}."
        if close:
            hint = f"Did you mean {close[0]!r}?"
        raise DataError(f"{table} has no column {listed(absent)}. {hint}")
    for name, found in matches.items():
        if len(found) > 1:
            raise DataError(
                f"{table} has several columns that could be {name!r}: {listed(found)}."
            )
    return [matches[name][0] for name in names]
