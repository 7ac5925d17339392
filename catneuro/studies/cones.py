"""The Cones World study as a job: worlds over the workers, then Parquet tables and a
report.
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
from catneuro.runs.folder import RUN, Run, RunFolder, new_run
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

_WORLDS = "worlds"
FORMAT = {"format": "catneuro-cones", "version": 1}


def plan_from(**options: Any) -> Plan:
    """A plan from the fields of `Plan` and of `Published`, mixed.

    None leaves the default; repeats in lists go.
    """
    given = {name: value for name, value in options.items() if value is not None}
    for name in given.keys() & {"distributions", "a_values", "sources"}:
        given[name] = tuple(
            sorted(set(given[name]))
            if name == "a_values"
            else dict.fromkeys(given[name])
        )
    settings = {
        field.name: given.pop(field.name)
        for field in dataclasses.fields(Published)
        if field.name in given
    }
    return Plan(**given, settings=Published(**settings))


def _world(
    plan: Plan, count: Callable[[int], object] | None, a: float, run: int
) -> World:
    stop = Stop()

    def pulse(generations: int) -> None:
        if stop.is_set():
            raise CancelledError
        if count:
            count(generations)

    return run_world(plan, a, run, pulse)


def _save(run: RunFolder, place: int, world: World) -> None:
    tables = {
        f"table:{name}": np.frombuffer(frame.to_parquet(index=False), np.uint8)
        for name, frame in world.frames.items()
    }
    arrays = tables | {
        f"transitions:{name}": counts for name, counts in world.transitions.items()
    }
    run.save(
        f"{_WORLDS}/{place}.safetensors",
        arrays,
        {"a": repr(world.a), "tables": " ".join(world.frames)},
    )


def _saved(run: RunFolder, place: int, plan: Plan) -> World | None:
    if not (saved := run.load(f"{_WORLDS}/{place}.safetensors")):
        return None
    arrays, texts = saved
    frames = {
        name: pd.read_parquet(io.BytesIO(arrays[f"table:{name}"].tobytes()))
        for name in texts["tables"].split()
    }
    return World(
        float(texts["a"]),
        frames,
        {name: arrays[f"transitions:{name}"] for name in plan.distributions},
    )


def run_study(
    plan: Plan, workers: int | None = None, run: RunFolder | None = None
) -> dict[str, pd.DataFrame]:
    """The study's tables, by name.

    With a run folder, each world is saved there, and none is run twice.
    """
    tasks = list(itertools.product(plan.a_values, range(plan.runs)))
    total = plan.total_generations
    worlds = {
        place: world
        for place in range(len(tasks))
        if run and (world := _saved(run, place, plan))
    }
    due = [place for place in range(len(tasks)) if place not in worlds]
    local = not current_cluster.get()
    # only local workers tell of their progress within a world
    pulses: queue.SimpleQueue[int] = queue.SimpleQueue()
    pulsed = total * len(worlds) // len(tasks)
    # Ctrl-C can interrupt the compiler only in the main thread, so the first steps are
    # taken here.
    if local:
        run_world(
            dataclasses.replace(plan, landscapes=1, generations=1, sample_every=1),
            plan.a_values[0],
            1,
        )

    def show() -> None:
        nonlocal pulsed
        pulsed += sum(pulses.get() for _ in range(pulses.qsize()))
        done = max(pulsed, total * len(worlds) // len(tasks))
        report(done / total, f"{done:,} of {total:,} generations")

    with progress("Cones World") as report, task_pool(workers) as pool:
        work = functools.partial(_world, plan, pulses.put if local else None)
        for at, finished in pool.finished(work, [tasks[place] for place in due], show):
            worlds[due[at]] = finished
            if run:
                _save(run, due[at], finished)
    return gather(plan, (worlds[place] for place in range(len(tasks))))


def run_cones(
    plan: Plan,
    workers: int | None = None,
    out: Path | None = None,
    scheduler: Scheduler = None,
) -> Result:
    # as resume asks
    config = {
        "workers": workers,
        "device": "cpu",
        "budget_s": None,
        "search": {"generations": None},
    }
    about = {"kind": KIND.name, "config": config, "plan": dataclasses.asdict(plan)}
    with on_cluster(scheduler), new_run(out, KIND.name, about) as run:
        return carry_on(run)


def _text(result: Mapping[str, Any]) -> str:
    """The study's result, for a person."""
    columns = {
        "distribution": "distribution",
        "a": "A",
        "generations_to_solution": "generations",
        "evaluations_to_solution": "evaluations",
        "segregation": "segregation",
    }
    formats = {
        "generations": "{:,.0f}".format,
        "evaluations": "{:,.0f}".format,
        "segregation": "{:.3f}".format,
    }
    table = pd.DataFrame(result["results"])[list(columns)].rename(columns=columns)
    heading = f"Mean cost of a solution, from landscape {result['from_landscape']} on:"
    return (
        f"{heading}\n{table.to_string(index=False, formatters=formats)}\nReport:"
        f" {result['report']}"
    )


def carry_on(run: Run) -> Result:
    """Run the worlds that are not yet saved.

    In the end the folder holds only the tables and the report.
    """
    plan = TypeAdapter(Plan).validate_python(run.about["plan"])
    console.print(f"Running {plan.total_generations:,} generations into {run.path}")
    with resumable(run):
        (run / _WORLDS).mkdir(exist_ok=True)
        tables = run_study(plan, run.about["config"]["workers"], run)
        study = Study(**tables, plan=dataclasses.asdict(plan))
        derived = {
            "summary": summary(study),
            "flow_changes": study.flow_changes,
            "net_flow": study.net_flow,
        }
        for name, table in {
            **tables,
            **derived,
            "hypotheses": hypotheses(study),
        }.items():
            write_frame(run / f"{name}.parquet", table, {**FORMAT, "plan": study.plan})
        write_bytes(report := run / "report.html", cones_page(study).encode())
    (run / RUN).unlink()
    shutil.rmtree(run / _WORLDS)
    with suppress(OSError):  # Windows keeps a file that is open
        (run / LOCK).unlink()
    results = (
        derived["summary"]
        .astype(object)
        .where(derived["summary"].notna(), None)
        .to_dict("records")
    )
    fields = {
        "results": results,
        "from_landscape": study.settled_from,
        "run": run.path,
        "report": report,
    }
    return Result(fields, _text(fields))


class ConesKind(RunKind):
    name = "cones"

    def check(self, run: Run, began_with: Mapping[str, Any]) -> None:
        require_same_limits(run, began_with, "a Cones World study")

    def carry_on(self, run: Run) -> Result:
        return carry_on(run)


KIND = ConesKind()
