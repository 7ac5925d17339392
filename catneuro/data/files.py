"""From a table's file to a frame of rows. docs/reading.md states the rules."""

import zipfile
from collections.abc import Collection
from pathlib import Path

import pandas as pd
import pyarrow as pa

from catneuro.data.reading import formats
from catneuro.data.reading.columnar import read_feather, read_parquet
from catneuro.data.reading.delimited import read_delimited
from catneuro.data.reading.text import TextFile
from catneuro.data.reading.workbook import read_workbook
from catneuro.data.rows import DataError


def read_table(
    path: Path,
    wanted: Collection[str],
    encoding: str | None = None,
    *,
    sheet: str | None = None,
    header: int | None = None,
) -> pd.DataFrame:
    """Read a text file, a workbook, Parquet or Feather.

    Args:
        path: A file, or a folder of Parquet parts.
        wanted: Columns that the table should have. They tell its header from a title,
            and its sheet from the others.
        encoding: That of a text file. Default: UTF-8, UTF-16 or Windows-1252.
        sheet: The name of a workbook's sheet.
        header: The number of the header's row, or 0 if there is none. Default: found.

    Returns:
        A frame whose index is each row's number in the file. The cells of text files
        and workbooks stay text, and their frames have these `attrs`: `header_row` (0
        for none), `skipped_rows` (a count), `notes` (sentences for the user),
        `semicolons` (whether those separate the cells) and, if the file settles it,
        `decimal`.
    """
    if not path.exists():
        raise DataError(f"There is no table {path}.")
    suffix = path.suffix.lower()
    if sheet is not None and suffix not in formats.WORKBOOK:
        raise DataError(f"--sheet is for workbooks, and {path} is not one.")
    try:
        if path.is_dir() or suffix in formats.PARQUET:
            return read_parquet(path)
        if not path.is_file():
            raise DataError(f"{path} is a pipe or a device. Save the table to a file.")
        if suffix in formats.FEATHER:
            return read_feather(path)
        if suffix in formats.WORKBOOK:
            return read_workbook(path, wanted, sheet, header)
        formats.refuse_unread_suffix(path)
        return read_delimited(TextFile.open(path, encoding), wanted, header)
    except MemoryError as error:
        raise DataError(f"{path} does not fit in memory. Use a part of it.") from error
    except (pa.ArrowException, zipfile.BadZipFile, OSError) as error:
        raise DataError(f"{path} cannot be read as a table: {error}") from error
