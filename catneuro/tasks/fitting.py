"""A search on data in memory, for the estimators. It goes on with an unfinished run."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from catneuro.runs.budget import Budget
from catneuro.runs.config import RunConfig, flattened, validated
from catneuro.runs.errors import RunError
from catneuro.runs.fingerprints import Outline, differences
from catneuro.runs.folder import RUN, Run, RunFolder, existing_run
from catneuro.runs.numbered import numbered_run, unfinished_runs
from catneuro.runs.pipeline import Found, SearchKind, run_task
from catneuro.runs.progress import console, progress, silent

MakeTask = Callable[[RunFolder | None], Any]
"""Makes a task with `notes`: for a new search, or for that unfinished run."""

# The settings that may differ between the sessions of one run. The encoding is of
# files, and an estimator reads none.
_FREE_TO_CHANGE = ("workers", "device", "tracking", "encoding")


@dataclass(frozen=True)
class Fitted:
    """What a search found, the notes on its data, and its run folder if it has one."""

    found: Found
    notes: list[str]
    run: Path | None


def how_to_fit_again(run: Run) -> str:
    """How to go on with a run that an estimator began."""
    return f"fit the same estimator to the same data, with out={str(run.path)!r}"


def keeps_run(config: RunConfig, out: Path | None) -> bool:
    """Nothing is written unless there is an `out` folder or tracking is on."""
    return out is not None or config.tracking.enabled


def unfinished_seed(out: Path | None) -> int | None:
    """The seed of the first run that a fit with that `out` could go on with."""
    for run in unfinished_runs(out):
        return run.read_about()["config"].get("seed")
    return None


def _require_same_data(
    run: RunFolder, kind: SearchKind[Any], given: Mapping[str, Outline]
) -> None:
    """Refuse a run that was not begun by an estimator on this data.

    An estimator's data is `given` under other names than a command's files are.
    """
    about = run.read_about()
    refusal = f"{run.path} holds an unfinished run"
    if about["kind"] != kind.name or about["given"].keys() != given.keys():
        raise RunError(f"{refusal} of another search. Choose another `out`.")
    for key in given:
        if how := differences(about["given"][key], given[key]):
            raise RunError(
                f"{refusal} on another {key} set: {how}. Give the same data, or choose"
                " another `out`."
            )


def _require_same_settings(run: RunFolder, config: RunConfig) -> None:
    began_with = validated(type(config), run.read_about()["config"], str(run / RUN))
    stored = dict(flattened(began_with.model_dump(mode="json")))
    for key, value in flattened(config.model_dump(mode="json")):
        if value != stored.get(key) and not key.startswith(_FREE_TO_CHANGE):
            raise RunError(
                f"{run.path} holds an unfinished run whose {key} is"
                f" {stored.get(key)!r}, not {value!r}. Choose another `out`."
            )


def _task_and_run(
    kind: SearchKind[Any],
    out: Path | None,
    given: Mapping[str, Outline],
    make_task: MakeTask,
) -> tuple[Any, RunFolder | None]:
    """The task, and the unfinished run of the same data and settings if there is one.

    A different run in `out` itself is refused, since the caller meant to go on with it.
    """
    for run in unfinished_runs(out):
        try:
            _require_same_data(run, kind, given)
            task = make_task(run)
            _require_same_settings(run, task.config)
        except RunError:
            if run.path == out:
                raise
        else:
            return task, run
    return make_task(None), None


def fit_task(
    kind: SearchKind[Any],
    given: Mapping[str, Outline],
    make_task: MakeTask,
    budget: Budget,
    out: Path | None,
    verbose: bool,
) -> Fitted:
    """Search, or go on with an unfinished run of the same search.

    If `out` holds an earlier run, this one gets `OUT-2` or the next free number.
    """
    task, unfinished = _task_and_run(kind, out, given, make_task)
    task.check_settings(task.config)
    display = progress if verbose else silent
    if verbose:
        console.print(*task.notes, sep="\n")
    if not keeps_run(task.config, out):
        return Fitted(run_task(task, budget, display=display), task.notes, None)
    if unfinished:
        opened = existing_run(unfinished.path, budget.spent_s)
    else:
        opened = numbered_run(out, task.folder_name, kind.about(task), budget.spent_s)
    with opened as run:
        # Workers, device and tracking are this session's.
        run.about["config"] = task.about()["config"]
        with kind.session(run, how_to_fit_again(run)) as tracker:
            found = run_task(task, run.budget, run, tracker, display)
    return Fitted(found, task.notes, run.path)
