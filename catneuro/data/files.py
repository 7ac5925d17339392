"""Reading CSV and Parquet files.

A CSV's cells stay text, and its rows are numbered as in a spreadsheet.
"""

import codecs
import csv
import functools
import io
import itertools
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from catneuro.data.frames import plain_name
from catneuro.data.limits import require_size
from catneuro.data.rows import DataError

_SEPARATORS = ",;\t|"
_HEAD_LINES = 50
_BLOCK_BYTES = 1 << 22
_OTHER_FORMATS = {
    "a spreadsheet": (".xlsx", ".xls", ".ods", ".numbers"),
    "an archive": (".zip", ".7z", ".tar", ".xz"),
    "an image": (".png", ".jpg", ".jpeg", ".tif", ".tiff"),
    "an array": (".npy", ".npz"),
}


class _Header(NamedTuple):
    names: list[str]
    separator: str
    line: int


def read_table(
    path: Path, wanted: Collection[str], encoding: str = "utf-8"
) -> pd.DataFrame:
    """`wanted` are columns that the table should have: they tell its header from a
    title, and so its separator.
    """
    if not path.is_file():
        raise DataError(
            f"There is no table {path}." + " That is a folder." * path.is_dir()
        )
    for kind, suffixes in _OTHER_FORMATS.items():
        if path.suffix.lower() in suffixes:
            raise DataError(
                f"{path} is {kind}. Only tables saved as CSV (gzipped or not) or"
                " Parquet can be read."
            )
    try:
        codecs.lookup(encoding)
    except LookupError:
        raise DataError(
            f"There is no text encoding {encoding!r}. Try utf-8, utf-16 or cp1252."
        ) from None
    try:
        return (
            _parquet(path)
            if path.suffix.lower() in (".parquet", ".pq")
            else _csv(path, wanted, encoding)
        )
    except (UnicodeError, pa.ArrowException, csv.Error, OSError) as error:
        if isinstance(error, UnicodeError) or "UTF8" in str(error):
            raise DataError(
                f"{path} is not {encoding} text. Save it as UTF-8, or give its"
                " --encoding, such as cp1252 or utf-16."
            ) from error
        raise DataError(f"{path} cannot be read as a table: {error}") from error


def _parquet(path: Path) -> pd.DataFrame:
    with pyarrow.parquet.ParquetFile(path) as file:
        require_size(file.metadata.num_rows, len(file.schema_arrow))
        frame = file.read().to_pandas(self_destruct=True, split_blocks=True)
    frame = frame.reset_index() if any(frame.index.names) else frame
    return frame.set_axis(pd.RangeIndex(1, len(frame) + 1))


def _header(path: Path, wanted: Collection[str], encoding: str) -> _Header:
    """The first line, under any separator, with the most wanted names and then the most
    cells.
    """
    with io.TextIOWrapper(pa.input_stream(path), encoding, newline="") as text:
        lines = [
            line.removeprefix("\N{BOM}") for line in itertools.islice(text, _HEAD_LINES)
        ]
    if any("\0" in line for line in lines):
        raise UnicodeError
    headers = []
    for separator in _SEPARATORS:
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        headers += [
            _Header(names, separator, reader.line_num)
            for names in reader
            if "".join(names).strip()
        ]
    if not headers:
        raise DataError(f"{path} is empty.")
    keys = set(map(plain_name, wanted))

    def merit(header: _Header) -> tuple[int, int, int]:
        found = len(keys.intersection(map(plain_name, header.names)))
        filled = sum(any(map(str.isalpha, name)) for name in header.names)
        return found, filled, -header.line

    return max(headers, key=merit)


def _csv(path: Path, wanted: Collection[str], encoding: str) -> pd.DataFrame:
    header = _header(path, wanted, encoding)
    width = len(header.names)
    ragged = []
    require_size(0, width)

    def on_ragged(row: pyarrow.csv.InvalidRow) -> str:
        if row.text.strip(f" \t{header.separator}"):
            ragged.append(row)
        return "error" if ragged else "skip"

    places = [str(place) for place in range(width)]
    batches = []
    rows = 0
    reading = {
        "skip_rows": header.line,
        "column_names": places,
        "encoding": encoding,
        "block_size": _BLOCK_BYTES,
    }
    parsing = {
        "newlines_in_values": True,
        "ignore_empty_lines": False,
        "invalid_row_handler": on_ragged,
    }
    try:
        for batch in pyarrow.csv.open_csv(
            path,
            pyarrow.csv.ReadOptions(use_threads=False, **reading),
            pyarrow.csv.ParseOptions(delimiter=header.separator, **parsing),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(places, pa.string())),
        ):
            batches.append(batch)
            require_size(rows := rows + len(batch), width)
    except pa.ArrowInvalid as error:
        if ragged:
            raise DataError(
                f"Row {ragged[0].number} of {path} has {ragged[0].actual_columns}"
                f" cells, but the header on line {header.line} has {width}:"
                f" {ragged[0].text[:80]!r}. Mend that row or remove it."
            ) from None
        if "Empty CSV" not in str(error) and "Could not skip" not in str(error):
            raise
    if not rows:
        raise DataError(f"{path} has a header but no rows.")
    frame = _without_blanks(pa.Table.from_batches(batches), header)
    frame.attrs["semicolons"] = header.separator == ";"
    return frame


def _without_blanks(table: pa.Table, header: _Header) -> pd.DataFrame:
    """Spreadsheets save rows and columns that were only ever formatted.

    A row that repeats the header is one too.
    """
    filled = [
        pc.not_equal(pc.utf8_trim_whitespace(column), "") for column in table.columns
    ]
    heading = (
        pc.equal(column, name)
        for column, name in zip(table.columns, header.names, strict=True)
    )
    kept = pc.and_not(
        functools.reduce(pc.or_, filled), functools.reduce(pc.and_, heading)
    ).to_numpy()
    columns = [
        place
        for place, name in enumerate(header.names)
        if name.strip() or pc.any(filled[place]).as_py()
    ]
    frame = (
        (table if kept.all() else table.filter(kept))
        .select(columns)
        .to_pandas(types_mapper=pd.ArrowDtype)
    )
    frame.columns = pd.Index(
        [header.names[place].strip() or f"Unnamed: {place}" for place in columns]
    )
    frame.index = pd.Index(np.flatnonzero(kept) + header.line + 1)
    frame.attrs["skipped_rows"] = int((~kept).sum())
    return frame
