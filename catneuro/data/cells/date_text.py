"""One date, month or time of day as people write it, in seconds."""

import calendar
import datetime as dt
import itertools
import math
import re
import warnings
from collections.abc import Callable, Collection
from typing import NamedTuple

import pandas as pd

from catneuro.data.cells.date_spellings import as_usual_clock, in_usual_form
from catneuro.data.spelling import DateOrder

DATE_ORDERS: tuple[DateOrder, DateOrder] = ("dmy", "mdy")
DAY_S = 86_400.0
POSIX_FIRST_YEAR = 1969

_EPOCH = dt.date(1970, 1, 1).toordinal()
_LONGEST = 100
_YEARS_AHEAD = 10
_WIDE_GAP_YEARS = 10

_MONTHS = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
_NAME = rf"(?P<name>{_MONTHS})[a-z]*\.?"
_YEAR = r"(?P<year>\d{4}|\d\d)"
_LONG_YEAR = r"(?P<year>\d{4})"
_TIME = r"(?:(?:,? +|T)(?P<time>\d{1,2}(?::\d\d.*|\.\d\d\.\d\d.*| ?[ap]m)))?"
_WEEKDAY = r"(?:[a-z]+,? )?"
_DAYS = [
    re.compile(pattern + _TIME, re.IGNORECASE | re.ASCII)
    for pattern in (
        rf"{_LONG_YEAR}[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)",
        rf"(?P<first>\d\d?)[-/.] ?(?P<second>\d\d?)[-/.] ?{_YEAR}",
        rf"{_WEEKDAY}(?P<day>\d\d?)[a-z.]*[ -]{_NAME},?[ -]{_YEAR}",
        rf"{_WEEKDAY}{_NAME} (?P<day>\d\d?)[a-z]*,?[ -]{_YEAR}",
    )
]
_SINCE_VERSION_2 = [
    re.compile(pattern, re.IGNORECASE | re.ASCII)
    for pattern in (
        rf"(?P<day>\d\d?)/?{_NAME}/?{_YEAR}{_TIME}",
        rf"{_LONG_YEAR}(?:[-/]|-?M)(?P<month>0?[1-9]|1[0-2])",
        rf"(?P<month>0?[1-9]|1[0-2])[-/]{_LONG_YEAR}",
        rf"{_NAME},?(?:[-/]| '| (?=\d{{4}})){_YEAR}",
        rf"{_LONG_YEAR}[-/ ]{_NAME}",
        rf"{_LONG_YEAR}[-/ ]?Q(?P<quarter>[1-4])",
        rf"Q(?P<quarter>[1-4])[-/ ]{_LONG_YEAR}",
        rf"{_LONG_YEAR}-?W(?P<week>\d\d)",
    )
]
_DATES = _DAYS + _SINCE_VERSION_2
_RELEASE_NUMBER = re.compile(r"(\d\.\d+|\d+\.\d)\.\d\d")
_CLOCK = re.compile(
    r"(?P<hours>\d{1,3})"
    r"(?:(?P<mark>:|\.(?=\d\d\.\d\d))(?P<minutes>[0-5]\d)"
    r"(?:(?P=mark)(?P<seconds>(?:[0-5]\d|60)(?:[.,]\d+)?))?|(?= ?[ap]\.?m))"
    r" ?(?:(?P<half>[ap])\.?m\.?)?"
    r" ?(?P<zone>[a-z]{1,4})?"
    r"(?: ?(?P<sign>[+-])(?P<zone_hours>\d\d?):?(?P<zone_minutes>\d\d)?)?"
    r"(?: \(.*\)| [a-z]{3,4}|\[.*\])?",
    re.IGNORECASE | re.ASCII,
)
LAP_TIME = re.compile(r"(?P<minutes>[0-9]{1,3}):(?P<seconds>[0-5][0-9][.,][0-9]+)")
# A duration as Python and pandas write it.
_DAYS_AND_CLOCK = re.compile(r"(?P<days>-?[0-9]+) days?,? \+?(?P<clock>[\d:.]+)")
# Hours ahead of UTC. IST stands for three zones, and is left out.
_ZONES = (
    dict.fromkeys(("", "Z", "UT", "UTC", "GMT", "WET"), 0)
    | {"BST": 1, "WEST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "MSK": 3}
    | {"SGT": 8, "HKT": 8, "JST": 9, "KST": 9, "AEST": 10, "AEDT": 11}
    | {"EDT": -4, "EST": -5, "CDT": -5, "CST": -6, "MDT": -6, "MST": -7}
    | {"PDT": -7, "PST": -8, "AKDT": -8, "AKST": -9, "HST": -10, "BRT": -3}
    | {"MEZ": 1, "MESZ": 2, "WAT": 1, "SAST": 2, "EAT": 3, "WIB": 7, "AWST": 8}
    | {"NZST": 12, "NZDT": 13}
)


class Date(NamedTuple):
    """A date's parts. `month` and `day` are as they would be if the day came first."""

    year: int
    month: int
    day: int
    time_s: float = 0.0
    short_year: bool = False
    may_swap: bool = False

    def seconds(self, first_year: int) -> tuple[float, float]:
        """Since 1970, under each of `DATE_ORDERS`. NaN where there is no such day.

        A year of two digits is among the hundred that begin with `first_year`.
        """
        year = self.year
        if self.short_year:
            year = first_year + (year - first_year) % 100
        day_first = _midnight_s(year, self.month, self.day) + self.time_s
        if not self.may_swap:
            return day_first, day_first
        return day_first, _midnight_s(year, self.day, self.month) + self.time_s


def _midnight_s(year: int, month: int, day: int) -> float:
    try:
        return (dt.date(year, month, day).toordinal() - _EPOCH) * DAY_S
    except ValueError:
        return math.nan


def parse_date(text: str, version_1: bool = False) -> Date | None:
    """The parts of that trimmed text, if it has the shape of a date.

    A month, a quarter or a week stands for its first day. With `version_1`, text is
    read as the models of that version read it.

    Example:
        >>> parse_date("1970-01-02 10:00 GMT+9").seconds(1969)
        (90000.0, 90000.0)
    """
    if len(text) > _LONGEST or _RELEASE_NUMBER.fullmatch(text):
        return None
    if version_1:
        parts = _parts(text, _DAYS)
        return _former_date(parts) if parts else None
    if parts := _parts(text, _DATES):
        date = _date(parts, _time_s)
        if not math.isnan(date.time_s):
            return date
    parts = _parts(in_usual_form(text), _DATES) or parts
    return _date(parts, _time_s) if parts else None


def _parts(text: str, patterns: list[re.Pattern[str]]) -> dict[str, str] | None:
    for pattern in patterns:
        if match := pattern.fullmatch(text):
            return match.groupdict()
    return None


def _date(parts: dict[str, str], read_time: Callable[[str], float]) -> Date:
    year = int(parts["year"])
    if "week" in parts:
        return _monday(year, int(parts["week"]))
    if "name" in parts:
        month = _MONTHS.split("|").index(parts["name"].lower()) + 1
    elif "quarter" in parts:
        month = 3 * int(parts["quarter"]) - 2
    else:
        month = int(parts.get("month") or parts["second"])
    day = int(parts.get("day") or parts.get("first") or 1)
    time_s = read_time(parts["time"]) if parts.get("time") else 0.0
    return Date(year, month, day, time_s, len(parts["year"]) == 2, "first" in parts)


def _monday(year: int, week: int) -> Date:
    if not year:
        return Date(year, 1, 1)
    first_monday = 4 - calendar.weekday(year, 1, 4)
    return Date(year, 1, 1, (first_monday - 1 + 7 * (week - 1)) * DAY_S)


def _time_s(text: str) -> float:
    """From midnight in UTC, which a time without a zone is taken to be in."""
    clock = _CLOCK.fullmatch(text)
    if not clock or _clock_s(clock) > DAY_S:
        return math.nan
    ahead_s = 3600 * int(clock["zone_hours"] or 0) + 60 * int(
        clock["zone_minutes"] or 0
    )
    if clock["sign"] == "-":
        ahead_s = -ahead_s
    zone_hours = _ZONES.get((clock["zone"] or "").upper(), math.nan)
    return _clock_s(clock) - 3600 * zone_hours - ahead_s


def _former_date(parts: dict[str, str]) -> Date | None:
    """Beside a month's name, a short year was the nearest one to the present."""
    if parts["time"] and ":" not in parts["time"][:3]:
        return None
    date = _date(parts, _former_time_s)
    if date.short_year and "name" in parts:
        earliest = dt.datetime.now(dt.UTC).year - 50
        year = earliest + (date.year - earliest) % 100
        return date._replace(year=year, short_year=False)
    return date


def _former_time_s(text: str) -> float:
    """Version 1 left zones with names to pandas, which takes GMT+9 to be behind UTC."""
    if not re.search(r"[a-zA-Z]{3}", text):
        return _time_s(text)
    with warnings.catch_warnings(action="ignore"):
        stamp = pd.to_datetime(f"1970-01-01 {text}", utc=True, errors="coerce")
    return math.nan if pd.isna(stamp) else stamp.timestamp()


def _clock_s(clock: re.Match[str]) -> float:
    hours = int(clock["hours"])
    if clock["half"] and hours <= 12:
        hours = hours % 12 + (12 if clock["half"] in "pP" else 0)
    to_microseconds = (clock["seconds"] or "0")[:9]
    seconds = float(to_microseconds.replace(",", "."))
    return 3600 * hours + 60 * int(clock["minutes"] or 0) + seconds


def parse_clock(text: str) -> float | None:
    """Seconds from midnight on the clock that is shown, whatever its zone.

    The hours may pass 24, as those of a duration do.

    Example:
        >>> parse_clock("1:30 pm"), parse_clock("13.30.00")
        (48600.0, 48600.0)
    """
    if len(text) > _LONGEST:
        return None
    if lap := LAP_TIME.fullmatch(text):
        return 60 * int(lap["minutes"]) + float(lap["seconds"].replace(",", "."))
    if duration := _DAYS_AND_CLOCK.fullmatch(text):
        rest_s = parse_clock(duration["clock"])
        return None if rest_s is None else int(duration["days"]) * DAY_S + rest_s
    clock = _CLOCK.fullmatch(as_usual_clock(text))
    if not clock or (clock["zone"] or "").upper() not in _ZONES:
        return None
    if clock["sign"] and not clock["zone"] and len(clock["zone_hours"]) < 2:
        return None
    if clock["sign"] == "-" and not clock["seconds"]:
        return None  # opening hours, such as 09:00-12:00
    return _clock_s(clock)


def first_year_of(dates: Collection[Date], this_year: int, is_past: bool) -> int:
    """The first of the hundred years in which these dates' short years lie.

    They lie around the years that are written in full, if any are. Otherwise they are
    in the past, but for the next ten years if a wide gap follows those. `is_past` rules
    that out, as for dates of birth.
    """
    full_years = sorted(date.year for date in dates if not date.short_year)
    if full_years:
        return full_years[len(full_years) // 2] - 50
    latest = this_year if is_past else this_year + _YEARS_AHEAD
    years = sorted({latest - (latest - date.year) % 100 for date in dates})
    if not years:
        return POSIX_FIRST_YEAR
    if years[-1] > this_year and years[0] + 100 - years[-1] < _WIDE_GAP_YEARS:
        # They run on into the last century, so they belong to it.
        gaps = [(after - year, year) for year, after in itertools.pairwise(years)]
        width, before_gap = max(gaps, default=(0, 0))
        latest = before_gap if width >= _WIDE_GAP_YEARS else this_year
        years = sorted(latest - (latest - year) % 100 for year in years)
    # The years that none of them has are shared between both ends.
    spare = 99 - (years[-1] - years[0])
    last_year = years[-1] + spare // 2
    return (min(last_year, this_year) if is_past else last_year) - 99
