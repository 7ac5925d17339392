"""The Cones World study as a run: it plays worlds, and writes tables and a report.

A world is one sequence of landscapes, which every distribution meets.
"""

import dataclasses
import functools
import io
import itertools
import queue
import shutil
from collections.abc import Callable, Mapping
from concurrent.futures import CancelledError
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pydantic import TypeAdapter

from catneuro.catgame.population import Published
from catneuro.catgame.study import Plan, World, gather, run_world
from catneuro.report.cones.html import cones_page
from catneuro.report.cones.measures import Study, summary
from catneuro.report.cones.verdicts import hypotheses
from catneuro.runs.files import LOCK, write_bytes, write_frame
from catneuro.runs.folder import REPORT, RUN, Run, RunFolder, new_run
from catneuro.runs.kind import RunKind, require_same_limits
from catneuro.runs.progress import console, progress
from catneuro.runs.result import Result
from catneuro.runs.session import resumable
from catneuro.runs.workers import (
    Scheduler,
    Stop,
    current_cluster,
    on_cluster,
    task_pool,
)
from catneuro_base.files import remove

_WORLDS = "worlds"
FORMAT = {"format": "catneuro-cones", "version": 1}


def plan_from(**options: Any) -> Plan:
    """A plan from the fields of `Plan` and of `Published`, mixed.

    None leaves the default, and a list loses its repeats.
    """
    given = {name: value for name, value in options.items() if value is not None}
    for name in given.keys() & {"distributions", "sources"}:
        given[name] = tuple(dict.fromkeys(given[name]))
    if "a_values" in given:
        given["a_values"] = tuple(sorted(set(given["a_values"])))
    settings = {}
    for field in dataclasses.fields(Published):
        if field.name in given:
            settings[field.name] = given.pop(field.name)
    return Plan(**given, settings=Published(**settings))


def _world(
    plan: Plan, count: Callable[[int], object] | None, a: float, run: int
) -> World:
    """Play one world on a worker. `count` is told of generations as they finish."""
    stop = Stop()

    def on_progress(generations: int) -> None:
        if stop.is_set():
            raise CancelledError
        if count:
            count(generations)

    return run_world(plan, a, run, on_progress)


def _save(run: RunFolder, place: int, world: World) -> None:
    arrays: dict[str, np.ndarray] = {}
    for name, frame in world.frames.items():
        arrays[f"table:{name}"] = np.frombuffer(frame.to_parquet(index=False), np.uint8)
    for name, counts in world.transitions.items():
        arrays[f"transitions:{name}"] = counts
    texts = {"a": repr(world.a), "tables": " ".join(world.frames)}
    run.save(f"{_WORLDS}/{place}.safetensors", arrays, texts)


def _saved(run: RunFolder, place: int, plan: Plan) -> World | None:
    saved = run.load(f"{_WORLDS}/{place}.safetensors")
    if not saved:
        return None
    arrays, texts = saved
    frames = {
        name: pd.read_parquet(io.BytesIO(arrays[f"table:{name}"].tobytes()))
        for name in texts["tables"].split()
    }
    transitions = {name: arrays[f"transitions:{name}"] for name in plan.distributions}
    return World(float(texts["a"]), frames, transitions)


def _compile(plan: Plan) -> None:
    """Take a first step in the main thread, where Ctrl-C can interrupt the compiler."""
    tiny = dataclasses.replace(plan, landscapes=1, generations=1, sample_every=1)
    run_world(tiny, plan.a_values[0], run=1)


