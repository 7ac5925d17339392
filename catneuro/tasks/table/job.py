"""The job of searching on a user's table, in a run folder or, for an estimator, in
memory alone.
"""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from catneuro.data.dataset import Dataset
from catneuro.data.files import read_table
from catneuro.data.frames import as_frame
from catneuro.export.encoder import encoded
from catneuro.network.weights import packed
from catneuro.runs.budget import Budget
from catneuro.runs.config import flattened, validated
from catneuro.runs.delivery import deliver
from catneuro.runs.engine import engine_and_pool, resolve_device
from catneuro.runs.errors import RunError
from catneuro.runs.evolve import following
from catneuro.runs.files import digest
from catneuro.runs.fingerprints import Outline, differences, find_again, outline
from catneuro.runs.folder import RESULT, RUN, Run, RunFolder, existing_run, new_run
from catneuro.runs.progress import console, progress
from catneuro.runs.session import Result, session
from catneuro.runs.tracking import Tracker
from catneuro.runs.warm_up import warm_up
from catneuro.tasks.table.config import TableConfig
from catneuro.tasks.table.models import NETWORKS
from catneuro.tasks.table.preparation import dataset_for, store_recipe
from catneuro.tasks.table.search import (
    Found,
    Progress,
    TableSearch,
    metric_for,
    require_room,
    silent,
)

KIND = "table"

_FILES = ("table", "validation")
# between the sessions of an estimator's run
_FREE_TO_CHANGE = ("workers", "device", "tracking")


@dataclass(frozen=True)
class Fitted:
    front: list[Found]  # without a run folder, only its first member
    notes: list[str]
    evaluated: int
    generations: int
    run: Path | None = None


def _prepared(
    config: TableConfig,
    frame: pd.DataFrame,
    validation: pd.DataFrame | None,
    run: Run | None = None,
) -> tuple[TableConfig, Dataset]:
    resolve_device(config.device)
    dataset = dataset_for(config, frame, validation, run)
    dataset = replace(dataset, rows=encoded(dataset.schema.encoding, dataset.rows))
    finalists = config.finalists.model_copy(update={"folds": len(dataset.splits)})
    finalists = (
        finalists.model_copy(update={"refit": False})
        if validation is not None
        else finalists
    )
    roles = config.roles.model_copy(update={"targets": dataset.schema.target.names})
    config = config.model_copy(
        update={
            "metric": metric_for(config, dataset).name,
            "finalists": finalists,
            "roles": roles,
        }
    )
    require_room(dataset, config.max_weights)
    dataset.notes[:0] = [
        f"Task: {dataset.schema.target.describe()}.",
        dataset.schema.describe_columns(),
    ]
    return config.sized(len(dataset.splits[0].train)), dataset


def _frame(config: TableConfig, path: Path) -> pd.DataFrame:
    return as_frame(read_table(path, config.roles.targets, config.encoding))


def _paths(config: TableConfig) -> dict[str, Path]:
    return {key: path for key in _FILES if (path := getattr(config, key))}


def _about(config: TableConfig, given: Mapping[str, Outline]) -> dict[str, Any]:
    return {"kind": KIND, "config": config.model_dump(mode="json"), "given": given}


def read_data(
    config: TableConfig, run: Run | None = None
) -> tuple[TableConfig, Dataset, dict[str, Any]]:
    """The config fitted to its table, the data, and the description of a run on it."""
    frames = {key: _frame(config, path) for key, path in _paths(config).items()}
    given = {
        key: {"sha256": digest(path), **outline(frames[key])}
        for key, path in _paths(config).items()
    }
    config, dataset = _prepared(config, frames["table"], frames.get("validation"), run)
    paths = {key: path.resolve() for key, path in _paths(config).items()}
    return config, dataset, _about(config.model_copy(update=paths), given)


def search_table(
    config: TableConfig, out: Path | None = None, spent_s: float = 0.0
) -> Result:
    """Run the whole job on the config's file, in a new run folder."""
    assert config.table
    budget = Budget(config.budget_s, spent_s)
    name = config.table.name.partition(".")[0] or KIND
    config, dataset, about = read_data(config)
    with new_run(out, name, about, budget.spent_s) as run:
        console.print(
            f"Run {run.path}: {dataset.rows.size:,} rows.", *dataset.notes, sep="\n"
        )
        return _sit(run, config, lambda: (config, dataset), progress)[0]


def _fit_again(run: Run) -> str:
    return f"fit the same estimator to the same data, with out={str(run.path)!r}"


def check(run: Run, began_with: Mapping[str, Any]) -> None:
    """Before a resume changes anything: the config must be sound, and the tables the
    same.
    """
    fields = run.about["config"]
    given = run.about["given"]
    if not began_with["table"]:
        raise RunError(
            f"{run.path} was begun by an estimator, on data that is in no file. To go"
            f" on: {_fit_again(run)}"
        )
    # the saved weights fit the sizes that were chosen then
    if fields["budget_s"] != began_with["budget_s"]:
        fields["sized_for_s"] = validated(
            TableConfig, began_with, str(run / RUN)
        ).planned_s
    if (fields["budget_s"] is None) != (began_with["budget_s"] is None):
        fields["finalists"] = fields["finalists"] | {"trials": None}
    config = validated(TableConfig, fields, str(run / RUN))
    resolve_device(config.device)
    for key, path in _paths(config).items():
        if key not in given:
            raise RunError(
                f"{run.path} began with no {key} table, and cannot be given one."
            )
        fields[key] = str(
            find_again(
                path, given[key], run.path, lambda other: outline(_frame(config, other))
            )
        )


