"""Reading CSV and its kin: the layout, the body, then the rows that are no examples."""

from collections.abc import Callable, Collection, Sequence
from itertools import islice

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from catneuro.data import limits
from catneuro.data.reading.body import Body
from catneuro.data.reading.formats import refuse_unread_text
from catneuro.data.reading.layout import (
    SEPARATORS,
    Layout,
    find_layout,
    head_of,
    names_by_place,
)
from catneuro.data.reading.records import Splitter
from catneuro.data.reading.sample import SAMPLE_COLUMNS, SAMPLE_ROWS, Sample
from catneuro.data.reading.skipped import Reason, Skipped, named_rows
from catneuro.data.reading.text import SPARE_LINES, WINDOWS, TextFile, not_text
from catneuro.data.reading.totals import total_rows
from catneuro.data.rows import DataError

_MOST_SECOND_HEADERS = 3
_MOST_FOOTERS = 20


def layout_of(
    file: TextFile, wanted: Collection[str], header: int | None, is_sheet: bool = False
) -> Layout | None:
    """The layout from the row `header` on, or None if there is nothing."""
    head = head_of(islice(file.lines(), _lines_above(header), None))
    if head and "\0" in head[0]:
        raise not_text(file.name, "UTF-8, UTF-16 or Windows-1252")
    refuse_unread_text(file.name, "".join(head))
    has_header = None if header is None else header > 0
    return find_layout(head, wanted, has_header, [","] if is_sheet else SEPARATORS)


def _lines_above(header: int | None) -> int:
    return min(header - 1, limits.MAX_ROWS) if header else 0


def read_delimited(
    file: TextFile, wanted: Collection[str], header: int | None, is_sheet: bool = False
) -> pd.DataFrame:
    """The file's frame, as `read_table` describes it.

    `is_sheet` says that the file is a workbook's sheet, which we wrote as CSV.
    """
    layout = layout_of(file, wanted, header, is_sheet)
    if layout is None:
        where = f" from row {header} on" if header else ""
        raise DataError(f"{file.name} is empty{where}.")
    limits.require_size(file.line_ends - SPARE_LINES, len(layout.first))

    lines = islice(file.lines(), _lines_above(header), None)
    splitter = Splitter(lines, layout.separator)
    above = _lines_above(header) + layout.start
    for _ in islice(splitter.records(), layout.start + layout.is_header):
        pass
    body = Body(file.name, layout, splitter, above + layout.is_header + 1, is_sheet)
    table = body.read()
    limits.require_size(table.num_rows, table.num_columns)

    skipped: Skipped = {Reason.TITLE: range(1, above + 1), **body.skipped}
    numbers = np.array(body.numbers)
    for reason, rule in _RULES.items():
        if places := rule(table, layout):
            skipped[reason] = sorted([*skipped.get(reason, []), *numbers[places]])
            table = _without(table, places)
            numbers = np.delete(numbers, places)
        if not table.num_rows:
            raise DataError(f"{file.name} has a header but no rows.")

    frame = _named(table, layout)
    frame.index = pd.Index(numbers)
    frame.attrs = {
        "header_row": above + 1 if layout.is_header else 0,
        "skipped_rows": sum(map(len, skipped.values())),
        "semicolons": layout.separator == ";",
        "notes": _notes(file, skipped, body.stray_quotes),
    }
    return frame


def _repeated_headers(table: pa.Table, layout: Layout) -> list[int]:
    """Files that were joined keep their headers. Numbers as names may be data too."""
    names = [name.strip() for name in layout.first]
    if not layout.is_header or not any(map(str.isalpha, "".join(names))):
        return []
    places = np.arange(table.num_rows)
    for column, name in zip(table.columns, names, strict=True):
        cells = column if len(places) == len(column) else column.take(places)
        places = places[pc.equal(pc.utf8_trim(cells, " \t\N{BOM}"), name).to_numpy()]
        if not len(places):
            break
    return places.tolist()


def _rows(table: pa.Table) -> list[Sequence[str]]:
    columns = table.columns[:SAMPLE_COLUMNS]
    return list(zip(*(column.to_pylist() for column in columns), strict=True))


def _count_remarks(rows: list[Sequence[str]], most: int) -> int:
    """How many of the first rows are about the rest, which must be most of the rows."""
    most = min(most, (len(rows) - 1) // 2)
    sample = Sample(rows[most:])
    count = 0
    while count < most and sample.is_remark(rows[count]):
        count += 1
    return count


def _second_headers(table: pa.Table, layout: Layout) -> list[int]:
    """A survey's questions, or a row of units."""
    if not layout.is_header:
        return []
    return list(range(_count_remarks(_rows(table[:SAMPLE_ROWS]), _MOST_SECOND_HEADERS)))


def _footers(table: pa.Table, _: Layout) -> list[int]:
    """A spreadsheet pads a note below the table to the table's width."""
    last_rows = _rows(table[-min(SAMPLE_ROWS, table.num_rows) :])
    count = _count_remarks(last_rows[::-1], _MOST_FOOTERS)
    return list(range(table.num_rows - count, table.num_rows))


# Each finds the places of such rows among those that the rules before it left.
_RULES: dict[Reason, Callable[[pa.Table, Layout], list[int]]] = {
    Reason.REPEATED_HEADER: _repeated_headers,
    Reason.SECOND_HEADER: _second_headers,
    Reason.FOOTER: _footers,
    Reason.TOTAL: lambda table, _: total_rows(table),
}


def _without(table: pa.Table, places: list[int]) -> pa.Table:
    is_kept = np.ones(table.num_rows, bool)
    is_kept[places] = False
    kept = np.flatnonzero(is_kept)
    if len(kept) and kept[-1] - kept[0] + 1 == len(kept):
        return table.slice(kept[0], len(kept))  # which copies nothing
    return table.filter(is_kept)


def _named(table: pa.Table, layout: Layout) -> pd.DataFrame:
    """Spreadsheets save columns that were only ever formatted: those are left out."""
    names = dict(enumerate(names_by_place(table.num_columns)))
    if layout.is_header:
        names = {
            place: name.strip() or f"Unnamed: {place}"
            for place, name in enumerate(layout.first)
            if name.strip() or _has_text(table.column(place))
        }
    frame = table.select(list(names)).to_pandas(types_mapper=pd.ArrowDtype)
    frame.columns = pd.Index(names.values())
    return frame


def _has_text(column: pa.ChunkedArray) -> bool:
    return pc.any(pc.not_equal(pc.utf8_trim_whitespace(column), "")).as_py()


def _notes(
    file: TextFile, skipped: Skipped, stray_quotes: list[int]
) -> tuple[str, ...]:
    notes = []
    if file.encoding == WINDOWS:
        notes.append(f"Read {file.name} as Windows-1252 text.")
    if stray_quotes:
        notes.append(
            f"A quote in {named_rows(stray_quotes)} is never closed, so it was read as"
            " part of its cell."
        )
    parts = [
        f"{named_rows(skipped[reason])} ({reason.value})"
        for reason in Reason
        if skipped.get(reason)
    ]
    if parts:
        count = sum(map(len, skipped.values()))
        rows = "1 row" if count == 1 else f"{count:,} rows"
        notes.append(f"Skipped {rows} of {file.name}: {'; '.join(parts)}.")
    return tuple(notes)
