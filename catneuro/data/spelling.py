"""The spellings of missing cells, of categories, and of words among numbers."""

import re
import unicodedata
from collections.abc import Mapping
from typing import Any, Literal

import numpy as np
import pandas as pd

Decimal = Literal[".", ","]
DateOrder = Literal["dmy", "mdy"]

MISSING = (
    *("", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NaT"),
    *("NULL", "null", "?"),
)
"""Missing among numbers and dates. Among categories, they may mean something."""

NONE = ("None", "none")
FORMER_NO_VALUE = frozenset(
    (*MISSING, *NONE, "na", "NAN", "-", "--", "\N{EN DASH}", "\N{EM DASH}", ".")
)
NO_VALUE = FORMER_NO_VALUE | {
    *("\\N", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!"),
    *("Nan", "-nan", "-NaN", "Null", "0000-00-00", "0000-00-00 00:00:00"),
}
"""All that is missing among numbers and dates."""

_RARE = 0.1
_LONGEST_CODE = 6
_BOUND = re.compile(
    r"([<>]=?|[≤≥~≈])\s*\S{0,3}\d[\d.,]*\s*\D{0,8}|\d[\d.,]*\+\s*\D{0,8}"
)
_WHOLE = re.compile(r"(-?(?:0|[1-9]\d*))\.0+")
_PADDED = re.compile(r"0+(\d+?)(?:\.0+)?")
_TRUTHS = {"true": "1", "false": "0"}


def trimmed(text: str) -> str:
    """Without the spaces around it, and with its accents stored in one way."""
    return unicodedata.normalize("NFC", text.strip())


def spelt(cell: Any) -> str:
    """Any cell as a category's text. A missing one is empty.

    1.0 is "1", since pandas turns whole numbers into floats when a cell is missing.
    """
    if isinstance(cell, str):
        return cell
    if isinstance(cell, float | np.floating) and float(cell).is_integer():
        return str(int(cell))
    return "" if pd.isna(cell) else str(cell)


def plainly(text: str) -> str:
    """The same for the spellings of one category or label, such as " 1" and "1.0"."""
    text = trimmed(text)
    whole = _WHOLE.fullmatch(text)
    return whole[1] if whole else text


def loosely(text: str) -> str:
    """The same for spellings that a spreadsheet or pandas turns into one another."""
    text = plainly(text).casefold().removesuffix(" 00:00:00")
    padded = _PADDED.fullmatch(text)
    return padded[1] if padded else _TRUTHS.get(text, text)


def slips(counts: Mapping[str, int], rare: float = _RARE) -> dict[str, str]:
    """The rare spellings that differ from a common one in case, each with that one.

    A spelling is rare if it has at most that share of the common one's rows.
    """
    usual = {text.casefold(): text for text in sorted(counts, key=counts.__getitem__)}
    return {
        text: usual[text.casefold()]
        for text in counts
        if text != usual[text.casefold()]
        and counts[text] <= rare * counts[usual[text.casefold()]]
    }


def is_code_among(text: str, spellings: list[str]) -> bool:
    """Whether it is one of several codes in capitals, as NA is beside EU and APAC."""
    others = [each for each in spellings if each and each != text]
    codes = sum(each.isupper() and len(each) <= _LONGEST_CODE for each in others)
    is_yes_or_no = {each[0] for each in others} in ({"Y", "N"}, {"T", "F"}, {"M", "F"})
    return text == "NA" and 2 * codes > len(others) and not is_yes_or_no


def is_bound(text: str) -> bool:
    """Whether it gives a limit in place of a number, as "<5" and "90+" do."""
    return _BOUND.fullmatch(text) is not None


def is_word(text: str) -> bool:
    """Whether it is meant in place of a value, and is not a mistyped one."""
    return is_bound(text) or not any(map(str.isdigit, text))
