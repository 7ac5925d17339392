"""The Cones World study as a job: worlds over worker threads, then Parquet tables and a report."""

import dataclasses
import itertools
import threading
from collections.abc import Generator
from concurrent.futures import CancelledError, wait
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from catneuro.catgame.population import Published
from catneuro.catgame.study import Plan, World, gather, run_world
from catneuro.jobs.files import new_folder, write_bytes, write_frame
from catneuro.jobs.progress import console, progress
from catneuro.jobs.workers import worker_pool
from catneuro.report.cones.html import cones_page
from catneuro.report.cones.measures import Study, summary
from catneuro.report.cones.verdicts import hypotheses

FORMAT = {"format": "catneuro-cones", "version": 1}

_REFRESH_S = 0.2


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


def _worlds(plan: Plan, workers: int | None) -> Generator[World, None, None]:
    """Worlds in the plan's order. When the caller stops, so do the workers, at their next pulse."""
    stopped, lock, done = threading.Event(), threading.Lock(), 0

    def pulse(generations: int) -> None:
        nonlocal done
        if stopped.is_set():
            raise CancelledError
        with lock:
            done += generations

    with progress("Cones World") as report, worker_pool(workers) as pool:
        try:
            tasks = itertools.product(plan.a_values, range(plan.runs))
            for future in [pool.submit(run_world, plan, a, run, pulse) for a, run in tasks]:
                while not wait([future], _REFRESH_S).done:
                    report(done / plan.total_generations, f"{done:,} of {plan.total_generations:,} generations")
                yield future.result()
        finally:
            stopped.set()


def run_study(plan: Plan, workers: int | None = None) -> dict[str, pd.DataFrame]:
    """The study's tables, by name."""
    # Ctrl-C can interrupt the compiler only in the main thread, so the first steps are taken here.
    run_world(dataclasses.replace(plan, landscapes=1, generations=1, sample_every=1), plan.a_values[0], 1)
    with closing(_worlds(plan, workers)) as worlds:
        return gather(plan, worlds)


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


def run_cones(plan: Plan, workers: int | None = None, out: Path | None = None) -> Finished:
    folder = new_folder(out, "cones")
    console.print(f"Running {plan.total_generations:,} generations into {folder}")
    tables = run_study(plan, workers)
    study = Study(**tables, plan=dataclasses.asdict(plan))
    derived = {"summary": summary(study), "flow_changes": study.flow_changes, "net_flow": study.net_flow}
    for name, table in {**tables, **derived, "hypotheses": hypotheses(study)}.items():
        write_frame(folder / f"{name}.parquet", table, {**FORMAT, "plan": study.plan})
    write_bytes(folder / "report.html", cones_page(study).encode())
    results = derived["summary"].astype(object).where(derived["summary"].notna(), None).to_dict("records")
    result = {"results": results, "from_landscape": study.settled_from, "run": folder, "report": folder / "report.html"}
    return Finished(result, _text(study, folder))
