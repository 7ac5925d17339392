"""The rows of a file that hold no example, each with the reason."""

from collections.abc import Iterable, Sequence
from enum import Enum

_LISTED_RANGES = 8


class Reason(Enum):
    """Why a row was skipped."""

    TITLE = "above the table"
    EMPTY = "empty"
    COMMENT = "a comment"
    REPEATED_HEADER = "the header again"
    SECOND_HEADER = "a second header"
    FOOTER = "a note below the table"
    TOTAL = "a total"


Skipped = dict[Reason, Sequence[int]]
"""The rising numbers of the rows that were skipped for each reason."""


def named_rows(numbers: Iterable[int]) -> str:
    """Rising row numbers in words, such as `rows 1 to 3, 7`."""
    ranges: list[list[int]] = []
    count = 0
    for number in numbers:
        count += 1
        if ranges and number == ranges[-1][1] + 1:
            ranges[-1][1] = number
        else:
            ranges.append([number, number])
    listed = ranges[:_LISTED_RANGES]
    text = ", ".join(
        str(first) if first == last else f"{first} to {last}" for first, last in listed
    )
    if unlisted := count - sum(last - first + 1 for first, last in listed):
        text += f" and {unlisted:,} more"
    return f"row {text}" if count == 1 else f"rows {text}"
