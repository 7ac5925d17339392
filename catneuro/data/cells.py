"""What kind of column each one is, and its cells as numbers or as categories."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, get_args

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from catneuro.data import spelling
from catneuro.data.rows import DataError
from catneuro.data.spelling import MISSING, MISSING_NUMBERS, DateOrder, Decimal

Kind = Literal["number", "boolean", "date", "category"]
# floats with NaN where missing, dates among them in seconds; or a pd.Categorical of
# text as it was spelt
Values = Any

_SAMPLE_CELLS = 1000
_MOSTLY = 0.8
_FEW_VALUES = 10
# a smaller number is more likely a spreadsheet's count of days, or 20240113
_FEWEST_SECONDS = 1e8
_TRUTHS = {
    "true": 1.0,
    "false": 0.0,
    "1": 1.0,
    "0": 0.0,
    "1.0": 1.0,
    "0.0": 0.0,
    "yes": 1.0,
    "no": 0.0,
}
_NUMERIC = ("integer", "floating", "mixed-integer-float", "decimal", "empty")
_AS_CATEGORY = "If the column holds categories, name it with --categorical."


class CellError(DataError, TypeError):
    """A cell holds something other than one value."""


@dataclass(frozen=True)
class Form:
    """A column's kind, and how its text was written if that had to be decided."""

    kind: Kind
    decimal: Decimal | None = None
    dates: DateOrder | None = None


def _sample(text: pa.Array) -> pa.Array:
    present = text.drop_null()
    return present.take(
        np.linspace(0, len(present) - 1, min(len(present), _SAMPLE_CELLS), dtype=int)
    )


def _spelt(value: Any) -> str:
    """1 and 1.0 are one category, since pandas turns the first into the second when a
    cell is missing.
    """
    return (
        str(int(value))
        if isinstance(value, float | np.floating) and float(value).is_integer()
        else str(value)
    )


def categories(column: pd.Series) -> pd.Categorical:
    """Missing cells become empty text."""
    codes, distinct = pd.factorize(column)
    merged, names = pd.factorize(
        np.array([*map(_spelt, distinct.tolist()), ""], object)
    )
    return pd.Categorical.from_codes(merged[codes], pd.Index(names, dtype=object))


