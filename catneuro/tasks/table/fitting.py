"""A search on data frames, for the estimators."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from catneuro.runs.budget import Budget
from catneuro.runs.config import flattened, validated
from catneuro.runs.errors import RunError
from catneuro.runs.fingerprints import Outline, differences, outline
from catneuro.runs.folder import RUN, RunFolder, existing_run
from catneuro.runs.numbered import numbered_run, unfinished_runs
from catneuro.runs.pipeline import Found, run_task
from catneuro.runs.progress import console, progress, silent
from catneuro.tasks.table.config import TableConfig
from catneuro.tasks.table.kind import KIND, how_to_fit_again
from catneuro.tasks.table.task import TableTask, table_task

# The settings that may differ between the sessions of one run. The encoding is of
# files, and an estimator reads none.
_FREE_TO_CHANGE = ("workers", "device", "tracking", "encoding")


@dataclass(frozen=True)
class Fitted:
    """What a search found, the notes on its table, and its run folder if it has one."""

    found: Found
    notes: list[str]
    run: Path | None


def unfinished_seed(out: Path | None) -> int | None:
    """The seed of the first run that a fit with that `out` could go on with."""
    for run in unfinished_runs(out):
        return run.read_about()["config"].get("seed")
    return None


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


def _require_same_settings(run: RunFolder, config: TableConfig) -> None:
    began_with = validated(TableConfig, run.read_about()["config"], str(run / RUN))
    stored = dict(flattened(began_with.model_dump(mode="json")))
    for key, value in flattened(config.model_dump(mode="json")):
        if value != stored.get(key) and not key.startswith(_FREE_TO_CHANGE):
            raise RunError(
                f"{run.path} holds an unfinished run whose {key} is"
                f" {stored.get(key)!r}, not {value!r}. Choose another `out`."
            )


def _task_and_run(
    out: Path | None,
    given: Mapping[str, Outline],
    make_task: Callable[[RunFolder | None], TableTask],
) -> tuple[TableTask, RunFolder | None]:
    """The task, and the unfinished run of the same data and settings if there is one.

    A different run in `out` itself is refused, since the caller meant to go on with it.
    """
    for run in unfinished_runs(out):
        try:
            _require_same_data(run, given)
            task = make_task(run)
            _require_same_settings(run, task.config)
        except RunError:
            if run.path == out:
                raise
        else:
            return task, run
    return make_task(None), None


def fit_frame(
    config: TableConfig,
    frame: pd.DataFrame,
    validation: pd.DataFrame | None,
    budget: Budget,
    out: Path | None,
    verbose: bool,
    metric: Any = None,
) -> Fitted:
    """Search on a data frame, or go on with an unfinished run of the same search.

    Nothing is written unless there is an `out` folder or tracking is on. If `out` holds
    an earlier run, this one gets `OUT-2` or the next free number. `metric` is a
    function or scorer to use in place of the name in `config`.
    """
    keeps_run = out is not None or config.tracking.enabled
    given = {}
    if keeps_run:
        frames = {"training": frame, "validation": validation}
        given = {key: outline(each) for key, each in frames.items() if each is not None}
    task, unfinished = _task_and_run(
        out,
        given,
        lambda run: table_task(config, frame, validation, given, metric, run),
    )
    task.check_settings(task.config)
    display = progress if verbose else silent
    if verbose:
        console.print(*task.notes, sep="\n")
    if not keeps_run:
        return Fitted(run_task(task, budget, display=display), task.notes, None)
    if unfinished:
        opened = existing_run(unfinished.path, budget.spent_s)
    else:
        opened = numbered_run(out, task.folder_name, KIND.about(task), budget.spent_s)
    with opened as run:
        # Workers, device and tracking are this session's.
        run.about["config"] = task.about()["config"]
        with KIND.session(run, how_to_fit_again(run)) as tracker:
            found = run_task(task, run.budget, run, tracker, display)
    return Fitted(found, task.notes, run.path)
