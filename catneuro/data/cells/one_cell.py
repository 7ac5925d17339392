"""One cell, read by itself.

`1.846` has a value for each decimal mark, and `01/02/2024` one for each order of day
and month. So a cell gives two readings, and `conventions` chooses between them.
"""

import datetime as dt
import decimal
import math
import re
from collections.abc import Callable, Collection
from typing import Any

import numpy as np
import pandas as pd

from catneuro.data.cells.date_text import DAY_S, parse_clock, parse_date
from catneuro.data.cells.forms import Form
from catneuro.data.cells.number_text import conversion, parse_number
from catneuro.data.spelling import FORMER_NO_VALUE, NO_VALUE

Readings = tuple[float, float]
"""NaN in one place if the cell cannot be read in that way, and in both if missing."""

GAP: Readings = (math.nan, math.nan)
YEAR_10000_S = 2.54e11

# A smaller number is more likely a spreadsheet's count of days, or 20240113.
_FEWEST_SECONDS = 1e8
_DATE_AND_TIME = re.compile(r"(19|20)\d\d(0\d|1[0-2])[0-3]\d(\d{4}|\d{6})")
_TRUTHS = {"true": 1.0, "false": 0.0, "yes": 1.0, "no": 0.0}
_NUMBERS = (float, int, np.floating, np.integer, np.bool_, decimal.Decimal)


def read_cell(cell: Any, form: Form, missing: Collection[Any]) -> Readings | None:
    """The cell's readings, or None if it holds nothing of the form's kind.

    `missing` has the user's own words and numbers for a missing cell.
    """
    if isinstance(cell, str):
        text = cell.strip()
        no_value = FORMER_NO_VALUE if form.version_1 else NO_VALUE
        if text in no_value or text in missing:
            return GAP
        readings = _FROM_TEXT[form.kind](text, form)
        if readings is None or not missing or form.kind != "number":
            return readings
        return GAP if only_value(readings) in missing else readings
    if isinstance(cell, _NUMBERS) and not isinstance(cell, np.timedelta64):
        number = float(cell)
        if math.isnan(number) or number in missing:
            return GAP
        return _twice(_from_number(number, form))
    if pd.isna(cell) is True:
        return GAP
    return _twice(_from_object(cell, form))


def _twice(value: float | None) -> Readings | None:
    return None if value is None else (value, value)


def only_value(readings: Readings) -> float:
    """The value of a cell that leaves no doubt."""
    return readings[1] if math.isnan(readings[0]) else readings[0]


def _from_number(number: float, form: Form) -> float | None:
    if form.kind == "boolean":
        return number if number in (0, 1) or form.version_1 else None
    if form.kind == "date":
        return _as_seconds(number)
    return number


def _as_seconds(number: float) -> float | None:
    """A number in a column of dates is a count of seconds since 1970, or of less."""
    if not math.isfinite(number) or _DATE_AND_TIME.fullmatch(str(int(number))):
        return None
    if abs(number) < _FEWEST_SECONDS and number % DAY_S:
        return None
    for _ in ("milli", "micro", "nano"):
        if abs(number) > YEAR_10000_S:
            number /= 1000
    return number


def _from_object(cell: Any, form: Form) -> float | None:
    if isinstance(cell, pd.Period):
        cell = cell.start_time
    if isinstance(cell, dt.date | np.datetime64):
        return pd.Timestamp(cell).timestamp() if form.kind == "date" else None
    if form.kind not in ("number", "time"):
        return None
    if isinstance(cell, dt.timedelta | np.timedelta64):
        return pd.Timedelta(cell).total_seconds()
    if isinstance(cell, dt.time):
        return parse_clock(cell.isoformat())
    return None


def _number(text: str, form: Form) -> Readings | None:
    number = parse_number(text, form.version_1)
    if number is None:
        return None
    factor = 1.0 if form.version_1 else conversion(number.unit, form.unit)
    if factor is None:
        return None
    return factor * number.by_point, factor * number.by_comma


def _plain(text: str, form: Form) -> Readings | None:
    """Text that a program wrote for a number."""
    try:
        return _twice(_from_number(float(text), form))
    except ValueError:
        return None


def _boolean(text: str, form: Form) -> Readings | None:
    return _twice(_TRUTHS.get(text.lower())) or _plain(text, form)


def _date(text: str, form: Form) -> Readings | None:
    date = parse_date(text, form.version_1)
    if date is None:
        return _plain(text, form)
    readings = date.seconds(form.first_year)
    return None if math.isnan(only_value(readings)) else readings


def _time(text: str, form: Form) -> Readings | None:
    return _twice(parse_clock(text))


_FROM_TEXT: dict[str, Callable[[str, Form], Readings | None]] = {
    "number": _number,
    "boolean": _boolean,
    "date": _date,
    "time": _time,
}
