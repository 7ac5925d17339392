"""A text file's rows as they were read for a run that began in format 1 or 2.

Such a run's splits are drawn again from its rows, so those must stay what they were,
with any total or second header among them. The file is known by its checksum and was
read once before, so nothing is checked here.
"""

import csv
import io
import itertools
from collections.abc import Collection
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from catneuro.data.files import read_table
from catneuro.data.frames import plain_name
from catneuro.data.reading.formats import PARQUET

_SEPARATORS = ",;\t|"
_HEAD_LINES = 50
_BLOCK_BYTES = 1 << 22


def former_frame(path: Path, targets: Collection[str], encoding: str) -> pd.DataFrame:
    """What `read_table` gave for this file in those releases."""
    if path.suffix.lower() in PARQUET:
        return read_table(path, targets)
    names, separator, line = _header(path, targets, encoding)
    places = [str(place) for place in range(len(names))]
    table = pyarrow.csv.read_csv(
        path,
        pyarrow.csv.ReadOptions(
            use_threads=False,
            block_size=_BLOCK_BYTES,
            skip_rows=line,
            column_names=places,
            encoding=encoding,
        ),
        pyarrow.csv.ParseOptions(
            delimiter=separator,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=lambda _: "skip",
        ),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(places, pa.string())),
    )
    is_empty = np.ones(len(table), bool)
    is_header = np.ones(len(table), bool)
    columns = {}
    for place, (name, cells) in enumerate(zip(names, table.columns, strict=True)):
        is_empty_cell = pc.equal(pc.utf8_trim_whitespace(cells), "").to_numpy()
        is_empty &= is_empty_cell
        is_header &= pc.equal(cells, name).to_numpy()
        if name.strip() or not is_empty_cell.all():
            columns[name.strip() or f"Unnamed: {place}"] = cells
    is_kept = ~is_empty & ~is_header
    frame = pa.table(columns).filter(is_kept).to_pandas(types_mapper=pd.ArrowDtype)
    frame.index = pd.Index(np.flatnonzero(is_kept) + line + 1)
    frame.attrs = {
        "skipped_rows": int((~is_kept).sum()),
        "semicolons": separator == ";",
    }
    return frame


def _header(
    path: Path, targets: Collection[str], encoding: str
) -> tuple[list[str], str, int]:
    """The names, separator and line number of the header.

    It was the first line with the most targets, and then the most cells with a letter.
    """
    with io.TextIOWrapper(pa.input_stream(path), encoding, newline="") as text:
        head = itertools.islice(text, _HEAD_LINES)
        lines = [line.removeprefix("\N{BOM}") for line in head]
    keys = set(map(plain_name, targets))
    candidates = []
    for separator in _SEPARATORS:
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        for names in reader:
            if "".join(names).strip():
                found = len(keys.intersection(map(plain_name, names)))
                words = sum(any(map(str.isalpha, name)) for name in names)
                merit = (found, words, -reader.line_num)
                candidates.append((merit, (names, separator, reader.line_num)))
    return max(candidates, key=lambda candidate: candidate[0])[1]
