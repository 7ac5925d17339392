"""The job of searching on a user's table, in a run folder or, for an estimator, in memory alone."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import TypeAdapter

from catneuro.data.dataset import Dataset, prepare
from catneuro.data.files import read_table
from catneuro.data.frames import as_frame
from catneuro.genome.program import Program, packed
from catneuro.jobs.budget import Budget
from catneuro.jobs.config import validated
from catneuro.jobs.delivery import deliver
from catneuro.jobs.engine import engine_and_pool, resolve_device
from catneuro.jobs.errors import JobError
from catneuro.jobs.files import digest, write_bytes
from catneuro.jobs.progress import console, progress
from catneuro.jobs.run_folder import MODEL, RUN, Run, new_run
from catneuro.jobs.sitting import Result, sitting
from catneuro.jobs.table_config import TableConfig
from catneuro.jobs.table_models import NETWORKS
from catneuro.jobs.table_search import Found, Progress, TableSearch, metric_for, require_room, silent
from catneuro.jobs.tracking import Tracker

KIND = "table"


@dataclass(frozen=True)
class Fitted:
    front: list[Found]  # without a run folder, only its first member
    notes: list[str]
    evaluated: int
    generations: int
    run: Path | None = None


def _prepared(config: TableConfig, frame: pd.DataFrame, validation: pd.DataFrame | None) -> tuple[TableConfig, Dataset]:
    resolve_device(config.device)
    dataset = prepare(frame, config.roles, config.holdout(len(frame)), validation, config.max_weights)
    finalists = config.finalists.model_copy(update={"folds": len(dataset.splits)})
    finalists = finalists.model_copy(update={"refit": False}) if validation is not None else finalists
    roles = config.roles.model_copy(update={"targets": dataset.schema.target.names})
    config = config.model_copy(update={"metric": metric_for(config, dataset), "finalists": finalists, "roles": roles})
    require_room(dataset, config.max_weights)
    dataset.notes[:0] = [f"Task: {dataset.schema.target.describe()}.", dataset.schema.describe_columns()]
    return config.sized(len(dataset.splits[0].train)), dataset


def _read(config: TableConfig) -> tuple[TableConfig, Dataset]:
    frame, validation = (
        path and as_frame(read_table(path, config.roles.targets, config.encoding))
        for path in (config.table, config.validation)
    )
    return _prepared(config, frame, validation)


def _about(config: TableConfig) -> dict[str, Any]:
    digests = {key: digest(path) for key in ("table", "validation") if (path := getattr(config, key))}
    return {"kind": KIND, "config": config.model_dump(mode="json"), "sha256": digests}


def search_table(config: TableConfig, out: Path | None = None, spent_s: float = 0.0) -> Result:
    """Run the whole job on the config's file, in a new run folder."""
    assert config.table
    budget, name = Budget(config.budget_s, spent_s), config.table.name.partition(".")[0] or KIND
    config, dataset = _read(config)
    paths = {key: path.resolve() for key in ("table", "validation") if (path := getattr(config, key))}
    with new_run(out, name, _about(config.model_copy(update=paths)), budget.spent_s) as run:
        console.print(f"Run {run.path}: {dataset.rows.size:,} rows.", *dataset.notes, sep="\n")
        return _sit(run, config, lambda: dataset, progress)[0]


def carry_on(run: Run) -> Result:
    """Do whatever of the job is not yet done."""
    config = validated(TableConfig, run.about["config"], str(run / RUN))

    def same_data() -> Dataset:
        if not config.table:
            raise JobError(f"{run.path} was begun by an estimator, on data that is in no file. Fit it again.")
        for key, known in run.about["sha256"].items():
            if not (path := getattr(config, key)).is_file():
                raise JobError(f"This run began with {path}, which is no longer there. Put it back to go on.")
            if digest(path) != known:
                raise JobError(f"{path} is not the table that this run began with: its content has changed.")
        return _read(config)[1]

    return _sit(run, config, same_data, progress)[0]


def fit_frame(
    config: TableConfig,
    frame: pd.DataFrame,
    validation: pd.DataFrame | None,
    budget: Budget,
    out: Path | None,
    verbose: bool,
) -> Fitted:
    """Nothing is written unless there is an `out` folder or tracking is on."""
    (config, dataset), shown = _prepared(config, frame, validation), progress if verbose else silent
    if verbose:
        console.print(*dataset.notes, sep="\n")
    if out is None and not config.tracking.enabled:
        return _work(dataset, config, budget, shown)
    with new_run(out, KIND, _about(config), budget.spent_s) as run:
        return _sit(run, config, lambda: dataset, shown)[1][0]


def _sit(run: Run, config: TableConfig, data: Callable[[], Dataset], shown: Progress) -> tuple[Result, list[Fitted]]:
    fitted: list[Fitted] = []
    plain = "".join(letter if letter.isalnum() else "-" for letter in config.roles.targets[0])[:100]
    result = sitting(
        run,
        config.tracking,
        f"catneuro-{plain}",
        lambda tracker: fitted.append(_work(data(), config, run.budget, shown, run, tracker)),
    )
    return result, fitted


def _work(
    dataset: Dataset,
    config: TableConfig,
    budget: Budget,
    shown: Progress,
    run: Run | None = None,
    tracker: Tracker | None = None,
) -> Fitted:
    with engine_and_pool(config) as (engine, pool):
        job = TableSearch(dataset, config, engine, pool, run)
        search = job.search

        def on_generation() -> None:
            if run and tracker:
                tracker.generations(search.metrics)
                if best := search.best(1):  # so that a run that is cut short leaves a model
                    write_bytes(run / MODEL, job.export(best[0]))

        front = job.run(budget, shown, on_generation)
    if run:
        programs = TypeAdapter(list[Program]).dump_json([each.model.program for each in front]).decode()
        run.save(NETWORKS, packed({at: each.model.weights for at, each in enumerate(front)}), {"programs": programs})
        about = {"task": dataset.schema.target.task, "metric": config.metric, "rows": dataset.rows.size}
        deliver(run, search, [each.entry for each in front], about | {"front": [each.entry.metrics for each in front]})
    return Fitted(front, dataset.notes, search.evaluated, search.evolution.generation, run.path if run else None)
