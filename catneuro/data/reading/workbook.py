"""Reading a workbook: a sheet is saved as CSV, and is then read as any text file is."""

import json
import subprocess
import sys
import tempfile
import zipfile
import zlib
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from catneuro.data import limits
from catneuro.data.frames import listed
from catneuro.data.reading import sheets_to_csv
from catneuro.data.reading.delimited import layout_of, read_delimited
from catneuro.data.reading.layout import Layout
from catneuro.data.reading.sample import Sample
from catneuro.data.reading.text import TextFile
from catneuro.data.rows import DataError


class _Sheet(NamedTuple):
    name: str
    file: TextFile
    has_fractions: bool


def read_workbook(
    path: Path, wanted: Collection[str], sheet: str | None, header: int | None
) -> pd.DataFrame:
    """The sheet of that name, or else the one visible sheet with the wanted columns."""
    _check_archive(path)
    with tempfile.TemporaryDirectory() as folder:
        sheets = _sheets(path, sheet, folder)
        chosen = _chosen(path, sheets, wanted, header)
        frame = read_delimited(chosen.file, wanted, header, is_sheet=True)
    note = f"Read the sheet {chosen.name!r} of {path}."
    frame.attrs["notes"] = (note, *frame.attrs["notes"])
    if chosen.has_fractions:
        frame.attrs["decimal"] = "."
    return frame


def _check_archive(path: Path) -> None:
    """All workbooks but the old .xls are zip archives."""
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            expanded_bytes = sum(member.file_size for member in archive.infolist())
            if expanded_bytes > limits.MAX_EXPANDED_BYTES:
                raise _too_large(path)
            try:
                # This also finds a member that is longer than it says.
                damaged = archive.testzip()
            except (RuntimeError, EOFError, zlib.error) as error:
                raise _unreadable(path, str(error)) from error
        if damaged:
            raise _unreadable(path, f"its part {damaged!r} is damaged")


def _too_large(path: Path) -> DataError:
    return DataError(
        f"{path} is past the limits for a workbook: {limits.MAX_WORKBOOK_CELLS:,} cells"
        f" with the empty ones between, {limits.MAX_EXPANDED_BYTES >> 20} MiB when"
        f" unpacked and {limits.MAX_WORKBOOK_MEMORY_BYTES >> 20:,} MiB of memory. Save"
        " the table alone as CSV."
    )


def _unreadable(path: Path, cause: str) -> DataError:
    return DataError(
        f"{path} cannot be read as a workbook: {cause}. Open it in a spreadsheet, and"
        " save it as CSV or as a workbook without a password."
    )


def _converted(path: Path, sheet: str | None, folder: str) -> dict[str, Any]:
    request = {
        "path": str(path),
        "sheet": sheet,
        "folder": folder,
        "most_cells": limits.MAX_WORKBOOK_CELLS,
        "most_bytes": limits.MAX_EXPANDED_BYTES,
        "most_memory_bytes": limits.MAX_WORKBOOK_MEMORY_BYTES,
    }
    done = subprocess.run(
        [sys.executable, "-P", sheets_to_csv.__file__],
        input=json.dumps(request),
        capture_output=True,
        text=True,
        errors="replace",
    )
    if done.returncode == 0:
        return json.loads(done.stdout)
    is_vast = "memory allocation" in done.stderr or "Cell limit" in done.stderr
    if is_vast or done.returncode == sheets_to_csv.TOO_LARGE:
        raise _too_large(path)
    last_line = done.stderr.strip().rpartition("\n")[2]
    raise _unreadable(path, last_line or "its reader was ended")


def _sheets(path: Path, name: str | None, folder: str) -> list[_Sheet]:
    answer = _converted(path, name, folder)
    if not answer["sheets"]:
        which = "visible sheet" if name is None else f"sheet {name!r}"
        raise DataError(
            f"{path} has no {which} with any cell. Its sheets are"
            f" {listed(answer['names'])}; name one with --sheet."
        )
    sheets = []
    for each in answer["sheets"]:
        file = TextFile.open(Path(each["path"]), "utf-8")
        file = replace(file, name=f"{path} (sheet {each['name']!r})")
        sheets.append(_Sheet(each["name"], file, each["has_fractions"]))
    return sheets


def _chosen(
    path: Path, sheets: list[_Sheet], wanted: Collection[str], header: int | None
) -> _Sheet:
    """A glossary has the names too, but further down and with no figures below."""
    if len(sheets) == 1:
        return sheets[0]
    merits = {}
    for sheet in sheets:
        layout = layout_of(sheet.file, wanted, header, is_sheet=True)
        if layout and layout.found and layout.below:
            merits[sheet] = (layout.found, layout.start == 0 or _has_figures(layout))
    best = [sheet for sheet in merits if merits[sheet] == max(merits.values())]
    if len(best) == 1:
        return best[0]
    names = listed([sheet.name for sheet in best or sheets])
    columns = listed(list(wanted))
    cause = f"{names} each have {columns}" if best else f"none of {names} has {columns}"
    raise DataError(f"{path} has several sheets, and {cause}. Name one with --sheet.")


def _has_figures(layout: Layout) -> bool:
    return Sample(layout.below).has_word_over_figures(layout.first)
