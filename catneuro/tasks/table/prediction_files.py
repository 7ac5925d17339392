"""Writing predictions in the format that a file's name says, and over no other file."""

import json
import math
import os
import re
from pathlib import Path
from typing import Any, BinaryIO

import pandas as pd
import pyarrow as pa

from catneuro.data.reading.formats import FEATHER, PARQUET
from catneuro.runs.errors import RunError
from catneuro.runs.files import digest, replacing, write_bytes

_RECORD_VERSION = 1
_SEPARATORS = {".csv": ",", ".txt": ",", "": ",", ".tsv": "\t"}
_JSON = (".json", ".jsonl")
# A spreadsheet runs a cell that begins so, unless it is a number.
_FORMULA = re.compile(r"(?![+-]?[\d.,]*([eE][+-]?\d+)?%?\Z)(\s*[=+\-@]|[\t\r\n])")


class PredictionFile:
    """A file for one model's predictions on one table.

    A hidden record beside it has its checksum and says what it was made from. So the
    same command can run again and replace it, while any other file is refused, as is
    this one once it has been edited.

    Args:
        path: Its suffix gives the format.
        model: The model's file or run folder.
        table: The table's file.

    Example:
        >>> file = PredictionFile(Path("p.tsv"), Path("runs/churn"), Path("new.csv"))
        >>> file.write(result)
    """

    def __init__(self, path: Path, model: Path, table: Path) -> None:
        self._path = path
        self._is_gzip = path.suffix.lower() == ".gz"
        self._suffix = (Path(path.stem) if self._is_gzip else path).suffix.lower()
        known = [*_SEPARATORS, *_JSON]
        if not self._is_gzip:
            known += [*PARQUET, *FEATHER]
        if self._suffix not in known:
            raise RunError(
                f"Predictions cannot be written as {path.name}. End the name with .csv,"
                " which spreadsheets open, or with .tsv, .json, .jsonl, .parquet or"
                " .feather. The first four may be followed by .gz."
            )
        self._record = path.parent / f".{path.name}.catneuro"
        model = model / "model.onnx" if model.is_dir() else model
        self._origin = {"model": self._place(model), "table": self._place(table)}
        self._require_free()

    def _place(self, source: Path) -> str:
        """The same after a whole project has been moved."""
        folder = self._path.parent.absolute()
        source = source.absolute()
        if source.drive != folder.drive:
            return source.as_posix()
        return Path(os.path.relpath(source, folder)).as_posix()

    def _record_of(self, content: Path) -> dict[str, Any]:
        return {"version": _RECORD_VERSION, "sha256": digest(content), **self._origin}

    def _require_free(self) -> None:
        path = self._path
        if path.is_symlink() or (path.exists() and not path.is_file()):
            raise RunError(f"{path} already exists. Choose another name for --out.")
        if not path.exists() or not path.stat().st_size:
            return
        try:
            is_own = json.loads(self._record.read_bytes()) == self._record_of(path)
        except (FileNotFoundError, ValueError):
            is_own = False
        if not is_own:
            raise RunError(
                f"{path} already exists, and is not this model's unchanged predictions"
                " for this table. Remove it, or choose another name."
            )

    def write(self, result: pd.DataFrame) -> None:
        self._require_free()
        self._path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(self._path) as scratch:
            with pa.output_stream(scratch, "gzip" if self._is_gzip else None) as file:
                self._write_to(file, result)
            record = self._record_of(scratch)
        write_bytes(self._record, json.dumps(record).encode())

    def _write_to(self, file: BinaryIO, result: pd.DataFrame) -> None:
        if self._suffix in PARQUET:
            result.to_parquet(file, index=False)
        elif self._suffix in FEATHER:
            result.to_feather(file)
        elif self._suffix in _JSON:
            columns = as_lists(result)
            rows = zip(*columns.values(), strict=True)
            lines = [json.dumps(dict(zip(columns, row, strict=True))) for row in rows]
            if self._suffix == ".json":
                lines = ["[", ",\n".join(lines), "]"]
            file.write(("\n".join(lines) + "\n").encode())
        else:
            file.write(as_delimited(result, _SEPARATORS[self._suffix]).encode())


def as_delimited(result: pd.DataFrame, separator: str = ",") -> str:
    """CSV text, in which no cell and no name is a formula to a spreadsheet."""
    safe = result.copy(deep=False)
    for name in result.select_dtypes(exclude="number"):
        safe[name] = result[name].astype(object).map(_as_text)
    safe.columns = pd.Index(map(_as_text, result.columns))
    return safe.to_csv(sep=separator, index=False, lineterminator="\n")


def _as_text(cell: Any) -> Any:
    if not isinstance(cell, str):
        return cell
    # Python's writer would leave a lone carriage return unquoted, to begin a new row.
    text = re.sub(r"\r(?!\n)", "\n", cell)
    return f"'{text}" if _FORMULA.match(text) else text


def as_lists(result: pd.DataFrame) -> dict[str, list[Any]]:
    """Each column as JSON holds it: with null where missing, and dates as text."""
    return {
        str(name): list(map(_as_json, column.tolist()))
        for name, column in result.items()
    }


def _as_json(cell: Any) -> Any:
    if pd.isna(cell) is True:
        return None
    if isinstance(cell, float) and math.isinf(cell):
        return str(cell)
    return cell if isinstance(cell, str | int | float) else str(cell)
