"""Numbers and dates as people write them.

Text comes trimmed, with missing cells as nulls.
"""

import re
import unicodedata
import warnings
from collections.abc import Mapping
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

Decimal = Literal[".", ","]
DateOrder = Literal["dmy", "mdy"]

MISSING = (
    "",
    "NA",
    "N/A",
    "n/a",
    "#N/A",
    "<NA>",
    "NaN",
    "nan",
    "NaT",
    "NULL",
    "null",
    "?",
)
MISSING_NUMBERS = (
    "None",
    "none",
    "na",
    "NAN",
    "-",
    "--",
    "\N{EN DASH}",
    "\N{EM DASH}",
    ".",
)

_RARE = 0.1
_CURRENCY = r"\p{Sc}|\b(USD|EUR|GBP|CHF)\b"
_GROUPING = r"[ '\x{2019}\x{a0}\x{202f}\x{2009}]"
_NUMBER = (
    r"(?i)^[+-]?(inf|infinity|((\d+|[1-9]\d{{0,2}}((\{other}|{space})\d{{3}})+|[1-9]\d?(\{other}\d\d)+\{other}\d{{3}})"
    r"(\{mark}\d*)?|\{mark}\d+)(e[+-]?\d+)?)%?$"
)

_TIME = r"(?P<time>(,? +|T)\d{1,2}:\d\d.*)?$"
_YEAR_FIRST = r"^(?P<year>\d{4})[-/.](?P<month>\d{1,2})([-/.](?P<day>\d{1,2}))" + _TIME
_YEAR_LAST = (
    r"^(?P<first>\d{1,2})[-/.] ?(?P<second>\d{1,2})[-/.] ?(?P<year>\d{4}|\d\d)" + _TIME
)
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_NAMED_MONTH = (
    rf"(?i)^([a-z]+,? )?(\d{{1,2}}[a-z.]*[ -]{_MONTH}|{_MONTH} \d{{1,2}}[a-z]*),?["
    rf" -](\d{{4}}|\d\d){_TIME}"
)
_VERSION = r"^(\d\.\d+|\d+\.\d)\.\d\d$"


def trimmed(text: str) -> str:
    """Spaces around a category or a label mean nothing, and nor does the way in which
    its accents are stored.
    """
    return unicodedata.normalize("NFC", text.strip())


def slips(counts: Mapping[str, int]) -> dict[str, str]:
    """Rare spellings that differ from a common one only in letter case, each with that
    one.
    """
    usual = {text.casefold(): text for text in sorted(counts, key=counts.__getitem__)}
    return {
        text: usual[text.casefold()]
        for text in counts
        if counts[text] < _RARE * counts[usual[text.casefold()]]
    }


def nulled(text: pa.Array, tokens: tuple[str, ...]) -> pa.Array:
    return pc.if_else(pc.is_in(text, pa.array(tokens, text.type)), None, text)


def _matches(text: pa.Array, pattern: str) -> np.ndarray:
    return (
        pc.match_substring_regex(text, pattern)
        .fill_null(False)
        .to_numpy(zero_copy_only=False)
    )


def plain_numbers(text: pa.Array) -> np.ndarray | None:
    """The quick way, for a column that is written as a program writes it."""
    try:
        return pc.cast(text, pa.float64()).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return None


def proves_point(text: pa.Array) -> bool:
    """Whether some plain number has a point that cannot stand between thousands."""
    return bool(_matches(text, r"\.(\d?\d?|\d{4,})$|^[+-]?(0?|\d{4,})\.").any())


def numbers(text: pa.Array, mark: Decimal) -> np.ndarray:
    """NaN where a cell is no number with that decimal mark.

    Currency signs are left out, and 5% is 0.05.
    """
    other = "," if mark == "." else "."
    for pattern, replacement in (
        (rf"{_GROUPING}*({_CURRENCY}){_GROUPING}*", ""),
        (rf"{_GROUPING}+%", "%"),
        (r"\x{2212}", "-"),
        (r"^\((.*)\)$|^([^-]+)-$", r"-\1\2"),
    ):
        text = pc.replace_substring_regex(text, pattern, replacement)
    sound = _matches(text, _NUMBER.format(mark=mark, other=other, space=_GROUPING))
    percent = _matches(text, "%$")
    digits = pc.replace_substring(
        pc.replace_substring_regex(text, rf"\{other}|{_GROUPING}|%", ""), mark, "."
    )
    return pc.cast(pc.if_else(sound, digits, None), pa.float64()).to_numpy(
        zero_copy_only=False
    ) / (1 + 99 * percent)


def look_like_dates(text: pa.Array) -> np.ndarray:
    numeric = _matches(text, _YEAR_FIRST) | (
        _matches(text, _YEAR_LAST) & ~_matches(text, _VERSION)
    )
    return numeric | _matches(text, _NAMED_MONTH)


def date_orders(text: pa.Array) -> list[DateOrder] | None:
    """The orders of day and month that every date allows.

    None if the order changes nothing.
    """
    parts = pc.extract_regex(text, _unnamed_inner(_YEAR_LAST)).drop_null()
    first, second = (
        pc.cast(parts.field(name), pa.int8()).to_numpy() for name in ("first", "second")
    )
    if (first == second).all():
        return None
    months: dict[DateOrder, np.ndarray] = {"dmy": second, "mdy": first}
    return [order for order, month in months.items() if month.max() <= 12]


def _unnamed_inner(pattern: str) -> str:
    return re.sub(r"\((?!\?)", "(?:", pattern)


def seconds_of(stamps: pd.Series) -> np.ndarray:
    """Since 1970. A time without a zone is taken as UTC."""
    stamps = pd.to_datetime(stamps, utc=True).dt.as_unit("us")
    return (
        (stamps - pd.Timestamp(0, tz="UTC").as_unit("us"))
        .dt.total_seconds()
        .to_numpy(float, na_value=np.nan)
    )


def dates(text: pa.Array, order: DateOrder | None) -> np.ndarray:
    """In seconds; NaN where a cell is no date."""
    coded = pc.if_else(look_like_dates(text), text, None).dictionary_encode()
    spelt = pc.replace_substring_regex(
        coded.dictionary, _YEAR_LAST, r"\3-\2-\1\4" if order == "dmy" else r"\3-\1-\2\4"
    )
    short_year = _matches(spelt, r"^\d\d-\d")
    century = pc.if_else(_matches(spelt, "^(69|[7-9])"), "19", "20").cast(spelt.type)
    spelt = pc.if_else(
        short_year,
        pc.binary_join_element_wise(century, spelt, pa.scalar("", spelt.type)),
        spelt,
    )
    cells = pd.Series(spelt.to_pylist(), dtype=object)
    seconds = seconds_of(
        pd.to_datetime(cells, format="ISO8601", utc=True, errors="coerce")
    ).copy()
    # The general parser is slow, and would take a thirteenth month for a day.
    rest = np.isnan(seconds) & ~_matches(spelt, r"^\d{4}\D(1[3-9]|[2-9]\d)")
    with warnings.catch_warnings(action="ignore"):
        seconds[rest] = seconds_of(
            pd.to_datetime(cells[rest], format="mixed", utc=True, errors="coerce")
        )
    return np.append(seconds, np.nan)[coded.indices.fill_null(-1).to_numpy()]
