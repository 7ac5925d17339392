"""Serving the MLflow UI over the store."""

import os
import socket
import subprocess
import sys
from contextlib import suppress

from catneuro.runs.errors import RunError
from catneuro.runs.mlflow_store import QUIET, local_store, sqlite_file, store_uri

LOOPBACK = "127.0.0.1"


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
