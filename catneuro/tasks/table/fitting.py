"""A search on data frames, for the estimators."""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from catneuro.runs.budget import Budget
from catneuro.runs.config import flattened
from catneuro.runs.errors import RunError
from catneuro.runs.fingerprints import Outline, differences, outline
from catneuro.runs.folder import (
    RESULT,
    RUN,
    Run,
    RunFolder,
    existing_run,
    new_run,
)
from catneuro.runs.pipeline import Found, run_task
from catneuro.runs.progress import console, progress, silent
from catneuro.tasks.table.config import TableConfig
from catneuro.tasks.table.kind import KIND, how_to_fit_again
from catneuro.tasks.table.task import TableTask, table_task

# The settings that may differ between the sessions of one run.
_FREE_TO_CHANGE = ("workers", "device", "tracking")


@dataclass(frozen=True)
class Fitted:
    """What a search found, the notes on its table, and its run folder if it has one."""

    found: Found
    notes: list[str]
    run: Path | None


def _unfinished(out: Path | None) -> RunFolder | None:
    """The run in that folder, if there is one to go on with."""
    if out and (out / RUN).is_file() and not (out / RESULT).exists():
        return RunFolder(out)
    return None


def unfinished_seed(out: Path | None) -> int | None:
    """The seed of the run in that folder, if there is one to go on with."""
    run = _unfinished(out)
    return run.read_about()["config"].get("seed") if run else None


def _require_same_data(run: RunFolder, given: Mapping[str, Outline]) -> None:
    """Refuse to go on with a run that was not begun by an estimator on this data."""
    about = run.read_about()
    refusal = f"{run.path} holds an unfinished run"
    is_estimators = about["kind"] == KIND.name and not about["config"]["table"]
    if not is_estimators or about["given"].keys() != given.keys():
        raise RunError(f"{refusal} of another search. Choose another `out`.")
    for key in given:
        if how := differences(about["given"][key], given[key]):
            raise RunError(
                f"{refusal} on another {key} set: {how}. Give the same data, or choose"
                " another `out`."
            )


def _require_same_settings(run: Run, config: TableConfig) -> None:
    stored = dict(flattened(KIND.config_of(run).model_dump(mode="json")))
    for key, value in flattened(config.model_dump(mode="json")):
        if value != stored.get(key) and not key.startswith(_FREE_TO_CHANGE):
            raise RunError(
                f"{run.path} holds an unfinished run whose {key} is"
                f" {stored.get(key)!r}, not {value!r}. Choose another `out`."
            )


def _open_run(
    task: TableTask, out: Path | None, spent_s: float
) -> AbstractContextManager[Run]:
    if unfinished := _unfinished(out):
        return existing_run(unfinished.path, spent_s)
    return new_run(out, task.folder_name, KIND.about(task), spent_s)


def fit_frame(
    config: TableConfig,
    frame: pd.DataFrame,
    validation: pd.DataFrame | None,
    budget: Budget,
    out: Path | None,
    verbose: bool,
    metric: Any = None,
) -> Fitted:
    """Search on a data frame, or go on with the unfinished run in `out`.

    Nothing is written unless there is an `out` folder or tracking is on. `metric` is a
    function or scorer to use in place of the name in `config`.
    """
    keeps_run = out is not None or config.tracking.enabled
    given = {}
    if keeps_run:
        frames = {"training": frame, "validation": validation}
        given = {key: outline(each) for key, each in frames.items() if each is not None}
    unfinished = _unfinished(out)
    if unfinished:
        _require_same_data(unfinished, given)
    task = table_task(config, frame, validation, given, metric, unfinished)
    task.check_settings(task.config)
    display = progress if verbose else silent
    if verbose:
        console.print(*task.notes, sep="\n")
    if not keeps_run:
        return Fitted(run_task(task, budget, display=display), task.notes, None)
    with _open_run(task, out, budget.spent_s) as run:
        _require_same_settings(run, task.config)
        # Workers, device and tracking are this session's.
        run.about["config"] = task.about()["config"]
        with KIND.session(run, how_to_fit_again(run)) as tracker:
            found = run_task(task, run.budget, run, tracker, display)
    return Fitted(found, task.notes, run.path)
