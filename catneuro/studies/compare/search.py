"""One search of a comparison, stopped at an exact number of trainings.

A training is a candidate whose training was begun, whether it then diverged, dropped
out of the race or finished it. A repeat that the cache answers, or a network that is
too large to train, costs nothing and does not count.
"""

import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor
from dataclasses import dataclass, field
from typing import Any, Protocol

from catneuro.runs.config import RunConfig
from catneuro.runs.engine import engine_on
from catneuro.runs.errors import RunError
from catneuro.runs.evolve import Record, Trained
from catneuro.search.evolution import Evolution, Trial
from catneuro.training.evaluator import Evaluator
from catneuro.training.problem import Problem, Scorer
from catneuro.training.trainer import Engine

Row = dict[str, int | float | str]

_BARREN_GENERATIONS = 20


class Subject(Protocol):
    """What is searched on. Its held-out rows are the same for every config."""

    def task(self, config: Any) -> Problem: ...
    def export(self, trained: Trained) -> bytes: ...
    def play(self, trained: Trained, seed: int) -> dict[str, list[Row]]:
        """Tables of how a winner plays, by name."""


@dataclass
class Searched:
    """All that is kept of a search, beside its winner's file.

    `curve` is the best so far after each generation.
    """

    records: list[Record]
    curve: list[Row]
    best: list[Trial] = field(default_factory=list)
    play: dict[str, list[Row]] = field(default_factory=dict)
    cpu_s: float = 0.0


class _Here(Executor):
    """A search keeps to its worker's one thread, whose clock then gives its cost."""

    def map(
        self, fn: Callable[..., Any], *iterables: Iterable[Any], **_: Any
    ) -> Iterator[Any]:
        return map(fn, *iterables)


def _generation(
    evolution: Evolution, evaluator: Evaluator, allowed: int
) -> list[Record]:
    """It is cut short once `allowed` candidates have been trained."""
    candidates = evolution.ask()
    records = list[Record]()
    while group := candidates[len(records) :][
        : allowed - sum(each.was_trained for each in records)
    ]:
        records += [
            Record(each.number, evolution.generation, each.source, each.donor, outcome)
            for each, outcome in zip(group, evaluator.evaluate(group), strict=True)
        ]
    trials = [
        record.trial(each.assembly)
        for record, each in zip(records, candidates, strict=False)
    ]
    evolution.tell(trials + [None] * (len(candidates) - len(trials)))
    return records


def _searched(
    task: Problem, trainings: int, config: RunConfig, engine: Engine
) -> tuple[Searched, Trained]:
    began = time.thread_time()
    evolution = Evolution(config.search, task.lowering, config.seed)
    evaluator = Evaluator(task, config.training, engine, _Here(), config.seed)
    test = Scorer(task, task.split.test)
    searched = Searched([], [])
    winner = None
    test_loss = 0.0
    done = 0
    barren = 0
    while done < trainings and barren < _BARREN_GENERATIONS:
        records = _generation(evolution, evaluator, trainings - done)
        trained = sum(each.was_trained for each in records)
        done = done + trained
        barren = 0 if trained else barren + 1
        searched.records += records
        for best in evolution.best[:1]:
            if winner is None or winner.number != best.number:
                network = task.lowering(best.assembly)
                weights = evaluator.weights[best.number]
                winner = Trained(
                    best.number, best.assembly, network, weights, best.loss
                )
                test_loss = test(engine.step(network, weights, task.loss))
            losses = {"loss": best.loss, "test_loss": test_loss}
            searched.curve.append(
                {"generation": evolution.generation, "trainings": done, **losses}
            )
        evaluator.forget_all_but(
            evolution.donors() if config.training.inheritance else ()
        )
    if winner is None:
        failures = " or ".join(
            sorted({str(each.outcome.failure) for each in searched.records})
        )
        raise RunError(
            f"Every candidate of a search failed: {failures}. Check max_weights and the"
            " learning rates."
        )
    searched.best = evolution.best
    searched.cpu_s = time.thread_time() - began
    return searched, winner


def search_once(
    subject: Subject, trainings: int, config: RunConfig
) -> tuple[Searched, bytes]:
    """The record of a search, and its winner as a model file.

    It ends early only if it finds nothing new to train.
    """
    with engine_on(config.device, config.training.engine == "auto") as engine:
        searched, winner = _searched(subject.task(config), trainings, config, engine)
    searched.play = subject.play(winner, config.seed)
    return searched, subject.export(winner)
