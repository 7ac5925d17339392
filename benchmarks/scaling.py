"""A search on real Dask processes: two one-core workers against one, what a candidate
costs to send, and a projection.

The search has the settings of configs/fighter.yaml, on made-up rows, and saves every
generation. Run it in a network that has only loopback:  unshare -rn sh -c 'ip link set
lo up && python benchmarks/scaling.py'

The projection adds up, for a generation, all CPU time of the driver and of the
scheduler, and for each leg of the race the time of the busiest worker. It leaves out
the network, and that the three overlap.
"""

import heapq
import math
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

import numpy as np
import psutil
from distributed import Client
from evaluator import INPUTS, OUTPUTS, made_up_task

from catneuro.data.rows import Split
from catneuro.genome.lowering import Lowering
from catneuro.runs.config import RunConfig, overlaid, read_config
from catneuro.runs.engine import engine_and_pool
from catneuro.runs.evolve import Search
from catneuro.runs.folder import new_run
from catneuro.runs.workers import on_cluster
from catneuro.training.candidates import CandidateTrainer
from catneuro.training.problem import Problem

ADDRESS = "tcp://127.0.0.1:8786"
PRIVATE = [
    "--host",
    "127.0.0.1",
    "--no-dashboard",
    "--dashboard-address",
    "127.0.0.1:0",
]
GENERATIONS = 2
MANY_WORKERS = 150
LARGE_POPULATION = 600
# all is sent, and next to nothing is trained
TOKEN = {"training.sample_rows": 256, "training.validation_rows": 64}
WARM_UP = TOKEN | {"search.population": 12}  # loads the kernel


class Spent(NamedTuple):
    """In a generation. `cpu_s` is by process."""

    wall_s: float
    cpu_s: np.ndarray
    tasks: float
    losses: list[float | None]


def config_with(changes: dict[str, Any]) -> RunConfig:
    fields = {
        key: value
        for key, value in read_config("fighter").items()
        if key in RunConfig.model_fields
    }
    return RunConfig.model_validate(overlaid(fields, {"workers": 1, **changes}))


def search(
    task: Problem,
    changes: dict[str, Any],
    scheduler: str | None,
    processes: list[psutil.Process],
) -> Spent:
    """From its first generation, so with the sending of the data."""

    def clocks() -> np.ndarray:
        return np.array(
            [time.perf_counter(), *(sum(each.cpu_times()[:2]) for each in processes)]
        )

    config = config_with(changes)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        run = stack.enter_context(
            new_run(folder, "", {"config": config.model_dump(mode="json")})
        )
        stack.enter_context(on_cluster(scheduler))
        job = Search(task, config, *stack.enter_context(engine_and_pool(config)), run)
        began = clocks()
        for _ in range(GENERATIONS):
            job.generation(math.inf)
        spent = (clocks() - began) / GENERATIONS
    trained = [
        sum(each.was_trained for each in job.records if each.generation == at)
        for at in range(GENERATIONS)
    ]
    tasks = np.mean(
        [count + math.ceil(config.training.racing_share * count) for count in trained]
    )
    return Spent(
        spent[0], spent[1:], float(tasks), [each.outcome.loss for each in job.records]
    )


def legs_at_home(task: Problem) -> tuple[Spent, list[list[tuple[int, float]]]]:
    """For each leg of each generation, every request's estimated effort and its CPU
    time.
    """
    legs: list[list[tuple[int, float]]] = []
    train = CandidateTrainer._train
    latest = None

    def timed(
        self: CandidateTrainer, engine: Any, requests: Any, deadline: float
    ) -> Any:
        nonlocal latest
        began = time.thread_time()
        results = train(self, engine, requests, deadline)
        if latest != (latest := requests[0].rows_trained > 0):
            legs.append([])
        legs[-1].append((requests[0].effort, time.thread_time() - began))
        return results

    with mock.patch.object(CandidateTrainer, "_train", timed):
        return search(task, {}, None, [psutil.Process()]), legs


def busiest_s(leg: list[tuple[int, float]], workers: int, extra_s: float) -> float:
    loads = [0.0] * workers
    for _, seconds in sorted(leg, reverse=True):
        heapq.heapreplace(loads, loads[0] + seconds + extra_s)
    return max(loads)


@contextmanager
def started(*arguments: str) -> Iterator[psutil.Process]:
    command = [sys.executable, "-m", "dask", *arguments, *PRIVATE]
    environment = os.environ | {"OMP_NUM_THREADS": "1"}
    with psutil.Popen(command, env=environment, stderr=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.kill()


def main() -> None:
    data = made_up_task(np.random.default_rng(0))
    config = config_with({})
    rows = config.training.sample_rows + config.training.validation_rows
    sample = config.training.sample_rows
    data = data.take(np.arange(rows) % data.size)
    split = Split(*np.split(np.arange(rows), [sample, rows]))
    task = Problem(
        data, split, "divergence", Lowering(INPUTS, OUTPUTS, 1024, config.max_weights)
    )
    search(task, WARM_UP, None, [])
    home, legs = legs_at_home(task)
    print(
        f"A generation of {home.tasks:.0f} tasks in one thread: {home.wall_s:.2f} s,"
        f" {home.cpu_s[0]:.2f} CPU-s"
    )
    with ExitStack() as stack:
        processes = [
            psutil.Process(),
            stack.enter_context(started("scheduler", "--port", "8786")),
        ]
        client = stack.enter_context(Client(ADDRESS, timeout=60))
        walls = []
        for count, core in enumerate(sorted(os.sched_getaffinity(0))[:2], 1):
            processes.append(
                stack.enter_context(
                    started("worker", ADDRESS, "--nthreads", "1", "--no-nanny")
                )
            )
            processes[-1].cpu_affinity([core])
            client.wait_for_workers(count)
            search(task, WARM_UP, ADDRESS, processes)
            spent = search(task, {}, ADDRESS, processes)
            assert spent.losses == home.losses
            walls.append(spent.wall_s)
            driver, scheduler, *workers = spent.cpu_s
            shares = (
                f"driver {driver:.2f}, scheduler {scheduler:.2f}, workers"
                f" {sum(workers):.2f}"
            )
            print(
                f"On {count} of Dask's workers: {spent.wall_s:.2f} s, with the same"
                f" losses. CPU-s: {shares}"
            )
        print(f"Two workers are {walls[0] / walls[1]:.2f} times as fast as one")
        token = search(
            task, TOKEN | {"search.population": LARGE_POPULATION}, ADDRESS, processes
        )
    driver, scheduler, *workers = token.cpu_s / token.tasks
    costs = (
        f"scheduler {1e3 * scheduler:.1f}, driver {1e3 * driver:.1f}, worker"
        f" {1e3 * sum(workers):.1f}"
    )
    print(f"CPU-ms for each task, beside its training: {costs}")
    for population in (config.search.population, LARGE_POPULATION):
        scale = population / config.search.population
        scaled = [(leg * math.ceil(scale))[: round(scale * len(leg))] for leg in legs]
        serial_s = (driver + scheduler) * sum(map(len, scaled))
        seconds = {
            count: (
                (serial_s + sum(busiest_s(leg, count, sum(workers)) for leg in scaled))
                / GENERATIONS
            )
            for count in (1, 2, 10, 36, MANY_WORKERS)
        }
        gains = (
            f"{count}: {each:.2f} s ({seconds[1] / each:.2f}x)"
            for count, each in seconds.items()
        )
        print(
            f"Projected for a population of {population}, by workers:"
            f" {', '.join(gains)}"
        )


if __name__ == "__main__":
    main()
