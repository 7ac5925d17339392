"""Where runs are tracked."""

import os
import re
from pathlib import Path

from catneuro.runs.files import RUNS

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


def local_store() -> Path | None:
    """The SQLite file in the working folder, unless MLFLOW_TRACKING_URI names another
    store.
    """
    return (
        None if os.environ.get("MLFLOW_TRACKING_URI") else RUNS.resolve() / "mlflow.db"
    )


def store_uri() -> str:
    store = local_store()
    return (
        f"sqlite:///{store.as_posix()}" if store else os.environ["MLFLOW_TRACKING_URI"]
    )


def sqlite_file() -> Path | None:
    """The store's file, if it is one, whoever named it."""
    path = re.fullmatch(r"sqlite:///([^?]+)", store_uri())
    return Path(path[1]) if path else None
