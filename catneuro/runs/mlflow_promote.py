"""Giving a search's winner an alias by hand."""

import os
from pathlib import Path

from catneuro.runs.errors import RunError
from catneuro.runs.folder import RUN, RunFolder
from catneuro.runs.mlflow_client import MlflowClient, MlflowException, connect, prepare
from catneuro.runs.mlflow_logging import DEFAULT_ALIAS
from catneuro.runs.mlflow_names import alias_fault
from catneuro.runs.mlflow_store import Link, Store, local_file_of, without_passwords
from catneuro.runs.result import Result
from catneuro.runs.session import resume_command


def promote(path: Path, alias: str | None = None) -> Result:
    """Move an alias to the version that the run in that folder registered.

    Args:
        path: The run folder.
        alias: By default the run's `tracking.alias`, or else `champion`.
    """
    run = RunFolder(path)
    if not (run / RUN).is_file():
        raise RunError(f"{path} is not a run folder: it has no {RUN}.")
    tracking = run.read_about()["config"].get("tracking", {})
    alias = alias or tracking.get("alias") or DEFAULT_ALIAS
    if fault := alias_fault(alias):
        raise RunError(f"MLflow refuses the alias {alias!r}. {fault}")
    if not tracking.get("enabled"):
        raise RunError(f"{path} is not tracked, so it has no version in MLflow.")
    store = Store.choose(local_file_of(run))
    if not Link(run).get("finalists") or (store.file and not store.file.exists()):
        raise _not_registered(run, store)
    os.environ.setdefault("MLFLOW_HTTP_REQUEST_TIMEOUT", "15")  # MLflow's own is 120 s
    try:
        prepare(store)
        return _move(connect(store), run, store, alias)
    except MlflowException as error:
        problem = without_passwords(error.message)
        raise RunError(f"MLflow did not move the alias: {problem}") from error


def _not_registered(run: RunFolder, store: Store) -> RunError:
    return RunError(
        f"The winner of {run.path} is not registered in {without_passwords(store.uri)}."
        " Set MLFLOW_TRACKING_URI if it is in another store, or log it in this one:"
        f" {resume_command(run)}"
    )


def _move(client: MlflowClient, run: RunFolder, store: Store, alias: str) -> Result:
    run_id, _ = Link(run).get("finalists")[0]
    versions = client.search_model_versions(f"run_id = '{run_id}'")
    if not versions:
        raise _not_registered(run, store)
    # The user may have registered copies since.
    first = min(versions, key=lambda each: each.creation_timestamp)
    name = first.name
    version = int(first.version)
    holder = client.get_registered_model(name).aliases.get(alias)
    client.set_registered_model_alias(name, alias, str(version))
    text = f"models:/{name}@{alias} is now version {version}."
    if holder and int(holder) != version:
        text += f" It was version {holder}."
    return Result({"name": name, "version": version, "alias": alias}, text)
