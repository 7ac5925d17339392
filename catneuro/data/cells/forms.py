"""What a column holds, and how its cells are written."""

from dataclasses import dataclass
from typing import Any, Literal

import pandas as pd

from catneuro.data.cells.date_text import POSIX_FIRST_YEAR
from catneuro.data.spelling import DateOrder, Decimal

Kind = Literal["number", "boolean", "date", "time", "category", "text"]

Values = Any
"""A column that has been read.

Categories are a `pd.Categorical` of text as it was spelt, and so are `Texts`. All else
is an array of floats, with NaN where a cell is missing, and with dates and times in
seconds.
"""


class Texts(pd.Categorical):
    """Cells that are read by their words. Unlike categories, they seldom repeat."""


@dataclass(frozen=True)
class Form:
    """All that is needed to read one of a column's cells by itself.

    Attributes:
        kind: A time is a time of day, or a duration that is written like one.
        decimal: The decimal mark, if the cells showed one.
        dates: Whether the day or the month comes first, if the cells showed it.
        unit: The unit or currency that the numbers are in.
        first_year: A year of two digits is among the hundred that begin here.
        words: Whether words such as "unknown" stand in for some of the values.
        phrases: The words that have digits in them, such as "10 or more".
        words_of: If set, the categories are the words in the column of that name.
        version_1: Whether cells are read as the models of version 1 read them.
    """

    kind: Kind = "number"
    decimal: Decimal | None = None
    dates: DateOrder | None = None
    unit: str = ""
    first_year: int = POSIX_FIRST_YEAR
    words: bool = False
    phrases: tuple[str, ...] = ()
    words_of: str | None = None
    version_1: bool = False


TEXT = Form("text")
