"""One search of a comparison, stopped at an exact number of trainings.

A training is a candidate whose training was begun, whether it then diverged, dropped
out of the race or finished it. A repeat that the cache answers, or a network that is
too large to train, costs nothing and does not count.
"""

import math
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor
from dataclasses import dataclass, field
from typing import Any

from catneuro.genome.lowering import Assembly
from catneuro.runs.config import RunConfig
from catneuro.runs.engine import engine_on
from catneuro.runs.evolve import Record, Search, Trained
from catneuro.runs.task import Task
from catneuro.training.problem import Problem, Scorer
from catneuro.training.trainer import Engine

Row = dict[str, int | float | str]


@dataclass(frozen=True)
class Model:
    """One of the best networks of a search, without its weights."""

    number: int
    assembly: Assembly
    loss: float
    size: int


@dataclass
class Searched:
    """All that is kept of a search, beside its winner's file.

    `curve` is the best so far after each generation.
    """

    records: list[Record]
    curve: list[Row]
    best: list[Model] = field(default_factory=list)
    play: dict[str, list[Row]] = field(default_factory=dict)
    cpu_s: float = 0.0


class _SameThread(Executor):
    """Keeps a search on its worker's one thread, whose clock then gives its cost."""

    def map(
        self, fn: Callable[..., Any], *iterables: Iterable[Any], **_: Any
    ) -> Iterator[Any]:
        return map(fn, *iterables)


def _searched(
    task: Problem, trainings: int, config: RunConfig, engine: Engine
) -> tuple[Searched, Trained]:
    began = time.thread_time()
    search = Search(task, config, engine, _SameThread(), None, trainings)
    test = Scorer(task, task.split.test)
    test_losses: dict[int, float] = {}
    curve: list[Row] = []

    def extend_curve() -> None:
        for best in search.best(1):
            if best.number not in test_losses:
                step = engine.step(best.network, best.weights, task.loss)
                test_losses[best.number] = test(step)
            curve.append(
                {
                    "generation": search.evolution.generation,
                    "trainings": search.trainings,
                    "loss": best.loss,
                    "test_loss": test_losses[best.number],
                }
            )

    search.run(math.inf, lambda fraction, status="": None, extend_curve)
    models = [
        Model(each.number, each.assembly, each.loss, each.size)
        for each in search.evolution.best
    ]
    cpu_s = time.thread_time() - began
    return Searched(search.records, curve, models, cpu_s=cpu_s), search.best(1)[0]


def search_once(
    task: Task[Any], trainings: int, rounds: int, config: RunConfig
) -> tuple[Searched, bytes]:
    """The record of a search, and its winner as a model file.

    It ends early only if it finds nothing new to train.
    """
    with engine_on(config.device, config.training.engine == "auto") as engine:
        searched, winner = _searched(task.problem(config), trainings, config, engine)
    model, searched.play = task.assess(winner, config.seed, rounds)
    return searched, model
