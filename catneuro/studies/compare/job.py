"""`catneuro compare`: searches at equal trainings, each saved as it ends, then their
tables and a page.
"""

import functools
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from catneuro.runs.budget import Budget
from catneuro.runs.config import RunConfig, validated
from catneuro.runs.errors import RunError
from catneuro.runs.folder import RUN, Run, new_run
from catneuro.runs.graph_search import graph_evolution
from catneuro.runs.progress import console, progress
from catneuro.runs.session import resumable
from catneuro.runs.warm_up import warm_up
from catneuro.runs.workers import task_pool, worker_pool
from catneuro.studies.compare.plan import Plan, Request, plan_of
from catneuro.studies.compare.results import (
    plan_in,
    save_search,
    unsaved,
    write_results,
)
from catneuro.studies.compare.search import Subject, search_once
from catneuro.studies.compare.subjects import FighterSubject, TableSubject
from catneuro.tasks.fighter import job as fighter
from catneuro.tasks.fighter.config import FighterConfig
from catneuro.tasks.table import job as table
from catneuro.tasks.table.config import TableConfig
from catneuro.tasks.table.preparation import store_recipe
from fightingice_bridge.model import Matchup

KIND = "compare"


def compare_table(
    config: TableConfig, request: Request, out: Path | None
) -> dict[str, Any]:
    assert config.table
    # before the table's size sets a limit of generations
    request = request.counted(config)
    name = config.table.name
    config, dataset, about = table.read_data(config)
    if not len(dataset.splits[0].test):
        raise RunError(
            "A comparison needs test rows, since the searches choose on the others."
            " Raise test_share."
        )
    plan = plan_of(config, request, name)
    subject = TableSubject(dataset)
    for arm in plan.arms:
        graph_evolution(
            (each := arm.config(config, 0)).search, subject.task(each).lowering, 0
        )
    with new_run(out, KIND, _about(about, plan)) as run:
        console.print(*dataset.notes, sep="\n")
        store_recipe(run, dataset)
        return carry_on(run, subject)


def compare_fighter(
    config: FighterConfig, request: Request, out: Path | None
) -> dict[str, Any]:
    matchup = fighter.matchup_for(config)
    title = (
        f"the policy table of {matchup.character.name} against {matchup.opponent.name}"
    )
    plan = plan_of(config, request.counted(config), title)
    for arm in plan.arms:
        fighter.require_feasible(arm.config(config, 0), matchup)
    with new_run(out, KIND, _about(fighter.about_run(config, matchup), plan)) as run:
        return carry_on(run)


def _about(search: dict[str, Any], plan: Plan) -> dict[str, Any]:
    return search | {
        "kind": KIND,
        "subject": search["kind"],
        "plan": plan.model_dump(mode="json"),
    }


def _subject(run: Run, config: RunConfig, plan: Plan) -> Subject:
    if isinstance(config, TableConfig):
        return TableSubject(table.read_data(config, run)[1])
    assert isinstance(config, FighterConfig)
    matchup = Matchup.from_json(json.dumps(run.about["matchup"]), str(run / RUN))
    with worker_pool(config.workers) as pool:
        return FighterSubject(
            fighter.policy_table(run, config, matchup, pool),
            config,
            plan.rounds,
            run.began_in_format,
        )


def _search(run: Run, subject: Subject | None) -> None:
    plan = plan_in(run)
    kind = TableConfig if run.about["subject"] == table.KIND else FighterConfig
    config: RunConfig = validated(kind, run.about["config"], str(run / RUN))
    if not (due := unsaved(run, plan)):
        return
    console.print(
        f"Run {run.path}: {len(due)} searches of {plan.trainings:,} trainings each, on"
        f" {plan.title}."
    )
    warm_up(Budget(None))  # or the first search's CPU time would include the compiler's
    search = functools.partial(
        search_once, subject or _subject(run, config, plan), plan.trainings
    )
    configs = [(plan.arms[arm].config(config, number),) for arm, number in due]
    total = plan.runs * len(plan.arms)
    done = total - len(due)

    def show() -> None:
        report(done / total, f"{done} of {total} searches")

    with progress("Comparing") as report, task_pool(config.workers) as pool:
        for at, (searched, model) in pool.finished(search, configs, show):
            save_search(run, *due[at], searched, model)
            done += 1


def check(run: Run, began_with: Mapping[str, Any]) -> None:
    """Before a resume changes anything: the data must be the same, and the searches as
    long as those that are done.
    """
    if any(
        run.about["config"][key] != began_with[key] for key in ("budget_s", "search")
    ):
        raise RunError(
            f"{run.path} is a comparison at equal trainings, so it takes no --budget or"
            " --generations."
        )
    (table if run.about["subject"] == table.KIND else fighter).check(run, began_with)


def carry_on(run: Run, subject: Subject | None = None) -> dict[str, Any]:
    """Do the searches that are not yet saved."""
    with resumable(run):
        _search(run, subject)
        return write_results(run)
