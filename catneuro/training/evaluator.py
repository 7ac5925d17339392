"""Trains a generation of assemblies, with racing, weight inheritance and a cache of identical ones.

Every candidate has its own seed and the race's two legs are synchronous, so the workers' timing changes nothing.
"""

import hashlib
import math
import time
from collections.abc import Collection, Iterable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from catneuro.genome.lowering import Assembly
from catneuro.genome.program import Program, Weights
from catneuro.training.settings import TrainingSettings
from catneuro.training.task import Scorer, Task
from catneuro.training.trainer import Course, Engine, Trainer
from catneuro.training.weights import inherit, initial_weights

DIVERGED, TOO_LARGE, OUT_OF_TIME = "diverged", "too large", "out of time"

_SHORTEST_S = 0.3


class Entrant(Protocol):
    @property
    def number(self) -> int: ...
    @property
    def assembly(self) -> Assembly: ...
    @property
    def donor(self) -> int | None: ...


@dataclass(frozen=True)
class Outcome:
    """`number` is that of the candidate that was trained, an earlier one for a repeat. A failure has no loss."""

    number: int
    fingerprint: str
    size: int
    loss: float | None = None
    rows_trained: int = 0
    failure: str | None = None


@dataclass(frozen=True)
class _Run:
    entrant: Entrant
    program: Program
    outcome: Outcome
    weights: Weights | None = None


class Evaluator:
    """`weights`, and the outcomes that it is told to `remember`, are all of its state."""

    def __init__(self, task: Task, settings: TrainingSettings, engine: Engine, pool: Executor, seed: int) -> None:
        self._task, self._settings, self._engine, self._pool, self._seed = task, settings, engine, pool, seed
        rng = np.random.default_rng(seed)
        self._sample = np.sort(rng.permutation(task.split.train)[: settings.sample_rows])
        self._score = Scorer(task, np.sort(rng.permutation(task.split.validation)[: settings.validation_rows]))
        self.weights: dict[int, Weights] = {}
        self._cache: dict[str, Outcome] = {}

    def evaluate(self, entrants: Sequence[Entrant], deadline: float = math.inf) -> list[Outcome]:
        """Training that has not begun by `deadline`, on `time.monotonic`, is left out once there is some result."""
        settings, runs = self._settings, [self._enter(entrant) for entrant in entrants]
        first_of = {run.outcome.fingerprint: run for run in reversed(runs)}
        fresh = [
            run
            for run in runs
            if not settings.cache
            or (run is first_of[run.outcome.fingerprint] and run.outcome.fingerprint not in self._cache)
        ]
        first_epochs = settings.racing_epochs if settings.racing else settings.epochs
        finished = self._leg(fresh, first_epochs, deadline)
        if first_epochs < settings.epochs:
            sound = sorted((run for run in finished.values() if run.weights), key=lambda run: run.outcome.loss or 0)
            leaders = sound[: math.ceil(settings.racing_share * len(sound))]
            finished |= self._leg(leaders, settings.epochs - first_epochs, deadline)
        outcomes = {run.outcome.fingerprint: run.outcome for run in finished.values()} | self._cache
        self.remember(run.outcome for run in finished.values())
        return [
            finished[run.entrant.number].outcome
            if run.entrant.number in finished
            else outcomes[run.outcome.fingerprint]
            for run in runs
        ]

    def remember(self, outcomes: Iterable[Outcome]) -> None:
        self._cache |= {outcome.fingerprint: outcome for outcome in outcomes if outcome.failure != OUT_OF_TIME}

    def forget_all_but(self, numbers: Collection[int]) -> None:
        self.weights = {number: weights for number, weights in self.weights.items() if number in numbers}

    def _enter(self, entrant: Entrant) -> _Run:
        lowering = self._task.lowering
        program, course = lowering(entrant.assembly), self._course(entrant.assembly, 0)
        identity = f"{program.structure} {course.learning_rate} {course.weight_decay} {course.schedule}"
        too_large = program.weight_count > (lowering.max_weights or math.inf)
        fingerprint = hashlib.sha256(identity.encode()).hexdigest()[:16]
        failure = TOO_LARGE if too_large else OUT_OF_TIME  # until it is trained
        return _Run(entrant, program, Outcome(entrant.number, fingerprint, program.weight_count, failure=failure))

    def _course(self, assembly: Assembly, epochs: int, seconds: float | None = None) -> Course:
        settings, rate = self._settings, learning_rate_of(assembly)
        return Course(epochs, rate, settings.batch_size, 0.0, settings.schedule, seconds).following(assembly.blueprint)

    def _leg(self, runs: Sequence[_Run], epochs: int, deadline: float) -> dict[int, _Run]:
        finished = self._pool.map(lambda run: self._train(run, epochs, deadline), runs)
        return {run.entrant.number: run for run in finished}

    def _train(self, run: _Run, epochs: int, deadline: float) -> _Run:
        """One leg is a whole schedule, so that the losses of those who drop out are of annealed networks too."""
        settings, number, done = self._settings, run.entrant.number, run.outcome.rows_trained
        if run.outcome.failure == TOO_LARGE or (time.monotonic() > deadline and self.weights):
            return run
        rng = np.random.default_rng([self._seed, number, done])
        weights = run.weights or initial_weights(run.program, rng)
        if settings.inheritance and not done and run.entrant.donor in self.weights:
            weights = inherit(weights, self.weights[run.entrant.donor])
        step = self._engine.step(run.program, weights, self._task.loss)
        left_s = max(deadline - time.monotonic(), _SHORTEST_S) if settings.hurry and deadline < math.inf else None
        course = self._course(run.entrant.assembly, epochs, left_s)
        trainer = Trainer(step, self._task.data, self._sample, course, rng, self._engine.stop)
        weights = trainer.run(self._score.rows if settings.early_stopping else None)
        loss = self._score(self._engine.step(run.program, weights, self._task.loss))
        outcome = replace(run.outcome, rows_trained=done + trainer.rows_trained)
        if not (math.isfinite(loss) and all(np.isfinite(array).all() for array in weights.values())):
            self.weights.pop(number, None)
            return replace(run, outcome=replace(outcome, loss=None, failure=DIVERGED), weights=None)
        self.weights[number] = weights
        return replace(run, outcome=replace(outcome, loss=loss, failure=None), weights=weights)


def learning_rate_of(assembly: Assembly) -> float:
    assert assembly.blueprint.learning_rate is not None
    return assembly.blueprint.learning_rate