class Cells:
    """Reads the columns of one table.

    `decimal` and `dates` are the user's word on how its text is written.
    """

    def __init__(
        self,
        frame: pd.DataFrame,
        decimal: Decimal | None = None,
        dates: DateOrder | None = None,
    ) -> None:
        self._frame = frame
        self._decimal = decimal
        self._dates = dates
        self._released: list[pd.Series] = []

    def release(self, name: str) -> None:
        """Take a column that has been read out of the frame: a file's text is larger
        than its numbers.
        """
        self._released.append(
            self._frame.pop(name).take(range(min(len(self._frame), _SAMPLE_CELLS)))
        )
        pa.default_memory_pool().release_unused()

    def read(self, name: str, known: Form | None = None) -> tuple[Form, Values]:
        """Infer the column's form, or hold it to a known one."""
        column = self._frame[name]
        kind = known and known.kind
        if isinstance(column.dtype, pd.CategoricalDtype):
            column, kind = (
                (column, "category")
                if kind in (None, "category")
                else (column.astype(object), kind)
            )
        held = self._held(name, column)
        if kind == "category":
            return Form("category"), categories(column)
        if held == "text":
            return self._parse(name, self._text(column), known)
        if held == "date":
            if kind not in (None, "date"):
                raise DataError(
                    f"The column {name!r} holds dates, but numbers are needed there."
                )
            return Form("date"), spelling.seconds_of(column)
        if held == "duration":
            return Form("number"), pd.to_timedelta(column).dt.total_seconds().to_numpy(
                float, na_value=np.nan
            )
        as_is = column.dtype in (np.float32, np.float64)
        values = (
            column.to_numpy()
            if as_is
            else column.astype("Float64").to_numpy(float, na_value=np.nan)
        )
        return Form(kind or ("boolean" if held == "boolean" else "number")), values

    def _held(self, name: str, column: pd.Series) -> str:
        if isinstance(column.dtype, pd.CategoricalDtype):
            return "text"
        held = pd.api.types.infer_dtype(column, skipna=True)
        if held == "complex":
            raise DataError(
                f"Complex data not supported: the column {name!r} holds complex"
                " numbers."
            )
        if held.startswith(("mixed", "unknown", "bytes")) and held not in _NUMERIC:
            for row, cell in column.items():
                if isinstance(cell, bytes) or not pd.api.types.is_scalar(cell):
                    raise CellError(
                        f"Row {row} of the column {name!r} holds a"
                        f" {type(cell).__name__}. Images and sequences are not"
                        " supported yet: each cell of the argument must be a string, a"
                        " number or a date."
                    )
        if held.startswith(("date", "timedelta")):
            return "date" if held.startswith("date") else "duration"
        return (
            "number" if held in _NUMERIC else "boolean" if held == "boolean" else "text"
        )

    @staticmethod
    def _text(column: pd.Series) -> pa.Array:
        text = pa.array(
            (
                column
                if isinstance(column.dtype, pd.ArrowDtype)
                else column.astype("string")
            ),
            from_pandas=True,
        )
        text = text.combine_chunks() if isinstance(text, pa.ChunkedArray) else text
        return spelling.nulled(
            pc.utf8_trim_whitespace(text.cast(pa.large_string())),
            MISSING + MISSING_NUMBERS,
        )

    def _parse(
        self, name: str, text: pa.Array, known: Form | None
    ) -> tuple[Form, Values]:
        kind = known.kind if known else self._guess(text)
        if kind == "category":
            return Form(kind), categories(self._frame[name])
        if kind == "boolean":
            truth = (
                pc.index_in(pc.utf8_lower(text), pa.array(list(_TRUTHS), text.type))
                .fill_null(-1)
                .to_numpy()
            )
            form = Form(kind)
            values = np.array([*_TRUTHS.values(), np.nan])[truth]
        elif kind == "date":
            order = self._date_order(name, text, known)
            form = Form(kind, dates=order)
            values = spelling.dates(text, order)
            if (seconds := spelling.plain_numbers(text)) is not None:
                values = np.where(np.abs(seconds) < _FEWEST_SECONDS, np.nan, seconds)
        else:
            form, values = self._numbers(name, text, known)
        unread = np.isnan(values) & text.is_valid().to_numpy(zero_copy_only=False)
        if not unread.any():
            return form, values
        # such as 1, 2, 3 and "more"
        if not known and kind != "date" and len(np.unique(values)) <= _FEW_VALUES + 1:
            return Form("category"), categories(self._frame[name])
        raise DataError(
            f"{self._cell(name, text, unread)} is not a {kind}, unlike the column's"
            f" other cells. Mend it or leave it empty. {'' if known else _AS_CATEGORY}".rstrip()
        )

    def _cell(self, name: str, text: pa.Array, among: np.ndarray) -> str:
        place = int(among.argmax())
        return (
            f"{text[place].as_py()[:60]!r} in row {self._frame.index[place]} of the"
            f" column {name!r}"
        )

    @staticmethod
    def _guess(text: pa.Array) -> Kind:
        sample = _sample(text)
        if not len(sample) or spelling.plain_numbers(sample) is not None:
            return "number"
        if set(pc.utf8_lower(sample).to_pylist()) <= {"true", "false"}:
            return "boolean"
        if spelling.look_like_dates(sample).mean() >= _MOSTLY:
            return "date"
        unread = np.isnan(spelling.numbers(sample, ".")) & np.isnan(
            spelling.numbers(sample, ",")
        )
        return "number" if 1 - unread.mean() >= _MOSTLY else "category"

    @cached_property
    def _samples(self) -> list[pa.Array]:
        heads = [
            *self._released,
            *(column for _, column in self._frame.head(_SAMPLE_CELLS).items()),
        ]
        return [
            self._text(head)
            for head in heads
            if pd.api.types.infer_dtype(head) == "string"
        ]

    @cached_property
    def _table_decimal(self) -> Decimal | None:
        """The mark that the table's columns of numbers prove, if they agree."""
        proved = set()
        for text in self._samples:
            read = [
                each
                for each in get_args(Decimal)
                if np.isnan(spelling.numbers(text, each)).sum() == text.null_count
            ]
            proved |= set(read if len(read) == 1 else [])
        return proved.pop() if len(proved) == 1 else None

    def _numbers(
        self, name: str, text: pa.Array, known: Form | None
    ) -> tuple[Form, np.ndarray]:
        if self._decimal != "," and (plain := spelling.plain_numbers(text)) is not None:
            proved = spelling.proves_point(_sample(text))
            if proved or not pc.any(pc.match_substring(text, ".")).as_py():
                return Form("number", "." if proved else None), plain
        read = {mark: spelling.numbers(text, mark) for mark in get_args(Decimal)}
        by_point, by_comma = (int(np.isnan(values).sum()) for values in read.values())
        mark = self._decimal or (
            "." if by_point < by_comma else "," if by_comma < by_point else None
        )
        differs = np.nan_to_num(read["."]) != np.nan_to_num(read[","])
        if mark is None and differs.any():
            usual = spelling.plain_numbers(
                text
            ) is not None and not self._frame.attrs.get("semicolons")
            mark = self._table_decimal or (
                "." if usual else known.decimal if known else None
            )
            if not mark:
                raise DataError(
                    f"{self._cell(name, text, differs)} may have a decimal mark or a"
                    " thousands separator. Say which mark is decimal with --decimal ."
                    " or --decimal ,"
                )
        return Form("number", mark), read[mark or "."]

    def _date_order(
        self, name: str, text: pa.Array, known: Form | None
    ) -> DateOrder | None:
        orders = None if self._dates else spelling.date_orders(text)
        if orders is None:
            return self._dates
        if len(orders) == 2:
            proved = {
                each[0]
                for each in map(spelling.date_orders, self._samples)
                if each and len(each) == 1
            }
            orders = list(proved) or (
                [known.dates] if known and known.dates else orders
            )
        if len(orders) != 1:
            differs = np.nan_to_num(spelling.dates(text, "dmy")) != np.nan_to_num(
                spelling.dates(text, "mdy")
            )
            raise DataError(
                f"Dates such as {self._cell(name, text, differs)} do not settle whether"
                " the day or the month comes first. Say which with --dates dmy or"
                " --dates mdy."
            )
        return orders[0]
