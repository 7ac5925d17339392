"""What kind of column some text is, judged by its distinct cells."""

import datetime as dt
import math
import re
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import replace

from catneuro.data.cells.conventions import CellProblem
from catneuro.data.cells.date_text import (
    LAP_TIME,
    first_year_of,
    parse_clock,
    parse_date,
)
from catneuro.data.cells.forms import Form, Kind
from catneuro.data.cells.number_text import (
    Number,
    conversion,
    is_currency,
    is_known_unit,
    parse_number,
)
from catneuro.data.personal import is_contact, is_free_text
from catneuro.data.spelling import NONE, is_bound, is_word

Counts = Mapping[str, int]
"""Trimmed cells that are not missing, each with its number of rows."""

CATEGORY = Form("category")
FEW_VALUES = 10
PADDED = r"^\s*0\d+\s*$"
POINTED_MONTH = r"^(0[1-9]|1[0-2])\.(19|20)\d\d$"

_MOSTLY = 0.8
_MOST_PHRASES = 3
_YEARS_DUE = 30
_LETTER_UNITS = "ACFJNVW"
_POSTAL_NAME = re.compile(r"(?i)(\b|_)(zip|postal|post(?=.?code)|plz|fips)(.?code)?$")
_BIRTH_NAME = re.compile(
    r"(?i)birth|born|(\b|_)dob(\b|_)|geburt|geboren|geboorte|naissance|nacimiento|nasci"
)
_DUE_NAME = re.compile(r"(?i)expir|maturity|(\b|_)(due|until|deadline)(\b|_)")
_QUANTITY_NAME = re.compile(
    r"(?i)(\b|_)(amount|amt|price|cost|salary|income|balance|total|count|qty|quantity"
    r"|age|weight|height|length|distance|duration|speed|score|temp|temperature"
    r"|dir|direction|degree|hour|minute|day|doy|week|year)s?$"
)


def names_postal_codes(name: str) -> bool:
    return _POSTAL_NAME.search(name) is not None


def names_quantities(name: str) -> bool:
    """Whether zeros in front of the column's numbers only fill a fixed width."""
    return _QUANTITY_NAME.search(name) is not None


def guess_form(name: str, counts: Counts, kind: Kind | None = None) -> Form:
    """The form of a column of text. `kind` is "number" if it must hold numbers."""
    numbers = {text: number for text in counts if (number := parse_number(text))}
    if kind == "number":
        return Form(unit=_common_unit(numbers.values()) or "")
    if not counts:
        return Form()
    if {text.lower() for text in counts} <= {"true", "false"}:
        return Form("boolean")
    return (
        _as_numbers(name, numbers, counts)
        or _as_dates_or_times(name, counts)
        or CATEGORY
    )


def _prevail(read: set[str], counts: Counts) -> bool:
    """Whether those cells make the column's kind, despite the others."""
    others = [text for text in counts if text not in read and not is_bound(text)]
    rows = sum(counts[text] for text in read)
    if rows >= _MOSTLY * sum(counts.values()):
        return True
    are_words = all(map(is_word, others))
    if len(read) <= len(others):
        return False
    if len(others) > FEW_VALUES:
        return are_words and len(read) > 2 * len(others)
    return are_words or len(read) > FEW_VALUES


def _as_numbers(name: str, numbers: dict[str, Number], counts: Counts) -> Form | None:
    if not numbers or names_postal_codes(name):
        return None
    if all(re.match(POINTED_MONTH, text) for text in numbers) and any(
        text.startswith("0") for text in numbers
    ):
        return None
    if any(re.match(PADDED, text) for text in numbers) and not names_quantities(name):
        return None  # Codes have zeros in front, and quantities seldom do.
    unit = _common_unit(numbers.values())
    if unit is None:
        return None
    read = {
        text
        for text, number in numbers.items()
        if conversion(number.unit, unit) is not None
    }
    marks = {
        math.isnan(each.by_point) - math.isnan(each.by_comma)
        for each in numbers.values()
    }
    if len(read) <= FEW_VALUES and (len(read) < len(counts) or marks >= {-1, 1}):
        # Such as 1, 2, 3 and "more". But 0.5, 1.5 and "unknown" are measured.
        is_measured = any(numbers[text].by_point % 1 > 0 for text in read)
        if not is_measured or not all(is_word(text) for text in counts.keys() - read):
            return None
    with_units = {text for text in numbers if is_known_unit(numbers[text].unit)}
    return Form(unit=unit) if _prevail(read | with_units, counts) else None


