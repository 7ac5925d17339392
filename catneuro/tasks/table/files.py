"""A table's task from the files that its config names."""

from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from catneuro.data.files import read_table
from catneuro.data.frames import as_frame, plain_name
from catneuro.data.rows import DataError
from catneuro.runs.files import digest
from catneuro.runs.fingerprints import Outline, find_again, outline
from catneuro.runs.folder import RunFolder
from catneuro.runs.migrations.table_files import former_frame
from catneuro.tasks.table.config import TableConfig

if TYPE_CHECKING:
    from catneuro.tasks.table.task import TableTask


def read_frame(
    config: TableConfig, path: Path, run: RunFolder | None = None
) -> pd.DataFrame:
    """One of the config's tables. A `run` gets the rows that it began with."""
    targets = config.roles.targets
    if run and run.began_in_format < 3:
        return as_frame(former_frame(path, targets, config.encoding or "utf-8"))
    frame = read_table(
        path, targets, config.encoding, sheet=config.sheet, header=config.header
    )
    if frame.attrs.get("header_row") == 0:
        _require_targets_by_place(frame, path, targets)
    return as_frame(frame)


def _require_targets_by_place(
    frame: pd.DataFrame, path: Path, targets: tuple[str, ...]
) -> None:
    last = frame.columns[-1]
    for target in targets:
        if plain_name(target) not in frame.columns:
            raise DataError(
                f"{path} has no column {target!r}, since it seems to have no header:"
                f" row {frame.index[0]} looks like an example. Its columns are then"
                f" called x0 to {last}, so give one of those, as in --target {last}."
                " If a row does hold the names, give its number with --header."
            )


def read_task(config: TableConfig, run: RunFolder | None = None) -> "TableTask":
    """The task of a new search, or of the `run` that is resumed."""
    frames = {key: read_frame(config, path, run) for key, path in config.files.items()}
    given = {
        key: {"sha256": digest(path), **outline(frames[key])}
        for key, path in config.files.items()
    }
    # PyTorch loads only now, so that a bad file is refused at once.
    from catneuro.tasks.table.task import table_task

    return table_task(config, frames["table"], frames.get("validation"), given, run=run)


def find_table(config: TableConfig, path: Path, known: Outline, run: Path) -> Path:
    """The table that the run began with, at `path` or beside the run's folder."""
    return find_again(
        path, known, run, lambda other: outline(read_frame(config, other))
    )
