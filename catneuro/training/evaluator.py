"""Trains a generation, with racing, inheritance of weights and a cache of results.

Every candidate has its own seed, and each leg of the race ends before the next begins.
So the workers' timing changes nothing.
"""

import hashlib
import math
from collections.abc import Collection, Iterable, Iterator, Sequence
from concurrent.futures import Executor
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass, field, replace
from functools import partial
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
from catneuro.training.fastest import FastestEngine
from catneuro.training.problem import Problem, learning_rate_of
from catneuro.training.settings import TrainingSettings
from catneuro.training.trainer import Cluster, Engine
from catneuro_base import clock

__all__ = ["Evaluator", "Outcome", "learning_rate_of"]

DIVERGED = "diverged"
TOO_LARGE = "too large"
OUT_OF_TIME = "out of time"


class _LateError(Exception):
    pass


class Entrant(Protocol):
    """What the evaluator reads of a search's candidate."""

    @property
    def number(self) -> int: ...
    @property
    def assembly(self) -> Assembly: ...
    @property
    def donor(self) -> int | None: ...


@dataclass(frozen=True)
class Outcome:
    """What came of a candidate.

    Attributes:
        number: The candidate that was trained; for a repeat, the earlier one.
        fingerprint: Equal for candidates that have one network and train alike.
        size: Its weights.
        loss: On the held-out rows; None for a failure.
        rows_trained: The rows that it has seen in all its legs.
        failure: Why it has no loss.
        costs: Its costs under the lowering's further limits, by their names.
    """

    number: int
    fingerprint: str
    size: int
    loss: float | None = None
    rows_trained: int = 0
    failure: str | None = None
    costs: dict[str, int] = field(default_factory=dict)


@dataclass
class _Racer:
    """A candidate in the race, with its outcome and its weights so far."""

    entrant: Entrant
    network: Network
    outcome: Outcome
    weights: Weights | None = None


