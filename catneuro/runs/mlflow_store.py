"""Where runs are tracked. This does not import MLflow."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from catneuro.runs.files import RUNS
from catneuro.runs.folder import MLFLOW_LINK, RunFolder

DATABASE = "mlflow.db"
ARTIFACTS = "mlflow-artifacts"
# The UI's view of an experiment's runs, with their key figures as columns.
SAVED_VIEW = "catneuro"
SAVED_VIEW_TAG = f"mlflow.sharedViewState.{SAVED_VIEW}"

# Defaults for MLflow's environment variables. A user's own values take precedence.
QUIET = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "ORT_DISABLE_TELEMETRY": "1",
    "MLFLOW_LOGGING_LEVEL": "ERROR",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1",
    "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
}


@dataclass(frozen=True)
class Store:
    """An MLflow store.

    Attributes:
        uri: Its address, as MLflow takes it.
        file: Its database, if that is a SQLite file.
        is_local: Whether it is the project's own, and not one that others may share.

    Example:
        >>> Store.choose(Path("runs/mlflow.db")).file.name
        'mlflow.db'
    """

    uri: str
    file: Path | None
    is_local: bool

    @classmethod
    def choose(cls, local_file: Path = RUNS / DATABASE) -> Self:
        """The store that MLFLOW_TRACKING_URI names, or else the one in that file."""
        from sqlalchemy.engine import make_url

        local_file = local_file.resolve()
        uri = os.environ.get("MLFLOW_TRACKING_URI") or sqlite_uri(local_file)
        database = make_url(uri).database if uri.startswith("sqlite:///") else None
        if not database:
            return cls(uri, None, is_local=False)
        file = Path(database).resolve()
        if file == local_file:
            return cls(sqlite_uri(file), file, is_local=True)
        return cls(uri, file, is_local=False)

    @property
    def is_server(self) -> bool:
        return self.uri.startswith(("http:", "https:"))

    @property
    def artifacts(self) -> Path | None:
        """The folder of the local store's files."""
        if self.file and self.is_local:
            return self.file.with_name(ARTIFACTS)
        return None


def sqlite_uri(file: Path) -> str:
    """A file's address, in which signs such as % and ? stand for themselves."""
    from sqlalchemy.engine import URL

    return URL.create("sqlite", database=file.as_posix()).render_as_string()


def without_passwords(text: str) -> str:
    """The text without the user and password of any address in it."""
    return re.sub(r"(?<=://)[^/\s]*@", "", text)


def earlier_links(run: RunFolder) -> list[dict[str, Any]]:
    """The `mlflow.json` of each result that the search had before it was extended."""
    links: list[dict[str, Any]] = []
    while (folder := run / f"earlier-{len(links) + 1}").is_dir():
        links.append(RunFolder(folder).read(MLFLOW_LINK) or {})
    return links


def local_file_of(run: RunFolder) -> Path:
    """The database that a run belongs to, whatever the working folder is now.

    A run notes the way there from its own folder, so that the two can move together.
    One that has moved alone, or has no such note, belongs to the project that it is in.
    A new run, and one that is in no project, gets the working folder's.
    """
    links = [run.read(MLFLOW_LINK) or {}, *reversed(earlier_links(run))]
    if not any(links):
        return RUNS / DATABASE
    home = run.path.resolve()
    noted = [home / link["store"] for link in links if "store" in link]
    places = [each for each in noted if each.name == DATABASE]
    places += [folder / RUNS / DATABASE for folder in home.parents]
    return next((each for each in places if each.is_file()), RUNS / DATABASE)


class Link:
    """A run's `mlflow.json`, which says what of it is in which store."""

    def __init__(self, run: RunFolder) -> None:
        self._run = run
        self._fields = run.read(MLFLOW_LINK) or {}

    def get(self, key: str) -> Any:
        return self._fields.get(key)

    def note(self, **fields: Any) -> None:
        if self._fields | fields != self._fields:
            self._run.write(MLFLOW_LINK, self._fields | fields)
            self._fields |= fields

    def note_store(self, file: Path) -> None:
        home = self._run.path.resolve()
        # On Windows no relative path leads to another drive.
        way = os.path.relpath(file, home) if file.drive == home.drive else file
        self.note(store=Path(way).as_posix())
