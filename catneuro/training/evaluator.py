"""Trains a generation of assemblies, with racing, weight inheritance and a cache of
identical ones.

Every candidate has its own seed and the race's two legs are synchronous, so the
workers' timing changes nothing.
"""

import hashlib
import math
import time
from collections.abc import Collection, Iterable, Iterator, Sequence
from concurrent.futures import Executor
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Protocol

from catneuro.genome.lowering import Assembly
from catneuro.network.network import Network
from catneuro.network.values import Weights
from catneuro.training.candidates import (
    SHORTEST_S,
    CandidateTrainer,
    TrainingRequest,
    TrainingResult,
)
from catneuro.training.problem import Problem
from catneuro.training.settings import TrainingSettings
from catneuro.training.trainer import Cluster, Engine, TrainingPlan

DIVERGED = "diverged"
TOO_LARGE = "too large"
OUT_OF_TIME = "out of time"


class _LateError(Exception):
    pass


class Entrant(Protocol):
    @property
    def number(self) -> int: ...
    @property
    def assembly(self) -> Assembly: ...
    @property
    def donor(self) -> int | None: ...


@dataclass(frozen=True)
class Outcome:
    """`number` is that of the candidate that was trained, an earlier one for a repeat.

    A failure has no loss.
    """

    number: int
    fingerprint: str
    size: int
    loss: float | None = None
    rows_trained: int = 0
    failure: str | None = None


@dataclass(frozen=True)
class _Run:
    entrant: Entrant
    network: Network
    outcome: Outcome
    weights: Weights | None = None


class Evaluator:
    """`weights`, and the outcomes that it is told to `remember`, are all of its state."""

    def __init__(
        self,
        task: Problem,
        settings: TrainingSettings,
        engine: Engine,
        pool: Executor,
        seed: int,
    ) -> None:
        self._task = task
        self._settings = settings
        self._engine = engine
        self._pool = pool
        self._trainer = CandidateTrainer(task, settings, seed)
        self.weights: dict[int, Weights] = {}
        self._cache: dict[str, Outcome] = {}

    def evaluate(
        self, entrants: Sequence[Entrant], deadline: float = math.inf
    ) -> list[Outcome]:
        """Training that has not begun by `deadline`, on `time.monotonic`, is left out
        once there is some result.
        """
        settings = self._settings
        runs = [self._enter(entrant) for entrant in entrants]
        first_of = {run.outcome.fingerprint: run for run in reversed(runs)}
        fresh = [
            run
            for run in runs
            if not settings.cache
            or (
                run is first_of[run.outcome.fingerprint]
                and run.outcome.fingerprint not in self._cache
            )
        ]
        first_epochs = settings.racing_epochs if settings.racing else settings.epochs
        finished = self._leg(fresh, first_epochs, deadline)
        if first_epochs < settings.epochs:
            sound = sorted(
                (run for run in finished.values() if run.weights),
                key=lambda run: run.outcome.loss or 0,
            )
            leaders = sound[: math.ceil(settings.racing_share * len(sound))]
            finished |= self._leg(leaders, settings.epochs - first_epochs, deadline)
        outcomes = {
            run.outcome.fingerprint: run.outcome for run in finished.values()
        } | self._cache
        self.remember(run.outcome for run in finished.values())
        return [
            (
                finished[run.entrant.number].outcome
                if run.entrant.number in finished
                else outcomes[run.outcome.fingerprint]
            )
            for run in runs
        ]

    def remember(self, outcomes: Iterable[Outcome]) -> None:
        self._cache |= {
            outcome.fingerprint: outcome
            for outcome in outcomes
            if outcome.failure != OUT_OF_TIME
        }

    def forget_all_but(self, numbers: Collection[int]) -> None:
        self.weights = {
            number: weights
            for number, weights in self.weights.items()
            if number in numbers
        }

    def _enter(self, entrant: Entrant) -> _Run:
        lowering = self._task.lowering
        network = lowering(entrant.assembly)
        plan = self._plan(entrant.assembly, 0)
        identity = (
            f"{network.structure} {plan.learning_rate} {plan.weight_decay}"
            f" {plan.schedule}"
        )
        too_large = not lowering.fits(network)
        fingerprint = hashlib.sha256(identity.encode()).hexdigest()[:16]
        failure = TOO_LARGE if too_large else OUT_OF_TIME  # until it is trained
        return _Run(
            entrant,
            network,
            Outcome(entrant.number, fingerprint, network.weight_count, failure=failure),
        )

    def _plan(self, assembly: Assembly, epochs: int) -> TrainingPlan:
        settings = self._settings
        rate = learning_rate_of(assembly)
        return TrainingPlan(
            epochs, rate, settings.batch_size, 0.0, settings.schedule
        ).following(assembly.blueprint)

    def _request(self, run: _Run, epochs: int) -> TrainingRequest:
        """One leg is a whole schedule, so that the losses of those who drop out are of
        annealed networks too.
        """
        entrant = run.entrant
        done = run.outcome.rows_trained
        inherits = self._settings.inheritance and not done and entrant.donor is not None
        donor = self.weights.get(entrant.donor or 0) if inherits else None
        return TrainingRequest(
            entrant.number,
            done,
            run.network,
            self._plan(entrant.assembly, epochs),
            run.weights,
            donor,
        )

    def _leg(
        self, runs: Sequence[_Run], epochs: int, deadline: float
    ) -> dict[int, _Run]:
        after = {run.entrant.number: run for run in runs}
        requests = [
            self._request(run, epochs)
            for run in runs
            if run.outcome.failure != TOO_LARGE
        ]

        def record(results: Iterable[TrainingResult]) -> None:
            for number, weights, loss, rows_trained in results:
                failure = None if weights else DIVERGED
                outcome = replace(
                    after[number].outcome,
                    loss=loss,
                    rows_trained=rows_trained,
                    failure=failure,
                )
                after[number] = replace(after[number], outcome=outcome, weights=weights)
                if weights:
                    self.weights[number] = weights
                else:
                    self.weights.pop(number, None)

        def train(group: Sequence[TrainingRequest]) -> None:
            record(
                self._trainer.train(
                    self._engine, group, deadline, lambda: bool(self.weights)
                )
            )

        if cluster := self._engine.cluster:
            record(self._remotely(cluster, requests, deadline))
        else:
            list(
                self._pool.map(
                    train,
                    (
                        [requests]
                        if self._engine.together > 1
                        else [[each] for each in requests]
                    ),
                )
            )
        return after

    def _remotely(
        self, cluster: Cluster, requests: Sequence[TrainingRequest], deadline: float
    ) -> Iterator[TrainingResult]:
        """The largest go first, so that the workers end together.

        What is not back by the deadline is given up.
        """

        def waiting() -> None:
            if self.weights and time.monotonic() > deadline + 2 * SHORTEST_S:
                raise _LateError

        if not requests or (self.weights and time.monotonic() > deadline):
            return
        ordered = sorted(requests, key=lambda each: -each.effort)
        count = cluster.shares(len(requests))
        tasks = [
            (ordered[start::count], deadline - time.monotonic())
            for start in range(count)
        ]
        with suppress(_LateError):
            for _, results in cluster.finished(self._trainer, tasks, waiting):
                yield from results


def learning_rate_of(assembly: Assembly) -> float:
    assert assembly.blueprint.learning_rate is not None
    return assembly.blueprint.learning_rate