class Evaluator:
    """Races candidates by successive halving: after each leg, only the best go on.

    `weights`, and the outcomes that it is told to `remember`, are all of its state.

    Args:
        task: The problem, which also gives the legs and each candidate's plan.
        settings: How candidates train.
        engine: What trains a network.
        pool: The local threads.
        seed: The search's seed.
    """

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
        self._fastest = engine.rival and FastestEngine(engine, engine.rival)
        self.weights: dict[int, Weights] = {}
        self._cache: dict[str, Outcome] = {}

    def evaluate(
        self, entrants: Sequence[Entrant], deadline: float = math.inf
    ) -> list[Outcome]:
        """The outcome of each entrant.

        Once there is some result, training that has not begun by `deadline`, on
        `clock.now`, is left out.
        """
        racers = [self._enter(entrant) for entrant in entrants]
        if not self._settings.cache:
            self._race(racers, deadline)
            return [racer.outcome for racer in racers]
        new: dict[str, _Racer] = {}
        for racer in racers:
            if racer.outcome.fingerprint not in self._cache:
                new.setdefault(racer.outcome.fingerprint, racer)
        self._race(list(new.values()), deadline)
        outcomes = self._cache | {key: racer.outcome for key, racer in new.items()}
        return [outcomes[racer.outcome.fingerprint] for racer in racers]

    def remember(self, outcomes: Iterable[Outcome]) -> None:
        for outcome in outcomes:
            if outcome.failure != OUT_OF_TIME:
                self._cache[outcome.fingerprint] = outcome

    def forget_all_but(self, numbers: Collection[int]) -> None:
        self.weights = {
            number: weights
            for number, weights in self.weights.items()
            if number in numbers
        }

    def _enter(self, entrant: Entrant) -> _Racer:
        lowering = self._task.lowering
        network = lowering(entrant.assembly)
        plan = self._task.plan(entrant.assembly, network, self._settings, 1)
        identity = (
            f"{network.structure} {plan.learning_rate} {plan.weight_decay}"
            f" {plan.schedule}"
        )
        if plan.augmentation:
            identity += f" {plan.augmentation} {plan.rows}"
        outcome = Outcome(
            entrant.number,
            fingerprint=hashlib.sha256(identity.encode()).hexdigest()[:16],
            size=network.weight_count,
            failure=OUT_OF_TIME if lowering.fits(network) else TOO_LARGE,
            costs={limit.name: limit.cost(network) for limit in lowering.limits},
        )
        return _Racer(entrant, network, outcome)

    def _race(self, racers: Sequence[_Racer], deadline: float) -> None:
        leaders = [racer for racer in racers if racer.outcome.failure != TOO_LARGE]
        for length in self._task.legs(self._settings):
            self._leg(leaders, length, deadline)
            sound = [racer for racer in leaders if racer.weights]
            sound.sort(key=lambda racer: racer.outcome.loss or 0)
            leaders = sound[: math.ceil(self._settings.racing_share * len(sound))]
        self.remember(racer.outcome for racer in racers)

    def _request(self, racer: _Racer, length: int) -> TrainingRequest:
        """Each leg is a whole schedule, so those who drop out are annealed too."""
        entrant = racer.entrant
        rows_trained = racer.outcome.rows_trained
        donor = None
        if (
            self._settings.inheritance
            and not rows_trained
            and entrant.donor is not None
        ):
            donor = self.weights.get(entrant.donor)
        plan = self._task.plan(entrant.assembly, racer.network, self._settings, length)
        return TrainingRequest(
            entrant.number, rows_trained, racer.network, plan, racer.weights, donor
        )

    def _record(self, racer: _Racer, result: TrainingResult) -> None:
        racer.weights = result.weights
        racer.outcome = replace(
            racer.outcome,
            loss=result.loss,
            rows_trained=result.rows_trained,
            failure=None if result.weights else DIVERGED,
        )
        if result.weights:
            self.weights[result.number] = result.weights
        else:
            self.weights.pop(result.number, None)

    def _leg(self, racers: Sequence[_Racer], length: int, deadline: float) -> None:
        by_number = {racer.entrant.number: racer for racer in racers}
        requests = [self._request(racer, length) for racer in racers]

        def has_result() -> bool:
            return bool(self.weights)

        def train(engine: Engine, group: Sequence[TrainingRequest]) -> None:
            for result in self._trainer.train(engine, group, deadline, has_result):
                self._record(by_number[result.number], result)

        if cluster := self._engine.cluster:
            for result in self._remotely(cluster, requests, deadline):
                self._record(by_number[result.number], result)
            return
        with self._engine_for(requests) as engine:
            if engine.together > 1:
                self._pool.submit(train, engine, requests).result()
            else:
                singles = [[each] for each in requests]
                list(self._pool.map(partial(train, engine), singles))

    def _engine_for(
        self, requests: Sequence[TrainingRequest]
    ) -> AbstractContextManager[Engine]:
        """A rival gets only legs that it can train as a group.

        A first leg has many more candidates than a later one, so each is timed apart.
        """
        rival = self._engine.rival
        if not (rival and self._fastest and requests):
            return nullcontext(self._engine)
        if not all(rival.groups(each.network) for each in requests):
            return nullcontext(self._engine)
        is_first_leg = requests[0].rows_trained == 0
        return self._fastest.timed(is_first_leg, sum(each.effort for each in requests))

    def _remotely(
        self, cluster: Cluster, requests: Sequence[TrainingRequest], deadline: float
    ) -> Iterator[TrainingResult]:
        """The largest go first, so that the workers end together.

        What is not back by the deadline is given up.
        """

        def waiting() -> None:
            if self.weights and clock.now() > deadline + 2 * SHORTEST_S:
                raise _LateError

        if not requests or (self.weights and clock.now() > deadline):
            return
        ordered = sorted(requests, key=lambda each: -each.effort)
        count = cluster.shares(len(requests))
        tasks = [
            (ordered[start::count], deadline - clock.now()) for start in range(count)
        ]
        with suppress(_LateError):
            for _, results in cluster.finished(self._trainer, tasks, waiting):
                yield from results
