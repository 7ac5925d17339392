"""Finding a text file's separator and header in its first lines."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from catneuro.data.frames import plain_name
from catneuro.data.reading.records import SPACES, Splitter
from catneuro.data.reading.sample import (
    SAMPLE_ROWS,
    Sample,
    count_filled,
    extent,
    is_number,
)

SEPARATORS = (",", ";", "\t", "|", SPACES)

_HEAD_LINES = 2000
_HEAD_CHARACTERS = 1 << 19
_FEWEST_HEAD_LINES = 8
_NAME_BY_PLACE = re.compile(r"x\d+")

Rows = dict[int, list[str]]
"""The records that are not empty, by their places among all records."""


def names_by_place(width: int) -> list[str]:
    """The names of the columns of a file that has no header."""
    return [f"x{place}" for place in range(width)]


def is_name_by_place(name: str) -> bool:
    return bool(_NAME_BY_PLACE.fullmatch(name))


def is_comment(cells: Sequence[str]) -> bool:
    return cells[0].startswith("#")


@dataclass(frozen=True)
class Layout:
    """Where a table begins in a text file, and how its cells are separated.

    Args:
        separator: One of `SEPARATORS`.
        start: How many records lie above the table.
        first: The cells of the table's first record.
        is_header: Whether those are the names of the columns.
        below: The records after the first that are not empty, as far as they were read.
        found: How many of the wanted names the header has.

    Example:
        >>> layout = find_layout(["Sales\\n", "day;sold\\n", "1;20\\n"], ["sold"])
        >>> layout.separator, layout.start, layout.first
        (';', 1, ['day', 'sold'])
    """

    separator: str
    start: int
    first: list[str]
    is_header: bool
    below: list[list[str]]
    found: int

    @cached_property
    def fewest_cells(self) -> int:
        """A row may leave out the cells under the header's empty end."""
        return extent(self.first) if self.is_header else len(self.first)

    def has_room_for(self, cells: Sequence[str]) -> bool:
        return len(cells) >= self.fewest_cells and extent(cells) <= len(self.first)

    def merit(self) -> tuple[int, ...]:
        """Higher for the likelier separator."""
        rows = self.below[:SAMPLE_ROWS]
        agrees = 2 * sum(map(self.has_room_for, rows)) >= len(rows)
        splits = len(self.first) > 1
        if self.separator == SPACES and not (splits and agrees):
            return (-1,)
        # Without a name to go by, `1,5;2,5` is two numbers, not three cells.
        numbers = 0
        if splits and not self.found:
            numbers = sum(map(is_number, rows[0] if rows else self.first))
        return (
            self.found,
            splits and agrees,
            splits,
            agrees,
            # Under a lone name, a comma in a message separates nothing.
            not splits and all(map(self.has_room_for, self.below)),
            numbers,
            self.separator != SPACES,
            count_filled(self.first),
        )


def head_of(lines: Iterable[str]) -> list[str]:
    """The lines in which a header is looked for."""
    head = []
    characters = 0
    for line in lines:
        head.append(line)
        characters += len(line)
        is_enough = characters > _HEAD_CHARACTERS and len(head) >= _FEWEST_HEAD_LINES
        if is_enough or len(head) == _HEAD_LINES:
            break
    return head


def find_layout(
    head: Sequence[str],
    wanted: Collection[str],
    has_header: bool | None = None,
    separators: Sequence[str] = SEPARATORS,
) -> Layout | None:
    """The likeliest layout, or None if the lines are empty.

    If `has_header` is given, the table begins with the first record that is not empty.
    """
    keys = set(map(plain_name, wanted))
    layouts = []
    for separator in separators:
        records = Splitter(head, separator).records()
        rows = {
            start: record.cells
            for start, record in enumerate(records)
            if extent(record.cells)
        }
        if rows:
            layouts.append(_layout(rows, separator, keys, has_header))
        elif separator != SPACES:
            return None
    return max(layouts, key=Layout.merit)


def _layout(
    rows: Rows, separator: str, keys: set[str], has_header: bool | None
) -> Layout:
    cells = {cell for row in rows.values() for cell in row}
    wanted_cells = {cell for cell in cells if _could_be_among(cell, keys)}
    found = {start: len(wanted_cells.intersection(row)) for start, row in rows.items()}
    if has_header is not None:
        start = min(rows)
    else:
        start, has_header = _table_start(rows, found, wanted_cells, keys)

    first = rows[start]
    if has_header and separator == SPACES and first[0] == "#" and len(first) > 1:
        first = first[1:]  # as numpy.savetxt writes a header
    names_found = found[start] if has_header else 0
    return Layout(separator, start, first, has_header, _below(rows, start), names_found)


