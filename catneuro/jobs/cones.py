"""The Cones World study as a job: worlds over the workers, then Parquet tables and a report."""

import dataclasses
import functools
import itertools
import queue
from collections.abc import Callable
from concurrent.futures import CancelledError
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from catneuro.catgame.population import Published
from catneuro.catgame.study import Plan, World, gather, run_world
from catneuro.jobs.files import new_folder, write_bytes, write_frame
from catneuro.jobs.progress import console, progress
from catneuro.jobs.workers import Scheduler, Stop, task_pool
from catneuro.report.cones.html import cones_page
from catneuro.report.cones.measures import Study, summary
from catneuro.report.cones.verdicts import hypotheses

FORMAT = {"format": "catneuro-cones", "version": 1}


class Finished(NamedTuple):
    result: dict[str, Any]
    text: str


def plan_from(**options: Any) -> Plan:
    """A plan from the fields of `Plan` and of `Published`, mixed. None leaves the default; repeats in lists go."""
    given = {name: value for name, value in options.items() if value is not None}
    for name in given.keys() & {"distributions", "a_values", "sources"}:
        given[name] = tuple(sorted(set(given[name])) if name == "a_values" else dict.fromkeys(given[name]))
    settings = {field.name: given.pop(field.name) for field in dataclasses.fields(Published) if field.name in given}
    return Plan(**given, settings=Published(**settings))


def _world(plan: Plan, count: Callable[[int], object] | None, a: float, run: int) -> World:
    stop = Stop()

    def pulse(generations: int) -> None:
        if stop.is_set():
            raise CancelledError
        if count:
            count(generations)

    return run_world(plan, a, run, pulse)


def run_study(plan: Plan, workers: int | None = None, scheduler: Scheduler = None) -> dict[str, pd.DataFrame]:
    """The study's tables, by name."""
    tasks, total = list(itertools.product(plan.a_values, range(plan.runs))), plan.total_generations
    worlds: dict[int, World] = {}
    pulses: queue.SimpleQueue[int] = queue.SimpleQueue()  # only local workers tell of their progress within a world
    pulsed = 0
    if scheduler is None:  # Ctrl-C can interrupt the compiler only in the main thread, so the first steps are here.
        run_world(dataclasses.replace(plan, landscapes=1, generations=1, sample_every=1), plan.a_values[0], 1)

    def show() -> None:
        nonlocal pulsed
        pulsed += sum(pulses.get() for _ in range(pulses.qsize()))
        done = max(pulsed, total * len(worlds) // len(tasks))
        report(done / total, f"{done:,} of {total:,} generations")

    with progress("Cones World") as report, task_pool(workers, scheduler, threads=True) as pool:
        world = functools.partial(_world, plan, pulses.put if scheduler is None else None)
        for place, finished in pool.finished(world, tasks, show):
            worlds[place] = finished
    return gather(plan, (worlds[place] for place in range(len(tasks))))


def _text(study: Study, folder: Path) -> str:
    columns = {
        "distribution": "distribution",
        "a": "A",
        "generations_to_solution": "generations",
        "evaluations_to_solution": "evaluations",
        "segregation": "segregation",
    }
    formats = {"generations": "{:,.0f}".format, "evaluations": "{:,.0f}".format, "segregation": "{:.3f}".format}
    table = summary(study).rename(columns=columns)[list(columns.values())].to_string(index=False, formatters=formats)
    heading = f"Mean cost of a solution, from landscape {study.settled_from} on:"
    return f"{heading}\n{table}\nReport: {folder / 'report.html'}"


def run_cones(plan: Plan, workers: int | None = None, out: Path | None = None, scheduler: Scheduler = None) -> Finished:
    folder = new_folder(out, "cones")
    console.print(f"Running {plan.total_generations:,} generations into {folder}")
    tables = run_study(plan, workers, scheduler)
    study = Study(**tables, plan=dataclasses.asdict(plan))
    derived = {"summary": summary(study), "flow_changes": study.flow_changes, "net_flow": study.net_flow}
    for name, table in {**tables, **derived, "hypotheses": hypotheses(study)}.items():
        write_frame(folder / f"{name}.parquet", table, {**FORMAT, "plan": study.plan})
    write_bytes(folder / "report.html", cones_page(study).encode())
    results = derived["summary"].astype(object).where(derived["summary"].notna(), None).to_dict("records")
    result = {"results": results, "from_landscape": study.settled_from, "run": folder, "report": folder / "report.html"}
    return Finished(result, _text(study, folder))
