"""Serving the MLflow UI over the store."""

import os
import socket
import subprocess
import sys
from contextlib import suppress

from catneuro.runs.errors import RunError
from catneuro.runs.mlflow_store import QUIET, SAVED_VIEW, SAVED_VIEW_TAG, Store

LOOPBACK = "127.0.0.1"


def serve_ui(port: int) -> None:
    """Serve on loopback until interrupted."""
    store = Store.choose()
    if store.is_server:
        raise RunError(
            "MLFLOW_TRACKING_URI names a server, which has its own UI. Open that"
            " address in a browser."
        )
    if store.is_local and store.file and not store.file.exists():
        raise RunError(f"There is no {store.file}. Run a search in this folder first.")
    _require_free(port)
    address = f"http://{LOOPBACK}:{port}/"
    if store.file:
        with suppress(Exception):  # the server will say what is wrong with the store
            address += _first_page(store)
    print(f"The MLflow UI is starting at {address}\nCtrl-C stops it.", file=sys.stderr)
    command = [sys.executable, "-m", "mlflow", "server", "--workers", "1"]
    command += ["--backend-store-uri", store.uri]
    command += ["--host", LOOPBACK, "--port", str(port)]
    with subprocess.Popen(command, env=QUIET | os.environ) as server:
        try:
            if status := server.wait():
                raise RunError(f"The MLflow server ended with status {status}.")
        finally:
            server.terminate()
            server.wait()  # after Ctrl-C, leaving the block waits for only a moment


def _require_free(port: int) -> None:
    try:
        socket.create_server((LOOPBACK, port)).close()
    except OSError as error:
        raise RunError(
            f"Port {port} cannot be used ({error.strerror}). Choose another with"
            " --port."
        ) from error


def _first_page(store: Store) -> str:
    """Where the UI lists the newest experiment's runs.

    Its own front page leads to an empty one on prompts.
    """
    from catneuro.runs.mlflow_client import connect, prepare

    prepare(store)
    newest = connect(store).search_experiments(
        max_results=1, order_by=["creation_time DESC"]
    )
    if not newest:
        return ""
    page = f"#/experiments/{newest[0].experiment_id}/runs?workflowType=machine_learning"
    if SAVED_VIEW_TAG in newest[0].tags:
        page += f"&viewStateShareKey={SAVED_VIEW}"
    return page
