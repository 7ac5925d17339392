"""Where runs are tracked, and the MLflow UI over it."""

import os
import re
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from catneuro.runs.errors import RunError
from catneuro.runs.files import RUNS

LOOPBACK = "127.0.0.1"

# A user's own values stand.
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


def serve_ui(port: int) -> None:
    """Serve on loopback until interrupted."""
    store = local_store()
    uri = store_uri()
    if uri.startswith(("http:", "https:")):
        raise RunError(
            "MLFLOW_TRACKING_URI names a server, which has its own UI. Open that"
            " address in a browser."
        )
    if store and not store.exists():
        raise RunError(f"There is no {store}. Run a search in this folder first.")
    try:
        socket.create_server((LOOPBACK, port)).close()
    except OSError as error:
        raise RunError(
            f"Port {port} cannot be used ({error.strerror}). Choose another with"
            " --port."
        ) from error
    address = f"http://{LOOPBACK}:{port}/"
    if sqlite_file():
        from catneuro.runs.mlflow_view import latest_runs_page

        with suppress(Exception):  # the server will say what is wrong with the store
            address += latest_runs_page()
    print(f"The MLflow UI is starting at {address}\nCtrl-C stops it.", file=sys.stderr)
    options = [
        "--backend-store-uri",
        uri,
        "--host",
        LOOPBACK,
        "--port",
        str(port),
        "--workers",
        "1",
    ]
    with subprocess.Popen(
        [sys.executable, "-m", "mlflow", "server", *options], env=QUIET | os.environ
    ) as server:
        try:
            if server.wait():
                raise RunError(
                    f"The MLflow server ended with status {server.returncode}."
                )
        finally:
            server.terminate()
