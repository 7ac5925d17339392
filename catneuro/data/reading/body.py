"""The records below a header, as an Arrow table of text.

Regular lines, which are nearly all, go to pyarrow as they are. Any other is split here,
and is then skipped, written again as a regular line, or refused.
"""

from array import array
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cached_property

import pyarrow as pa
import pyarrow.csv

from catneuro.data.reading.layout import Layout, is_comment
from catneuro.data.reading.records import (
    SPACES,
    Record,
    Splitter,
    as_line,
    regular_line,
)
from catneuro.data.reading.sample import Sample, extent, is_number
from catneuro.data.reading.skipped import Reason
from catneuro.data.rows import DataError

_BLOCK_CHARACTERS = 1 << 22
_MOST_FOOTER_ROWS = 100
_QUOTED_CHARACTERS = 80
_USUAL_SHARE = 0.3
_END_OF_FILE_MARK = "\x1a"


class Body:
    """Reads the rest of a file, and accounts for each of its rows.

    Args:
        name: What messages call the file.
        layout: Its separator and header.
        splitter: Its lines, from the first example on.
        first_number: That example's row number.
        trusts_quotes: Whether we wrote the file, so that no quote is a stray one.

    Attributes:
        numbers: The row number of each row that was read.
        skipped: The numbers of all other rows, by the reason.
        stray_quotes: The numbers of the rows with a quote that nothing closes.

    Example:
        >>> body = Body("t.csv", layout, Splitter(lines, layout.separator), 2, False)
        >>> table = body.read()
    """

    def __init__(
        self,
        name: str,
        layout: Layout,
        splitter: Splitter,
        first_number: int,
        trusts_quotes: bool,
    ) -> None:
        self._name = name
        self._layout = layout
        self._splitter = splitter
        self._first_number = first_number
        self._trusts_quotes = trusts_quotes
        self._width = len(layout.first)
        # Rows of another width. They are a footer if no example follows.
        self._ragged: list[tuple[int, Record]] = []
        self.numbers = array("q")
        self.skipped: dict[Reason, array[int]] = defaultdict(lambda: array("q"))
        self.stray_quotes: list[int] = []

    def read(self) -> pa.Table:
        """The columns are named by their places."""
        blocks = []
        block: list[str] = []
        characters = 0
        for line in self._regular_lines():
            block.append(line)
            characters += len(line)
            if characters > _BLOCK_CHARACTERS:
                blocks.append(self._parsed(block))
                block = []
                characters = 0
        if block:
            blocks.append(self._parsed(block))
        if self._ragged and not blocks:
            raise self._ragged_error(*self._ragged[0])
        if not blocks:
            raise DataError(f"{self._name} has a header but no rows.")
        self.skipped[Reason.FOOTER].extend(number for number, _ in self._ragged)
        return pa.concat_tables(blocks)

    def _parsed(self, lines: list[str]) -> pa.Table:
        content = "".join(lines).encode()
        places = [str(place) for place in range(self._width)]
        return pyarrow.csv.read_csv(
            pa.py_buffer(content),
            pyarrow.csv.ReadOptions(
                use_threads=False, column_names=places, block_size=len(content) + 1
            ),
            pyarrow.csv.ParseOptions(
                delimiter=self._layout.separator, newlines_in_values=True
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(places, pa.string())),
        )

    def _regular_lines(self) -> Iterator[str]:
        separator = self._layout.separator
        is_regular_with_quotes = regular_line(separator, self._width).fullmatch
        # A line that has nothing else may be empty, and one that begins so a comment.
        padding = f'{separator} \t\r\n"\xa0\N{BOM}{_END_OF_FILE_MARK}'
        marks = self._width - 1
        for number, line in enumerate(self._splitter.lines(), self._first_number):
            if separator == SPACES or line.lstrip(padding)[:1] in ("", "#"):
                is_regular = False
            elif '"' in line:
                is_regular = bool(is_regular_with_quotes(line))
            else:
                is_regular = line.count(separator) == marks
            if not is_regular:
                cells = self._example_in(self._splitter.split(line), number)
                if cells is None:
                    continue
                line = as_line(cells, separator)
            if self._ragged:
                raise self._ragged_error(*self._ragged[0])
            self.numbers.append(number)
            yield line

    @cached_property
    def _most_cells(self) -> int:
        """More than the header's, if it is usual for a separator to end a row."""
        lengths = Counter(map(len, self._layout.below))
        fewest_rows = _USUAL_SHARE * lengths.total()
        usual = [length for length, rows in lengths.items() if rows >= fewest_rows]
        return max([self._width, *usual])

    @cached_property
    def _sample(self) -> Sample:
        rows = filter(self._layout.has_room_for, self._layout.below)
        return Sample(
            row
            for row in rows
            if len(row) <= self._most_cells and not self._may_be_comment(row)
        )

    @cached_property
    def _is_one_column_of_text(self) -> bool:
        if self._width > 1 or self._trusts_quotes:
            return False
        return not self._sample.holds_figures(0)

    def _may_be_comment(self, cells: list[str]) -> bool:
        """A row of the right width may well begin with `#1` or `#ff0000`."""
        if not self._layout.has_room_for(cells):
            return is_comment(cells)
        return self._width > 1 and (cells[0] + " ").startswith("# ")

    def _example_in(self, record: Record, number: int) -> list[str] | None:
        """The record's cells at the table's width, or None if it is no example."""
        cells = record.cells
        if len(record.lines) > 1 and not self._trusts_quotes:
            self._refuse_swallowed_rows(record, number)
        if record.lines[0].strip() == '""' and self._is_one_column_of_text:
            return cells  # as programs tell an empty message from an empty line
        if not extent(cells) or cells == [_END_OF_FILE_MARK]:
            self.skipped[Reason.EMPTY].append(number)
            return None
        if self._may_be_comment(cells) and self._is_prose(cells):
            self.skipped[Reason.COMMENT].append(number)
            return None
        if not self._has_width(cells):
            if not self._is_prose(cells) or len(self._ragged) == _MOST_FOOTER_ROWS:
                raise self._ragged_error(*[*self._ragged, (number, record)][0])
            self._ragged.append((number, record))
            return None
        if record.has_stray_quote:
            self.stray_quotes.append(number)
        return (cells + [""] * (self._width - len(cells)))[: self._width]

    def _has_width(self, cells: list[str]) -> bool:
        """Whether any cells too many or too few are only empty ones at the end."""
        if not self._layout.has_room_for(cells):
            return False
        if len(cells) <= self._most_cells:
            return True
        # A separator within a cell also makes a row longer, but shifts the rest.
        return not self._sample.has_surprise(cells)

    def _is_prose(self, cells: list[str]) -> bool:
        """Whether a row has nothing of an example, not even of a damaged one."""
        if self._layout.separator == SPACES and len(cells) != self._width:
            return is_comment(cells) or not any(map(is_number, cells))
        return not any(map(is_number, cells)) and not self._sample.count_fitting(cells)

    def _refuse_swallowed_rows(self, record: Record, number: int) -> None:
        """Two stray quotes can pair up, and make one cell of the rows between them."""
        rows: list[list[str]] = []
        for line in record.lines:
            cells = Splitter([line], self._layout.separator).split(line).cells
            if extent(cells):
                if not self._layout.has_room_for(cells) and len(rows) < 2:
                    return
                rows.append(cells)
        first = Sample(rows[:1])
        # One likeness, such as a house number after a line end, may be chance.
        fewest_fitting = 1 if len(rows) > 3 and self._width > 1 else 2
        alike = sum(
            self._layout.has_room_for(cells)
            and max(self._sample.count_fitting(cells), first.count_fitting(cells))
            >= fewest_fitting
            for cells in rows[1:]
        )
        if 2 * alike >= len(rows) > 1:
            raise DataError(
                f"A quote in row {number} of {self._name} is closed only"
                f" {len(record.lines) - 1:,} line(s) further down, and those lines look"
                f" like rows of their own: {_quoted(record)}. Remove the quote. If the"
                " cell really holds those lines, give the table as Parquet or as a"
                " workbook."
            )

    def _ragged_error(self, number: int, record: Record) -> DataError:
        first = "header" if self._layout.is_header else "first row"
        return DataError(
            f"Row {number} of {self._name} has {_count_of_cells(record)}, but the"
            f" {first} has {self._width:,}: {_quoted(record)}. Mend that row or remove"
            " it. If the header is on another row, give --header ROW."
        )


def _quoted(record: Record) -> str:
    return repr(record.lines[0].strip()[:_QUOTED_CHARACTERS])


def _count_of_cells(record: Record) -> str:
    count = len(record.cells)
    return "1 cell" if count == 1 else f"{count:,} cells"
