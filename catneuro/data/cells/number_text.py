"""One number as people write it: with a currency, a unit or marks between thousands."""

import math
import re
from typing import NamedTuple

from catneuro.data.spelling import Decimal

DECIMALS: tuple[Decimal, Decimal] = (".", ",")

# The units of each quantity, with their sizes. A bare number counts as a count of "".
_QUANTITIES: tuple[dict[str, float], ...] = (
    {"mg": 1e-3, "g": 1, "kg": 1e3, "t": 1e6, "oz": 28.349523125, "lb": 453.59237},
    {"mm": 1e-3, "cm": 0.01, "m": 1, "km": 1e3}
    | {"in": 0.0254, "ft": 0.3048, "mi": 1609.344},
    {"ml": 1e-3, "cl": 0.01, "dl": 0.1, "l": 1},
    {"ms": 1e-3, "s": 1, "sec": 1, "min": 60, "h": 3600, "hr": 3600, "hour": 3600}
    | {"second": 1, "minute": 60, "yr": 31_556_952}
    | {"day": 86_400, "week": 604_800, "month": 2_629_746, "year": 31_556_952},
    {"kb": 1e3, "mb": 1e6, "gb": 1e9, "tb": 1e12},
    {"": 1, "k": 1e3, "K": 1e3, "M": 1e6, "B": 1e9, "bn": 1e9},
)
_SIZES = {unit: sizes for sizes in _QUANTITIES for unit in sizes}
_COUNTS = _SIZES[""]

_SIGNS = (
    "[$\xa2-\xa5\u058f\u060b\u09f3\u0e3f\u17db\u20a0-\u20c0\ufdfc\uff04\uffe0-\uffe6]"
)
_CODES = (
    "USD|EUR|GBP|CHF|JPY|CNY|RMB|INR|BRL|CAD|AUD|NZD|SEK|NOK|DKK|PLN|CZK|HUF|RUB|ZAR"
    "|MXN|KRW|SGD|HKD|TRY|AED|IDR|THB|NGN|PHP|MYR|VND|TWD|ILS|SAR|EGP|KES|PKR|BDT|ARS"
    "|CLP|COP|PEN|RON|UAH|ISK"
)
_SHORT_NAMES = "[kK]r|Rs|Rp|RM|S?Fr|zł|Kč|Ft|S/|K[sS]h|Tk|Php|Dhs"
_CURRENCY = (
    rf"[A-Z]{{0,3}}{_SIGNS}|(?:{_CODES}|{_SHORT_NAMES})\.?"
    r"|R(?= |\d+[.,]\d\d$)"  # the rand, but not a code such as R12
)
_FORMER_NUMBER = re.compile(
    rf"({_SIGNS}|\b(USD|EUR|GBP|CHF)\b|(?i:inf(inity)?|(?<=[\d.,])e(?=[+-]?\d))"
    r"|[\d\s.,'\u2019()%+-])+"
)
_SAME_CURRENCY = {"USD": "$", "US$": "$", "EUR": "€", "GBP": "£", "Kr": "kr"}

_GROUPING = " '\u2019\xa0\u202f\u2009"
_FULL_WIDTH = {ord(each) + 0xFEE0: each for each in "0123456789.,+-%"}
_LONGEST = 400
# Most numbers are written so, and are then read in a tenth of the time.
_PLAIN = re.compile(r"-?[0-9]+(\.[0-9]{1,2}|\.[0-9]{4,})?")
_WRITTEN = re.compile(
    rf"(?P<open>[(+-]?)\s*(?:(?P<currency>{_CURRENCY})\s*)?(?P<sign>[(+-]?)"
    rf"(?P<digits>[.,]?[0-9](?:[.,{_GROUPING}]?[0-9])*[.,]?(?:[eE][+-]?[0-9]+)?"
    r"|(?i:inf(?:inity)?\b))"
    r"(?P<close>\)|-(?!\w)|)\s*"
    rf"(?P<unit>%|(?:[^\W\d_]|[°‰\"']|/ ?(?=[a-zA-Z])|{_SIGNS})[^\s\d()+-]{{0,11}}[23]?"
    r"(?:(?<=/)100 ?[a-zA-Z]{1,2})?(?: (?:[a-z]{1,8}\.?|Hg|[CF]|/)){0,2})?"
    r"(?P<end>[)-]?)"
)

_NO_CENTS = re.compile(r"(?<=\d)[,./]-")
# What keeps a spreadsheet from changing a number.
_SHIELDED = re.compile(r"'(-?\d*[.,]\d+|-\d+)|=\"(-?\d*[.,]\d+|-\d+)\"")
_TWO_UNITS = re.compile(
    r"(\d{1,4}) ?([a-z]{1,7}|['\u2019\u2032])\.?,? ?"
    r"(\d\d?) ?([a-z]{1,7}|[\"\u201d\u2033]|'')\.?"
)
_UNIT_MARKS = (
    dict.fromkeys("'\u2019\u2032", "ft")
    | dict.fromkeys(('"', "\u201d", "\u2033", "''"), "in")
    | {"m": "min", "d": "day"}
)


