"""Predicting for a file with a table's finished model."""

import re
import sys
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from catneuro.data.files import read_table
from catneuro.data.frames import listed, skipped_rows
from catneuro.data.spelling import DateOrder, Decimal
from catneuro.export.table_model import load
from catneuro.runs.files import replacing, require_new_file
from catneuro.runs.progress import console

_FORMULA = re.compile(r"(?![+-]?[\d.,]*$)[=+\-@\t\r]")


def _as_text(cell: Any) -> Any:
    """A spreadsheet would run a label that begins like a formula."""
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def _is_own_output(path: Path, columns: list[str]) -> bool:
    try:
        earlier = (
            pd.read_parquet(path)
            if path.suffix == ".parquet"
            else pd.read_csv(path, nrows=0)
        )
    except (ValueError, OSError):
        return path.is_file() and not path.stat().st_size
    return list(earlier.columns) == columns


def predictions(
    model_path: Path,
    table: Path,
    encoding: str,
    decimal: Decimal | None,
    dates: DateOrder | None,
) -> pd.DataFrame:
    """A row for each of the table's, in order: the label and each class's probability,
    or the values.
    """
    model = load(model_path)
    frame = read_table(table, model.columns, encoding)
    target = model.schema.target
    values = model.read(frame, decimal, dates)
    for note in skipped_rows(frame):
        console.print(note)
    for column in model.schema.encoding.categories:
        if unknown := [
            each
            for each in values[column.name].unique()
            if column.known_as(each) not in column.codes
        ]:
            console.print(
                f"In {column.name!r}, training saw too little or nothing of:"
                f" {listed(unknown)}."
            )
    outputs = model.run(values)
    if target.classes:
        result = pd.DataFrame(
            outputs.astype(np.float32),
            columns=[f"probability_{each}" for each in target.classes],
        )
        result.insert(0, "prediction", model.classes_[outputs.argmax(1)])
    else:
        result = pd.DataFrame(
            outputs, columns=[f"prediction_{each}" for each in target.names]
        )
        result = (
            result.set_axis(["prediction"], axis=1)
            if len(target.names) == 1
            else result
        )
    return result


def write_predictions(result: pd.DataFrame, out: Path | None) -> None:
    """As CSV on standard output, or to a file.

    Of existing files, only earlier predictions are replaced.
    """
    if out and not _is_own_output(out, list(result.columns)):
        require_new_file(out)
    if out and out.suffix == ".parquet":
        with replacing(out) as scratch:
            result.to_parquet(scratch, index=False)
        return
    result = result.assign(
        **{
            name: result[name].map(_as_text)
            for name in result.select_dtypes(exclude="number")
        }
    )
    if out is None:
        result.to_csv(sys.stdout, index=False, lineterminator="\n")
        return
    with replacing(out) as scratch:
        result.to_csv(
            scratch, index=False, compression="gzip" if out.suffix == ".gz" else None
        )
