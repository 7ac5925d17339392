"""What a table's rows look like, to tell them from headers, comments and footers."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import islice

SAMPLE_ROWS = 200
SAMPLE_COLUMNS = 256

_NUMBER = re.compile(r"[+-]?[.,]?\d[\d.,]*+(?:[eE][+-]?\d+)?%?")
_DIGITS = re.compile(r"\d+")
_NUMBER_SHAPE = "0"
_RULED_LINE = re.compile(r"(\s*+[-=_:]){2,}+\s*")
_GAP = re.compile(r"|\?|-|#?n/?a|<na>|na[nt]|null|none|unknown|missing", re.IGNORECASE)
_MOSTLY = 0.8
_FEWEST_FOR_CATEGORIES = 10


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell.strip()))


def count_filled(cells: Iterable[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def extent(cells: Sequence[str]) -> int:
    """The number of cells, without the empty ones at the end."""
    count = len(cells)
    while count and not cells[count - 1].strip():
        count -= 1
    return count


def _shape(cell: str) -> str:
    """The same for all numbers, and for texts that differ only in their digits."""
    text = cell.strip()
    if _GAP.fullmatch(text):
        return ""
    return _NUMBER_SHAPE if is_number(text) else _DIGITS.sub("0", text)


def _is_word(shape: str) -> bool:
    return any(map(str.isalpha, shape))


class _Column:
    """The shapes of one column's filled cells."""

    def __init__(self, cells: Iterable[str]) -> None:
        self.shapes = Counter(filter(None, map(_shape, cells)))

    @cached_property
    def holds_figures(self) -> bool:
        """Whether it is mostly numbers, dates or times."""
        figures = sum(
            count
            for shape, count in self.shapes.items()
            if shape.startswith("0") or ("0" in shape and not _is_word(shape))
        )
        return figures > 0 and figures >= _MOSTLY * self.shapes.total()

    @cached_property
    def is_regular(self) -> bool:
        """Whether a new shape is a surprise, as it is not among names or free text."""
        total = self.shapes.total()
        repeated = sum(count for count in self.shapes.values() if count > 1)
        has_categories = total >= _FEWEST_FOR_CATEGORIES and repeated >= _MOSTLY * total
        return self.holds_figures or has_categories


class Sample:
    """Some rows of a table, to compare other rows with.

    A cell *fits* if its column has one like it, apart from the digits. It is *foreign*
    if it is a word that does not fit a column of figures or of repeated categories.

    Args:
        rows: Lists of cells. Only the first rows and columns are looked at.

    Example:
        >>> sample = Sample([["1.5", "red"], ["2", "blue"]])
        >>> sample.count_fitting(["70", "red"])
        2
        >>> sample.has_word_over_figures(["size", "colour"])
        True
    """

    def __init__(self, rows: Iterable[Sequence[str]]) -> None:
        self.rows = list(islice(rows, SAMPLE_ROWS))
        width = min(max(map(len, self.rows), default=0), SAMPLE_COLUMNS)
        self._columns = [_Column(self.column(place)) for place in range(width)]

    def column(self, place: int) -> list[str]:
        return [row[place] for row in self.rows if place < len(row)]

    def holds_figures(self, place: int) -> bool:
        """Whether that column is mostly numbers, dates or times."""
        return place < len(self._columns) and self._columns[place].holds_figures

    def _filled(self, cells: Sequence[str]) -> list[tuple[str, _Column]]:
        pairs = zip(map(_shape, cells), self._columns, strict=False)
        return [(shape, column) for shape, column in pairs if shape]

    def _foreign(self, cells: Sequence[str]) -> list[tuple[str, _Column]]:
        return [
            (shape, column)
            for shape, column in self._filled(cells)
            if column.is_regular and _is_word(shape) and shape not in column.shapes
        ]

    def count_fitting(self, cells: Sequence[str]) -> int:
        return sum(shape in column.shapes for shape, column in self._filled(cells))

    def has_surprise(self, cells: Sequence[str]) -> bool:
        """Whether some cell does not fit a column of figures or of categories."""
        return any(
            column.is_regular and shape not in column.shapes
            for shape, column in self._filled(cells)
        )

    def has_word_over_figures(self, cells: Sequence[str]) -> bool:
        return any(column.holds_figures for _, column in self._foreign(cells))

    def share_of_words_fitting(self, cells: Sequence[str]) -> float:
        fits = [
            shape in column.shapes
            for shape, column in self._filled(cells)
            if _is_word(shape)
        ]
        return sum(fits) / max(len(fits), 1)

    def is_remark(self, cells: Sequence[str]) -> bool:
        """Whether a row is about the table, as a row of units or a footnote is.

        None of its cells fits, and it is more than an example with one unusual word.
        """
        if len(cells) < 2:
            return False
        if _RULED_LINE.fullmatch("".join(cells)):
            return True
        foreign = self._foreign(cells)
        if not foreign or self.count_fitting(cells):
            return False
        if len(foreign) > 1:
            return True
        shape, column = foreign[0]
        is_phrase = " " in shape
        is_alone = count_filled(cells) == 1
        return is_phrase + is_alone + column.holds_figures >= 2