def _table_start(
    rows: Rows, found: dict[int, int], wanted_cells: set[str], keys: set[str]
) -> tuple[int, bool]:
    """The place of the table's first record, and whether that is a header."""
    if most_found := max(found.values()):
        candidates = [start for start in rows if found[start] == most_found]
        start = _header_among(candidates, rows, wanted_cells)
        row = rows[start]
        sample = _sample_below(rows, start)
        is_word = not all(map(is_number, wanted_cells))
        is_name = is_word and not _has_as_label(row, wanted_cells, sample)
        if most_found > 1 or is_name or not _is_example(row, sample):
            return start, True
    start = _first_below_titles(rows)
    sample = _sample_below(rows, start)
    if keys and all(map(is_name_by_place, keys)):
        return start, _is_plainly_header(rows[start], sample)
    return start, not _is_example(rows[start], sample)


def _could_be_among(cell: str, keys: set[str]) -> bool:
    """As `plain_name(cell) in keys`, but quick for the many cells that are numbers."""
    if cell.isascii() and is_number(cell):
        return cell.strip().lower() in keys
    return plain_name(cell) in keys


def _below(rows: Rows, start: int) -> list[list[str]]:
    return [row for place, row in rows.items() if place > start]


def _sample_below(rows: Rows, start: int) -> Sample:
    """Without any repetition of the record itself."""
    return Sample(row for row in _below(rows, start) if row != rows[start])


def _header_among(candidates: list[int], rows: Rows, wanted_cells: set[str]) -> int:
    """The first record that has the wanted names, unless it is only a title.

    A title gives way to a fuller record, or to one that an empty row sets apart with
    no example before it. It never gives way to an example whose label happens to be the
    name of its column.
    """

    def merit(start: int) -> tuple[int, bool]:
        # The first name is often left empty, over the rows' own names.
        fullness = -1 if is_comment(rows[start]) else count_filled(rows[start][1:])
        return fullness, start - 1 not in rows and start != candidates[0]

    first = candidates[0]
    best = max(candidates, key=merit)
    if best == first:
        return first
    sample = _sample_below(rows, best)
    is_label = _has_as_label(rows[best], wanted_cells, sample)
    width = len(rows[best])
    between = [row for start, row in rows.items() if first < start < best]
    follows_example = any(2 * sample.count_fitting(row) > width for row in between)
    is_repeated = rows[best] == rows[first]
    if is_label or is_repeated or follows_example or _is_example(rows[best], sample):
        return first
    return best


def _has_as_label(row: list[str], wanted_cells: set[str], below: Sample) -> bool:
    """Whether a wanted name in this row comes again further down its column."""
    return any(
        cell in wanted_cells and cell in below.column(place)
        for place, cell in enumerate(row)
    )


def _first_below_titles(rows: Rows) -> int:
    """The first record that is neither a comment nor a few words."""
    later_half = list(rows.values())[len(rows) // 2 :]
    usual_extent = Counter(map(extent, later_half)).most_common(1)[0][0]
    sample = Sample(later_half)
    for start, row in rows.items():
        is_short = 2 * count_filled(row) <= usual_extent
        has_data = any(map(is_number, row)) or sample.count_fitting(row)
        is_title = is_short and not has_data
        is_prose = is_comment(row) and (len(row) != usual_extent or row[0][1:2] == " ")
        if not is_title and not is_prose:
            return start
    return min(rows)


def _is_plainly_header(row: list[str], below: Sample) -> bool:
    """It has words where the rest has none, or counts the columns as pandas does."""
    names = [cell.strip() for cell in row if cell.strip()]
    counts = len(names) > 1 and names == [str(place) for place in range(len(names))]
    return counts or below.has_word_over_figures(row) or below.is_remark(row)


def _is_example(row: list[str], below: Sample) -> bool:
    """Whether a row is data, although numbers such as years can be names."""
    if _is_plainly_header(row, below):
        return False
    numbers = [cell.strip() for cell in row if is_number(cell)]
    if below.share_of_words_fitting(row) > (0 if numbers else 0.5):
        return True
    if len(set(numbers)) < len(numbers):
        return True
    if not all(map(str.isdigit, numbers)) and not _are_in_order(numbers):
        return True
    recurring = sum(cell in below.column(place) for place, cell in enumerate(row))
    return len(numbers) == count_filled(row) and 2 * recurring > len(numbers)


def _are_in_order(numbers: list[str]) -> bool:
    """Whether they rise or fall, as the wavelengths over a spectrum do."""
    try:
        values = [float(number.rstrip("%").replace(",", ".")) for number in numbers]
    except ValueError:
        return False
    return values in (sorted(values), sorted(values, reverse=True))
