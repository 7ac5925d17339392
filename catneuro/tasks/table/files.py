"""A table's task from the files that its config names."""

from pathlib import Path

import pandas as pd

from catneuro.data.files import read_table
from catneuro.data.frames import as_frame
from catneuro.runs.files import digest
from catneuro.runs.fingerprints import Outline, find_again, outline
from catneuro.runs.folder import RunFolder
from catneuro.tasks.table.config import TableConfig
from catneuro.tasks.table.task import TableTask, table_task


def _read(config: TableConfig, path: Path) -> pd.DataFrame:
    return as_frame(read_table(path, config.roles.targets, config.encoding or "utf-8"))


def read_task(config: TableConfig, run: RunFolder | None = None) -> TableTask:
    """The task of a new search, or of the `run` that is resumed."""
    frames = {key: _read(config, path) for key, path in config.files.items()}
    given = {
        key: {"sha256": digest(path), **outline(frames[key])}
        for key, path in config.files.items()
    }
    return table_task(config, frames["table"], frames.get("validation"), given, run=run)


def find_table(config: TableConfig, path: Path, known: Outline, run: Path) -> Path:
    """The table that the run began with, at `path` or beside the run's folder."""
    return find_again(path, known, run, lambda other: outline(_read(config, other)))