def _common_unit(numbers: Collection[Number]) -> str | None:
    """The unit of most of the distinct numbers. None if their endings are no units."""
    units = Counter(number.unit for number in numbers)
    if len(units) > 1 and all(conversion(unit, "") is not None for unit in units):
        # Such as 950, 1.5k and $20.
        return max(filter(is_currency, units), key=units.__getitem__, default="")
    unit = max(units, key=units.__getitem__, default="")
    if is_known_unit(unit):
        return unit
    are_whole = all(number.by_comma == number.by_point for number in numbers)
    is_letter = (
        unit.isascii()
        and unit.isalpha()
        and len(unit) == 1
        and unit not in _LETTER_UNITS
    )
    if units[unit] < _MOSTLY * len(numbers) or (is_letter and are_whole):
        return None
    return unit


def _as_dates_or_times(name: str, counts: Counts) -> Form | None:
    times = {text for text in counts if parse_clock(text) is not None}
    dates = {text: date for text in counts if (date := parse_date(text))}
    real = {
        text
        for text, date in dates.items()
        if not all(map(math.isnan, date._replace(time_s=0).seconds(2000)))
    }
    # 13.01.24 could be either, but a column of times soon shows a minute that is no
    # month, or a zero.
    if len(times) > len(real) and _prevail(times, counts):
        # Beside 1:23.4, which has minutes first, 1:23 would not be an hour and more.
        are_laps = {bool(LAP_TIME.fullmatch(x)) for x in times if x.count(":") == 1}
        return Form("time") if len(are_laps) < 2 else None
    if not real or not _prevail(set(dates), counts) or all(map(_is_season, counts)):
        return None
    is_past = _BIRTH_NAME.search(name) is not None
    this_year = dt.datetime.now(dt.UTC).year
    if _DUE_NAME.search(name) and not is_past:
        this_year += _YEARS_DUE
    first_year = first_year_of([dates[text] for text in real], this_year, is_past)
    return Form("date", first_year=first_year)


def _is_season(text: str) -> bool:
    """Whether it may be a year and the next, as 2010-11 is."""
    years = re.fullmatch(r"(\d{4})[-/](\d\d)", text)
    return years is not None and (int(years[1]) + 1) % 100 == int(years[2])


def with_words(form: Form, unread: Counts, way_on: str) -> Form:
    """The form of a column that has those cells among its values.

    Text with digits is taken for a slip of the pen, and refused, unless it repeats.
    """
    phrases = [text for text in unread if not is_word(text)]
    for text in phrases:
        number = parse_number(text)
        if number and is_known_unit(number.unit):
            raise CellProblem(
                text,
                "is not in the unit of the column's other numbers. Give them all in"
                f" one unit. {way_on}",
            )
        is_personal = is_contact(text) or is_free_text(text)
        if unread[text] < 2 or len(phrases) > _MOST_PHRASES or is_personal:
            raise CellProblem(text, f"{not_of_kind(form)} {way_on}")
    if unread.keys() <= set(NONE):
        return form
    return replace(form, words=True, phrases=tuple(sorted(phrases)))


def not_of_kind(form: Form) -> str:
    kind = f"number in {form.unit}" if form.unit else form.kind
    return (
        f"is not a {kind}, unlike the column's other cells. Mend it, or name it with"
        " --missing if it stands for no value."
    )