def _digits_pattern(mark: str, other: str) -> re.Pattern[str]:
    western = rf"[1-9]\d{{0,2}}([{other}{_GROUPING}]\d{{3}})+"
    indian = rf"[1-9]\d?([{other}]\d\d)+[{other}]\d{{3}}"
    whole = rf"(\d+|{western}|{indian})"
    return re.compile(
        rf"(?i)inf(inity)?|({whole}([{mark}]\d*)?|[{mark}]\d+)(e[+-]?\d+)?"
    )


_DIGITS = {".": _digits_pattern(".", ","), ",": _digits_pattern(",", ".")}
_AS_PLAIN = {
    ".": str.maketrans("", "", "," + _GROUPING),
    ",": str.maketrans(",", ".", "." + _GROUPING),
}


class Number(NamedTuple):
    """A cell's value under each decimal mark, or NaN where that mark cannot be."""

    by_point: float
    by_comma: float
    unit: str = ""


def parse_number(text: str, version_1: bool = False) -> Number | None:
    """The number in that trimmed text, if it is one. 5% is 0.05, and (5) is -5.

    With `version_1`, only what the models of that version could read is a number.

    Example:
        >>> parse_number("1.846 kg")
        Number(by_point=1.846, by_comma=1846.0, unit='kg')
    """
    if plain := _PLAIN.fullmatch(text):
        return Number(float(text), math.nan if plain[1] else float(text))
    text = text.replace("\N{MINUS SIGN}", "-")
    if not version_1:
        text = text if text.isascii() else text.translate(_FULL_WIDTH)
        text = _NO_CENTS.sub("", text)
        if shielded := _SHIELDED.fullmatch(text):
            text = shielded[1] or shielded[2]
        if number := _in_two_units(text):
            return number
    written = _WRITTEN.fullmatch(text) if len(text) <= _LONGEST else None
    if not written:
        return None
    signs = "".join(written.group("open", "sign", "close", "end"))
    currency = written["currency"] or ""
    unit = written["unit"] or ""
    if signs not in ("", "+", "-", "()") or unit == "Uhr":
        return None
    if version_1 and not _FORMER_NUMBER.fullmatch(text):
        return None

    factor = -1.0 if signs in ("-", "()") else 1.0
    divisor = 1
    if unit == "%":
        divisor = 100
        unit = ""
    elif currency and (unit in _COUNTS or unit == "m"):
        factor *= _COUNTS["M" if unit == "m" else unit]
        unit = ""
    by_point = factor * _value(written["digits"], ".") / divisor
    by_comma = factor * _value(written["digits"], ",") / divisor
    if math.isnan(by_point) and math.isnan(by_comma):
        return None
    return Number(by_point, by_comma, _plain_unit(currency) + _plain_unit(unit))


def _in_two_units(text: str) -> Number | None:
    """Such as "5 ft 11 in" or "1h 30m", in the smaller of its units."""
    parts = _TWO_UNITS.fullmatch(text)
    if not parts:
        return None
    larger = _UNIT_MARKS.get(parts[2], _plain_unit(parts[2]))
    smaller = _UNIT_MARKS.get(parts[4], _plain_unit(parts[4]))
    factor = conversion(larger, smaller)
    if not factor or factor <= 1:
        return None
    value = float(round(factor) * int(parts[1]) + int(parts[3]))
    return Number(value, value, smaller)


def _value(digits: str, mark: Decimal) -> float:
    if not _DIGITS[mark].fullmatch(digits):
        return math.nan
    return float(digits.translate(_AS_PLAIN[mark]))


def _plain_unit(unit: str) -> str:
    """The same for a unit's spellings, such as "Kg" and "kg", or "years" and "year"."""
    unit = unit.removesuffix(".")
    if len(unit) < 2 or is_currency(unit):
        return _SAME_CURRENCY.get(unit, unit)
    unit = unit.casefold()
    return unit.removesuffix("s") if len(unit) > 2 and "/" not in unit else unit


def is_currency(unit: str) -> bool:
    return unit == "R" or re.fullmatch(_CURRENCY, unit) is not None


def is_known_unit(unit: str) -> bool:
    """Whether it is surely a unit, and not the end of a code such as the seat 12C."""
    return unit in _SIZES or is_currency(unit)


def conversion(unit: str, wanted: str) -> float | None:
    """What takes a number from its unit to its column's, if anything does.

    A bare number is in its column's unit, and a bare column may be in any currency.
    """
    if unit in (wanted, "") or (not wanted and is_currency(unit)):
        return 1.0
    if unit == "m" and wanted == "min":
        return 1.0  # as 45m is, beside 1h 30m
    sizes = _SIZES.get(unit, {})
    return sizes[unit] / sizes[wanted] if wanted in sizes else None
