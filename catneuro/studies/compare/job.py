"""`catneuro compare`: searches at equal trainings, and then their tables and a page."""

import functools
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from catneuro.runs.budget import Budget
from catneuro.runs.folder import Run, RunFolder, new_run
from catneuro.runs.kind import StudyKind, require_same_limits
from catneuro.runs.pipeline import SearchKind, open_context
from catneuro.runs.progress import console, progress
from catneuro.runs.result import Result
from catneuro.runs.session import resumable
from catneuro.runs.task import Config, Task
from catneuro.runs.warm_up import warm_up
from catneuro.runs.workers import task_pool
from catneuro.studies.compare.plan import Request, plan_of
from catneuro.studies.compare.results import (
    plan_in,
    save_search,
    unsaved,
    write_results,
)
from catneuro.studies.compare.search import search_once
from catneuro.tasks.registry import search_kind


def compare(
    subject: SearchKind[Config], config: Config, request: Request, out: Path | None
) -> Result:
    """Run a comparison on a task of that kind, in a new run folder."""
    # This comes first, since a table's size may set a limit of generations.
    request = request.counted(config)
    task = subject.new_task(config)
    plan = plan_of(task.config, request, task.title)
    plan = plan.model_copy(update={"loss_scale": task.loss_scale})
    for arm in plan.arms:
        task.check_settings(arm.config(task.config, 0))
    task.check_comparable()
    about = {
        **subject.about(task),
        "kind": KIND.name,
        "subject": subject.name,
        "plan": plan.model_dump(mode="json"),
    }
    with new_run(out, KIND.name, about) as run:
        console.print(*task.introduction(), sep="\n")
        return _go_on(run, lambda: task)


def _go_on(run: Run, make_task: Callable[[], Task[Any]]) -> Result:
    with resumable(run):
        if unsaved(run, plan_in(run)):
            _search(run, make_task())
        return write_results(run)


def _search(run: Run, task: Task[Any]) -> None:
    """Do the searches that are not yet saved, and save each as it ends."""
    plan = plan_in(run)
    due = unsaved(run, plan)
    console.print(
        f"Run {run.path}: {len(due)} searches of {plan.trainings:,} trainings each, on"
        f" {plan.title}."
    )
    # Otherwise the first search's CPU time would include the compiler's.
    warm_up(Budget(None))
    with open_context(task.config, run.budget, run) as context:
        task.prepare(context)
    search = functools.partial(search_once, task, plan.trainings, plan.rounds)
    configs = [(plan.arms[arm].config(task.config, number),) for arm, number in due]
    total = plan.runs * len(plan.arms)
    done = total - len(due)

    def show() -> None:
        report(done / total, f"{done} of {total} searches")

    with progress("Comparing") as report, task_pool(task.config.workers) as pool:
        for place, (searched, model) in pool.finished(search, configs, show):
            arm, number = due[place]
            save_search(run, arm, number, searched, model)
            done += 1


class CompareKind(StudyKind):
    """How `catneuro resume` and `catneuro report` treat a comparison's folder."""

    name = "compare"

    def check(self, run: Run, began_with: Mapping[str, Any]) -> None:
        """The data must be the same, and so must the length of each search."""
        require_same_limits(run, began_with, "a comparison at equal trainings")
        search_kind(run.about["subject"]).check(run, began_with)

    def carry_on(self, run: Run) -> Result:
        return _go_on(run, lambda: search_kind(run.about["subject"]).stored_task(run))

    def report(self, run: RunFolder, page: Path | None) -> Result:
        return write_results(run, page)


KIND = CompareKind()
