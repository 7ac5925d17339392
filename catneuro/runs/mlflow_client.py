"""Loading MLflow with its telemetry off, and opening a store.

Other files take MLflow's names from here, so that none loads it too early.
"""

import os
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

import filelock

from catneuro.runs.files import write_bytes
from catneuro.runs.mlflow_store import ARTIFACTS, QUIET, Store, sqlite_uri

os.environ.update(QUIET | os.environ)
import mlflow
from mlflow import MlflowClient, entities
from mlflow.exceptions import MlflowException

__all__ = ["MlflowClient", "MlflowException", "entities", "mlflow"]

MISSING = "RESOURCE_DOES_NOT_EXIST"
TAKEN = "RESOURCE_ALREADY_EXISTS"

_LOCK_S = 60.0
_BUSY_S = 10.0

# Where MLflow keeps the absolute addresses of files, by table and column.
_ADDRESSES = (
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("logged_models", "artifact_location"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
)


@contextmanager
def ignoring(error_code: str) -> Iterator[None]:
    """Leave the block quietly if the store answers with that code."""
    try:
        yield
    except MlflowException as error:
        if error.error_code != error_code:
            raise


@contextmanager
def exclusive(store: Store) -> Iterator[None]:
    """Keep other CATNeuro processes waiting, if the store is a file."""
    if not store.file:
        yield
        return
    with filelock.FileLock(store.file.with_suffix(".lock"), _LOCK_S):
        yield


def prepare(store: Store) -> None:
    """Make a SQLite store if it is missing, and mend the local one if it has moved."""
    if not store.file:
        return
    with exclusive(store):
        if not store.file.exists():
            _create(store.file)
        elif store.artifacts:
            _follow_move(store.file, store.artifacts)


def connect(store: Store) -> MlflowClient:
    """A client for a store that is prepared.

    The local store is its own registry. For any other, MLflow decides where that is.
    """
    if store.is_local:
        return MlflowClient(store.uri, os.getenv("MLFLOW_REGISTRY_URI") or store.uri)
    return MlflowClient(store.uri)


def _create(file: Path) -> None:
    """Build it aside: one that a kill left half made would block every later run."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        built = Path(scratch, file.name)
        MlflowClient(sqlite_uri(built))
        write_bytes(file, built.read_bytes())


def _follow_move(file: Path, artifacts: Path) -> None:
    """Point the store at the files beside it, wherever they were when they were logged.

    MLflow has no call for this, so its tables are changed, in one transaction.
    """
    here = artifacts.as_uri()
    with closing(sqlite3.connect(file, timeout=_BUSY_S)) as database, database:
        former = database.execute(
            "SELECT DISTINCT artifact_location FROM experiments"
            " WHERE artifact_location LIKE ? AND artifact_location != ?",
            (f"file:%/{ARTIFACTS}", here),
        ).fetchall()
        for (there,) in former:
            _gather(Path(url2pathname(urlsplit(there).path)), artifacts)
            for table, column in _ADDRESSES:
                database.execute(
                    f"UPDATE {table}"
                    f" SET {column} = :here || substr({column}, length(:there) + 1)"
                    f" WHERE instr({column} || '/', :there || '/') = 1",
                    {"here": here, "there": there},
                )


def _gather(former: Path, artifacts: Path) -> None:
    """Copy the files that were logged to the former place after the store had moved."""
    for source in former.rglob("*"):
        target = artifacts / source.relative_to(former)
        if source.is_file() and not target.exists():
            target.parent.mkdir(parents=True, exist_ok=True)
            write_bytes(target, source.read_bytes())
