"""Reading a table that lists files of sound or pictures, and their labels."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from catneuro.data.cells import Form
from catneuro.data.frames import find_columns, listed, plain_name
from catneuro.data.roles import resolved
from catneuro.data.rows import DataError
from catneuro.data.signals.examples import PART_NAMES, Examples, Request
from catneuro.data.signals.labels import cells_of
from catneuro.data.signals.media import SUFFIXES, read_media
from catneuro.data.signals.speakers import subject_columns

_TRIED_ROWS = 20
_PART_COLUMNS = ("split", "part", "set", "subset", "partition")


def _texts(column: pd.Series) -> pd.Series:
    return column.astype(object).where(column.notna(), "").map(str).str.strip()


def _base(table: Path, names: pd.Series) -> Path | None:
    """The folder from which the paths start, if any of the first files is there."""
    folder = table.parent
    beside = sorted(each for each in folder.iterdir() if each.is_dir())
    for base in (folder, folder / table.stem, Path(), *beside):
        if any((base / name).is_file() for name in names[:_TRIED_ROWS]):
            return base
    return None


def _paths_in(column: pd.Series) -> pd.Series:
    return _texts(column).str.replace("\\", "/")


def path_column(table: Path, frame: pd.DataFrame, request: Request) -> str | None:
    """The column that names files, if there is one.

    Among several other columns it counts only if the files are there.
    """
    roles = request.roles
    taken = {plain_name(name) for name in (*roles.targets, *roles.ignore)}
    others = [name for name in frame if plain_name(name) not in taken]
    for name in others:
        names = _paths_in(frame[name][:_TRIED_ROWS])
        if names.str.lower().str.endswith(SUFFIXES).mean() <= 0.5:
            continue
        if len(others) == 1 or request.form or _base(table, names):
            return name
    return None


def _parts(frame: pd.DataFrame) -> np.ndarray | None:
    for name in frame:
        if plain_name(name) in _PART_COLUMNS:
            parts = _texts(frame[name]).str.lower().map(PART_NAMES)
            if parts.notna().all():
                return parts.to_numpy(int)
    return None


def read_path_table(
    table: Path, frame: pd.DataFrame, request: Request, wants_labels: bool
) -> Examples:
    """A column `split` may say which files are for train, validation and test."""
    column = path_column(table, frame, request)
    if column is None:
        raise DataError(
            f"{table} has no column of paths to files of sound or pictures. Its columns"
            f" are {listed(list(frame))}. A long table of readings suits only a"
            " search with --window ROWS, and its model."
        )
    names = _paths_in(frame[column])
    if (names == "").any():
        row = frame.index[(names == "").argmax()]
        raise DataError(f"Row {row} of {table} names no file in {column!r}.")
    roles = resolved(frame, request.roles) if wants_labels else request.roles
    base = _base(table, names) or table.parent
    examples = read_media([base / name for name in names], request)
    examples = replace(examples, names=frame, parts=_parts(frame))
    if not wants_labels:
        return examples
    notes = [f"The examples are the files that {column!r} names.", *examples.notes]
    group = roles.group
    subjects = [name for name in subject_columns(frame) if name not in roles.targets]
    if group is None and subjects and subjects[0] not in roles.ignore:
        group = subjects[0]
        notes.append(f"Files with the same {group!r} are held out together.")
    weights = None
    if roles.weight:
        weights = cells_of(frame, roles).read(roles.weight, Form("number"))[1]
    return replace(
        examples,
        labels=frame[find_columns(frame, roles.targets)],
        groups=_texts(frame[group]).to_numpy(str) if group else None,
        weights=weights,
        notes=examples.notes if request.form else notes,
    )