def carry_on(run: Run) -> Result:
    """Do whatever of the job is not yet done."""
    config = validated(TableConfig, run.about["config"], str(run / RUN))
    return _sit(run, config, lambda: read_data(config, run)[:2], progress)[0]


def _require_same(run: Run, config: TableConfig, given: Mapping[str, Outline]) -> None:
    known = run.about["given"]
    refusal = f"{run.path} holds an unfinished run"
    if (
        run.about["kind"] != KIND
        or run.about["config"]["table"]
        or known.keys() != given.keys()
    ):
        raise RunError(f"{refusal} of another search. Choose another `out`.")
    for key in given:
        if how := differences(known[key], given[key]):
            raise RunError(
                f"{refusal} on another {key} set: {how}. Give the same data, or choose"
                " another `out`."
            )
    was = dict(
        flattened(
            validated(TableConfig, run.about["config"], str(run / RUN)).model_dump(
                mode="json"
            )
        )
    )
    now = dict(flattened(config.model_dump(mode="json")))
    if changed := [
        key
        for key in now
        if now[key] != was.get(key) and not key.startswith(_FREE_TO_CHANGE)
    ]:
        key = changed[0]
        raise RunError(
            f"{refusal} whose {key} is {was.get(key)!r}, not {now[key]!r}. Choose"
            " another `out`."
        )


def unfinished_seed(out: Path | None) -> int | None:
    """The seed of the run in that folder, if there is one to go on with."""
    about = RunFolder(out).read_about() if out and not (out / RESULT).exists() else None
    return about["config"]["seed"] if about else None


def fit_frame(
    config: TableConfig,
    frame: pd.DataFrame,
    validation: pd.DataFrame | None,
    budget: Budget,
    out: Path | None,
    verbose: bool,
) -> Fitted:
    """Nothing is written unless there is an `out` folder or tracking is on.

    An unfinished run in `out` goes on.
    """
    config, dataset = _prepared(config, frame, validation)
    shown = progress if verbose else silent
    if verbose:
        console.print(*dataset.notes, sep="\n")
    if out is None and not config.tracking.enabled:
        return _work(dataset, config, budget, shown)
    frames = {"training": frame, "validation": validation}
    given = {key: outline(each) for key, each in frames.items() if each is not None}
    resumed = unfinished_seed(out) is not None
    if out and resumed:
        held = existing_run(out, budget.spent_s)
    else:
        held = new_run(out, KIND, _about(config, given), budget.spent_s)
    with held as run:
        _require_same(run, config, given)
        if resumed:
            config, dataset = _prepared(config, frame, validation, run)
        return _sit(run, config, lambda: (config, dataset), shown, _fit_again(run))[1][
            0
        ]


def _sit(
    run: Run,
    config: TableConfig,
    prepared: Callable[[], tuple[TableConfig, Dataset]],
    shown: Progress,
    how: str | None = None,
) -> tuple[Result, list[Fitted]]:
    fitted: list[Fitted] = []

    def work(tracker: Tracker) -> None:
        sized, dataset = prepared()
        store_recipe(run, dataset)
        fitted.append(_work(dataset, sized, run.budget, shown, run, tracker))

    plain = "".join(
        letter if letter.isalnum() else "-" for letter in config.roles.targets[0]
    )[:100]
    return session(run, config.tracking, f"catneuro-{plain}", work, how), fitted


def _work(
    dataset: Dataset,
    config: TableConfig,
    budget: Budget,
    shown: Progress,
    run: Run | None = None,
    tracker: Tracker | None = None,
) -> Fitted:
    with engine_and_pool(config) as (engine, pool):
        if engine.fused and engine.device == "cpu":
            warm_up(budget)
        job = TableSearch(dataset, config, engine, pool, run)
        search = job.search
        on_generation = (
            following(search, run, tracker, job.export)
            if run and tracker
            else lambda: None
        )
        front = job.run(budget, shown, on_generation)
    if run:
        networks = json.dumps([each.model.network.to_json() for each in front])
        run.save(
            NETWORKS,
            packed({at: each.model.weights for at, each in enumerate(front)}),
            {"programs": networks},
        )
        about = {
            "task": dataset.schema.target.task,
            "metric": config.metric,
            "rows": dataset.rows.size,
        }
        deliver(
            run,
            search,
            [each.entry for each in front],
            about | {"front": [each.entry.metrics for each in front]},
        )
    return Fitted(
        front,
        dataset.notes,
        search.evaluated,
        search.evolution.generation,
        run.path if run else None,
    )