def run_study(
    plan: Plan, workers: int | None = None, run: RunFolder | None = None
) -> dict[str, pd.DataFrame]:
    """The study's tables, by name.

    With a run folder, each world is saved there, and none is played twice.
    """
    tasks = list(itertools.product(plan.a_values, range(plan.runs)))
    places = range(len(tasks))
    worlds = {}
    for place in places:
        if run and (world := _saved(run, place, plan)):
            worlds[place] = world
    due = [place for place in places if place not in worlds]

    # Only local workers can tell of their progress within a world.
    counts: queue.SimpleQueue[int] = queue.SimpleQueue()
    is_local = not current_cluster.get()
    if is_local:
        _compile(plan)
    work = functools.partial(_world, plan, counts.put if is_local else None)
    total = plan.total_generations
    per_world = total // len(tasks)
    counted = per_world * len(worlds)

    def show() -> None:
        nonlocal counted
        counted += sum(counts.get() for _ in range(counts.qsize()))
        done = max(counted, per_world * len(worlds))
        report(done / total, f"{done:,} of {total:,} generations")

    with progress("Cones World") as report, task_pool(workers) as pool:
        for index, finished in pool.finished(work, [tasks[each] for each in due], show):
            worlds[due[index]] = finished
            if run:
                _save(run, due[index], finished)
    return gather(plan, (worlds[place] for place in places))


def run_cones(
    plan: Plan,
    workers: int | None = None,
    out: Path | None = None,
    scheduler: Scheduler = None,
) -> Result:
    """Run a whole study in a new run folder."""
    # `catneuro resume` expects every run to have these settings.
    config = {
        "workers": workers,
        "device": "cpu",
        "budget_s": None,
        "search": {"generations": None},
    }
    about = {"kind": KIND.name, "config": config, "plan": dataclasses.asdict(plan)}
    with on_cluster(scheduler), new_run(out, KIND.name, about) as run:
        return KIND.carry_on(run)


def _result(run: Run, study: Study, results: pd.DataFrame) -> Result:
    table = pd.DataFrame(
        {
            "distribution": results.distribution,
            "A": results.a,
            "generations": results.generations_to_solution.map("{:,.0f}".format),
            "evaluations": results.evaluations_to_solution.map("{:,.0f}".format),
            "segregation": results.segregation.map("{:.3f}".format),
        }
    )
    lines = [
        f"Mean cost of a solution, from landscape {study.settled_from} on:",
        table.to_string(index=False),
        f"Report: {run / REPORT}",
    ]
    without_nan = results.astype(object).where(results.notna(), None)
    fields = {
        "results": without_nan.to_dict("records"),
        "from_landscape": study.settled_from,
        "run": run.path,
        "report": run / REPORT,
    }
    return Result(fields, "\n".join(lines))


def _remove_working_files(run: Run) -> None:
    remove(run / RUN)
    shutil.rmtree(run / _WORLDS)
    with suppress(OSError):  # Windows keeps a file that is open
        (run / LOCK).unlink()


class ConesKind(RunKind):
    """A Cones World study, as `catneuro resume` knows it."""

    name = "cones"

    def check(self, run: Run, began_with: Mapping[str, Any]) -> None:
        require_same_limits(run, began_with, "a Cones World study")

    def carry_on(self, run: Run) -> Result:
        """Play the worlds that are not yet saved.

        In the end the folder holds only the tables and the report.
        """
        plan = TypeAdapter(Plan).validate_python(run.about["plan"])
        console.print(f"Running {plan.total_generations:,} generations into {run.path}")
        with resumable(run):
            (run / _WORLDS).mkdir(exist_ok=True)
            tables = run_study(plan, run.about["config"]["workers"], run)
            study = Study(**tables, plan=dataclasses.asdict(plan))
            tables["summary"] = summary(study)
            tables["flow_changes"] = study.flow_changes
            tables["net_flow"] = study.net_flow
            tables["hypotheses"] = hypotheses(study)
            attributes = {**FORMAT, "plan": study.plan}
            for name, table in tables.items():
                write_frame(run / f"{name}.parquet", table, attributes)
            write_bytes(run / REPORT, cones_page(study).encode())
        _remove_working_files(run)
        return _result(run, study, tables["summary"])


KIND = ConesKind()
