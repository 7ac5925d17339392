"""Quick ways through the long columns that a program wrote.

Each gives what `one_cell.read_cell` would give for every cell, or else gives up.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from catneuro.data.cells.forms import Form, Kind
from catneuro.data.cells.inference import PADDED, POINTED_MONTH, names_postal_codes
from catneuro.data.spelling import FORMER_NO_VALUE, NONE

ODD_CONTENT = ("mixed", "unknown", "bytes", "complex")
"""How pandas' names begin for columns whose cells may not be single values."""

_SAMPLE_CELLS = 1000
_NUMBERS = ("integer", "floating", "mixed-integer-float", "decimal", "empty")
_KINDS: dict[str, Kind] = {
    **dict.fromkeys((*_NUMBERS, "timedelta", "timedelta64"), "number"),
    **dict.fromkeys(("date", "datetime", "datetime64", "period"), "date"),
    "boolean": "boolean",
    "time": "time",
    "categorical": "category",
}
_GAPS = pa.array(sorted(FORMER_NO_VALUE - set(NONE)), pa.large_string())
_ISO_DATE = r"^[1-9]\d{3}-\d\d-\d\d([ T]\d\d:\d\d[\d:.]*(Z|[+-]\d\d:\d\d)?)?$"
# A point that cannot stand between thousands.
_DECIMAL_POINT = r"\.(\d?\d?|\d{4,})$|^[+-]?(0?|\d{4,})\."


def kind_of(name: str, column: pd.Series, told: Kind | None) -> Kind | None:
    """The kind that the type of the cells settles. That of text settles none."""
    content = pd.api.types.infer_dtype(column, skipna=True)
    kind = _KINDS.get(content)
    if told:
        return None if kind in (None, "category") else told
    if names_postal_codes(name) and kind in ("number", None):
        return "category"
    return kind


def converted(
    column: pd.Series, form: Form, told_mark: str | None, may_be_codes: bool
) -> tuple[Form, np.ndarray] | None:
    """The column's values, if they are dates, or numbers that are plainly written."""
    if form.kind == "date" and column.dtype.kind == "M":
        stamps = pd.to_datetime(column, utc=True).dt.as_unit("us")
        since_1970 = stamps - pd.Timestamp(0, tz="UTC").as_unit("us")
        return form, since_1970.dt.total_seconds().to_numpy(float, na_value=np.nan)
    if form.kind == "boolean" and column.dtype.kind == "b":
        return form, column.to_numpy(float, na_value=np.nan)
    is_text = pd.api.types.infer_dtype(column, skipna=True) == "string"
    if form.kind == "date" and is_text:
        seconds = _from_iso_dates(_trimmed_text(column))
        return None if seconds is None else (form, seconds)
    if form.kind != "number":
        return None
    if column.dtype in (np.float32, np.float64):
        return form, column.to_numpy()
    if column.dtype.kind in "fiub":
        return form, column.to_numpy(float, na_value=np.nan)
    if not is_text:
        return None
    return _from_text(_trimmed_text(column), form, told_mark, may_be_codes)


def _trimmed_text(column: pd.Series) -> pa.Array:
    text = pa.array(column, from_pandas=True)
    if isinstance(text, pa.ChunkedArray):
        text = text.combine_chunks()
    text = pc.utf8_trim_whitespace(text.cast(pa.large_string()))
    return pc.if_else(pc.is_in(text, _GAPS), None, text)


def _has(text: pa.Array, pattern: str) -> bool:
    return bool(pc.any(pc.match_substring_regex(text, pattern)).as_py())


def _from_iso_dates(text: pa.Array) -> np.ndarray | None:
    if not pc.all(pc.match_substring_regex(text, _ISO_DATE)).as_py():
        return None
    zone = "UTC" if _has(text, r":.*[Z+-]") else None
    try:
        stamps = pc.cast(text, pa.timestamp("us", zone))
    except pa.ArrowInvalid:
        return None
    return stamps.cast(pa.int64()).to_numpy(zero_copy_only=False) / 1e6


def _from_text(
    text: pa.Array, form: Form, told_mark: str | None, may_be_codes: bool
) -> tuple[Form, np.ndarray] | None:
    has_points = pc.any(pc.match_substring(text, ".")).as_py()
    has_commas = pc.any(pc.match_substring(text, ",")).as_py()
    mark = "," if has_commas else "."
    is_marked = has_points or has_commas
    if (has_points and has_commas) or (
        is_marked and (told_mark or form.decimal or mark) != mark
    ):
        return None
    if has_commas:
        text = pc.replace_substring(text, ",", ".")
    try:
        values = pc.cast(text, pa.float64()).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return None
    if np.isnan(values).sum() > text.null_count:
        return None  # Arrow takes text such as "nan(1)" for a number
    if may_be_codes and _has(text, PADDED):
        return None
    head = text[:_SAMPLE_CELLS]
    if may_be_codes and pc.all(pc.match_substring_regex(head, POINTED_MONTH)).as_py():
        return None
    if not is_marked:
        return form, values
    is_proved = _has(head, _DECIMAL_POINT) or _has(text, _DECIMAL_POINT)
    if not (told_mark or is_proved):
        return None
    return replace(form, decimal=mark), values  # type: ignore[arg-type]
