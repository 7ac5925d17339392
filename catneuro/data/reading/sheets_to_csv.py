"""A program that saves a workbook's sheets as CSV files, under a cap on its memory.

calamine holds a sheet as a full grid, so one cell in the far corner of a tiny file can
ask for gigabytes, and a failed allocation ends the process. That is why it
runs apart. Its request and its answer are JSON, on standard input and output.
"""

import csv
import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

TOO_LARGE = 3
"""The exit status for a workbook that is past a limit."""
UNREADABLE = 4

_LARGEST_EXACT_INTEGER = 2**53


def _text(cell: Any) -> str:
    """Dates and times come out as in ISO 8601, and errors as Excel shows them."""
    if isinstance(cell, CellError):
        return cell.value
    is_whole = isinstance(cell, float) and cell.is_integer()
    if is_whole and abs(cell) <= _LARGEST_EXACT_INTEGER:
        return str(int(cell))
    return str(cell)


def _save(sheet: CalamineSheet, path: Path, most_bytes: int) -> bool:
    """Write the sheet from its first row on. Say whether any number has a fraction."""
    has_fractions = False
    characters = 0
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        for row in sheet.iter_rows(preserve_errors=True):
            has_fractions = has_fractions or any(
                isinstance(cell, float) and not cell.is_integer() for cell in row
            )
            characters += writer.writerow(map(_text, row))
            if characters > most_bytes:
                sys.exit(TOO_LARGE)
    return has_fractions


def _saved_sheets(
    workbook: CalamineWorkbook, request: dict[str, Any]
) -> Iterator[dict[str, Any]]:
    """The sheet that was asked for, or else every visible one, if it has any cell."""
    cells = 0
    bytes_left = request["most_bytes"]
    for place, about in enumerate(workbook.sheets_metadata):
        is_wanted = about.visible == SheetVisibleEnum.Visible
        if request["sheet"] is not None:
            is_wanted = about.name.casefold() == request["sheet"].casefold()
        if not is_wanted or about.typ != SheetTypeEnum.WorkSheet:
            continue
        sheet = workbook.get_sheet_by_index(place, load_merged_cells=False)
        if sheet.end is None:
            continue
        cells += (sheet.end[0] + 1) * sheet.width
        if cells > request["most_cells"]:
            sys.exit(TOO_LARGE)
        path = Path(request["folder"], f"{place}.csv")
        has_fractions = _save(sheet, path, bytes_left)
        bytes_left -= path.stat().st_size
        yield {"name": about.name, "path": str(path), "has_fractions": has_fractions}


def _cap_memory(most_bytes: int) -> None:
    """Only Linux both has this limit and enforces it."""
    if sys.platform == "linux":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        cap, _ = resource.getrlimit(resource.RLIMIT_AS)
        if cap == resource.RLIM_INFINITY or cap > most_bytes:
            resource.setrlimit(resource.RLIMIT_AS, (most_bytes, most_bytes))


def main() -> None:
    request = json.load(sys.stdin)
    _cap_memory(request["most_memory_bytes"])
    try:
        # From an open file, calamine goes by the content and not by the suffix.
        with Path(request["path"]).open("rb") as file:
            workbook = CalamineWorkbook.from_filelike(file)
        sheets = list(_saved_sheets(workbook, request))
    except MemoryError:
        sys.exit(TOO_LARGE)
    except CalamineError as error:
        print(error, file=sys.stderr)
        sys.exit(UNREADABLE)
    json.dump({"names": workbook.sheet_names, "sheets": sheets}, sys.stdout)


if __name__ == "__main__":
    main()
