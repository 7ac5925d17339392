"""Whatever a caller has, as a data frame; and finding its columns by name."""

import difflib
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from catneuro.data.limits import require_size
from catneuro.data.rows import DataError

_LISTED = 12


def plain_name(name: str) -> str:
    """The same for names that differ only in letter case, spaces and underscores."""
    return (
        re.sub(r"[\s_]+", " ", unicodedata.normalize("NFKC", name)).strip().casefold()
    )


def listed(names: Sequence[Any]) -> str:
    more = f" and {len(names) - _LISTED:,} more" if len(names) > _LISTED else ""
    return ", ".join(map(repr, names[:_LISTED])) + more


def is_text_file(frame: pd.DataFrame) -> bool:
    """Whether its cells are as someone typed them, not as a program holds them."""
    return "skipped_rows" in frame.attrs


def skipped_rows(frame: pd.DataFrame) -> list[str]:
    """A note on the rows of its file that held no example, if there were any."""
    count = frame.attrs.get("skipped_rows")
    if count and "notes" not in frame.attrs:
        return [f"Skipped {count:,} rows that are empty or repeat the header."]
    return list(frame.attrs.get("notes", ()))


def as_frame(data: Any) -> pd.DataFrame:
    """No cell is copied.

    Columns without names are called x0, x1 and so on, and `attrs["unnamed"]` says so.
    """
    if hasattr(data, "tocsr"):
        raise DataError(
            "Sparse matrices are not supported. Pass a dense one, as from .toarray()."
        )
    if not isinstance(data, pd.DataFrame):
        if hasattr(data, "__arrow_c_stream__") and not isinstance(data, pd.Series):
            data = pa.table(data).to_pandas()
        elif isinstance(data, dict) or (
            isinstance(data, list) and data and isinstance(data[0], dict)
        ):
            data = pd.DataFrame(data)
        else:
            data = pd.DataFrame(_matrix(data), copy=False)
    require_size(*data.shape)
    unnamed = not any(isinstance(name, str | tuple) for name in data.columns)
    names = [
        f"x{place}" if unnamed else str(name) or f"Unnamed: {place}"
        for place, name in enumerate(data.columns)
    ]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise DataError(
            f"The table has more than one column called {listed(repeated)}. Give each"
            " its own name."
        )
    frame = data.copy(deep=False)
    frame.columns = pd.Index(names)
    frame.attrs = {**data.attrs, "unnamed": unnamed}
    return frame


def _matrix(data: Any) -> np.ndarray:
    matrix = (
        np.array(data, object) if isinstance(data, list | tuple) else np.asarray(data)
    )
    if matrix.ndim > 2:
        raise DataError(
            f"The data has the shape {matrix.shape}. Images and sequences are not"
            " supported yet: give a table, with a row for each example."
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
