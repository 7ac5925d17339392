"""Which files are tables, by their suffixes in any letter case."""

import re
from pathlib import Path

from catneuro.data.rows import DataError

TEXT = (".csv", ".tsv", ".tab", ".psv", ".txt", ".data", ".dat")
COMPRESSION = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".lz4": "lz4"}
WORKBOOK = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
PARQUET = (".parquet", ".pq")
FEATHER = (".feather", ".arrow")

SAVE_AS = "Save the table as CSV, Parquet or an Excel workbook."

_UNREAD_TABLES = {
    "JSON": (".json", ".jsonl", ".ndjson"),
    "an ARFF file, from Weka or OpenML": (".arff",),
    "a Numbers document": (".numbers",),
    "a statistics program's file": (".sav", ".dta", ".sas7bdat", ".rds", ".rdata"),
    "a database": (".db", ".sqlite", ".duckdb"),
}
_UNREAD_OTHERS = {
    "an archive, which must be unpacked first": (".zip", ".7z", ".tar", ".tgz", ".xz"),
    "an image": (".png", ".jpg", ".jpeg", ".tif", ".tiff"),
    "an array": (".npy", ".npz"),
    "a document": (".pdf", ".doc", ".docx"),
    "a pickle, which could run any code": (".pkl", ".pickle"),
}
_UNREAD_OPENINGS = {
    "JSON": r'\s*(\[\s*)?\{\s*"[^"\n]*"\s*:|\s*\[\s*\[',
    "an ARFF file, from Weka or OpenML": r"(?i)(\s*+%[^\r\n]*+)*+\s*@relation\s",
    "HTML or XML": r"(?i)\s*<(!doctype|html|table|\?xml)\b",
    "a Git LFS pointer, not the data": r"version https://git-lfs",
}


def parquet_parts(folder: Path) -> list[Path]:
    """The Parquet files under a folder, with `part-2` before `part-10`.

    Writers mark what is not data, such as `_SUCCESS`, with a leading `_` or `.`.
    """
    parts = []
    for path in folder.rglob("*"):
        steps = path.relative_to(folder).parts
        is_marked = any(step.startswith(("_", ".")) for step in steps)
        if path.suffix.lower() in PARQUET and path.is_file() and not is_marked:
            parts.append(path)
    return sorted(parts, key=_with_padded_numbers)


def _with_padded_numbers(path: Path) -> str:
    return re.sub(r"\d+", lambda number: number[0].zfill(20), path.as_posix())


def is_table(path: Path) -> bool:
    """Whether a path is meant as a table, be it one that is read or not."""
    if path.is_dir():
        return bool(parquet_parts(path))
    groups = (TEXT, COMPRESSION, WORKBOOK, PARQUET, FEATHER, *_UNREAD_TABLES.values())
    return any(path.suffix.lower() in suffixes for suffixes in groups)


def refuse_unread_suffix(path: Path) -> None:
    """Say what a file is, if its name shows a format that is not read."""
    inner = Path(path.stem) if path.suffix.lower() in COMPRESSION else path
    for kind, suffixes in (_UNREAD_TABLES | _UNREAD_OTHERS).items():
        if inner.suffix.lower() in suffixes:
            raise DataError(f"{path} is {kind}. {SAVE_AS}")


def refuse_unread_text(name: str, opening: str) -> None:
    """Say what a text file is, if its first lines show a format that is not read."""
    for kind, pattern in _UNREAD_OPENINGS.items():
        if re.match(pattern, opening):
            raise DataError(f"{name} is {kind}. {SAVE_AS}")
