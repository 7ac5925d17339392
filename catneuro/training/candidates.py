"""Training and scoring candidates. A result depends on its request and nothing else."""

import gc
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from catneuro.data.rows import Split
from catneuro.network.network import Network
from catneuro.network.values import Weights
from catneuro.network.weights import inherit, initial_weights
from catneuro.training.problem import Problem, Scorer
from catneuro.training.settings import TrainingSettings
from catneuro.training.step import DeviceFullError
from catneuro.training.trainer import Engine, GroupTrainer, TrainingPlan
from catneuro_base import clock

SHORTEST_S = 0.3
"""The least time that a hurried training gets."""

_WEIGHTS_PER_FEATURE = 25  # a value costs about as much time as that many weights


class TrainingRequest(NamedTuple):
    """One stretch of training for one candidate.

    Attributes:
        number: The candidate's number.
        rows_trained: The rows that it has trained on so far.
        network: Its architecture.
        plan: How it is to train.
        weights: Where it goes on from. If None, it starts afresh.
        donor: A relative's weights, from which a fresh start takes what fits.
    """

    number: int
    rows_trained: int
    network: Network
    plan: TrainingPlan
    weights: Weights | None
    donor: Weights | None

    @property
    def effort(self) -> int:
        """A rough measure of the time that a row takes."""
        learned = sum(map(math.prod, self.network.parameters.values()))
        return learned + _WEIGHTS_PER_FEATURE * sum(self.network.widths.values())


class TrainingResult(NamedTuple):
    """A candidate that diverged has neither weights nor a loss."""

    number: int
    weights: Weights | None
    loss: float | None
    rows_trained: int


class CandidateTrainer:
    """Holds the rows that a search's candidates train on, and those that score them."""

    def __init__(self, problem: Problem, settings: TrainingSettings, seed: int) -> None:
        self._problem = problem
        self._settings = settings
        self._seed = seed
        rng = np.random.default_rng(seed)
        sample = rng.permutation(problem.split.train)[: settings.sample_rows]
        held_out = rng.permutation(problem.split.validation)[: settings.validation_rows]
        self._sample = np.sort(sample)
        self._score = Scorer(problem, np.sort(held_out))
        self._largest_group: int | None = None  # set once a larger one has not fitted

    def __getstate__(self) -> dict[str, Any]:
        """Another machine is sent only the rows that candidates see."""
        seen = np.concatenate([self._sample, self._score.rows])
        split = Split(*np.split(np.arange(len(seen)), [len(self._sample), len(seen)]))
        problem = replace(
            self._problem, data=self._problem.data.take(seen), split=split
        )
        return vars(self) | {
            "_problem": problem,
            "_sample": split.train,
            "_score": Scorer(problem, split.validation),
        }

    def __call__(
        self, engine: Engine, requests: Sequence[TrainingRequest], left_s: float
    ) -> list[TrainingResult]:
        """Train on another machine, whose clock is not ours."""
        deadline = clock.now() + left_s
        results: list[TrainingResult] = []
        for result in self.train(engine, requests, deadline, lambda: bool(results)):
            results.append(result)
        return results

    def train(
        self,
        engine: Engine,
        requests: Sequence[TrainingRequest],
        deadline: float,
        may_stop: Callable[[], bool],
    ) -> Iterator[TrainingResult]:
        """Train in groups as large as the engine and its memory allow.

        After the deadline no group is begun, once `may_stop` agrees.
        """
        together = [each for each in requests if engine.groups(each.network)]
        alone = [each for each in requests if not engine.groups(each.network)]
        while together or alone:
            if clock.now() > deadline and may_stop():
                return
            waiting = together or alone
            size = (self._largest_group or engine.together) if together else 1
            group = waiting[:size]
            results = None
            try:
                results = self._train(engine, group, deadline)
            except DeviceFullError:
                if len(group) == 1:
                    raise
            if results is None:
                self._largest_group = math.ceil(len(group) / 2)
                gc.collect()  # the error's frames may still hold the memory
            else:
                yield from results
                del waiting[: len(group)]

    def _starting_weights(
        self, request: TrainingRequest, rng: np.random.Generator
    ) -> Weights:
        weights = request.weights or initial_weights(request.network, rng)
        if request.donor:
            return inherit(request.network, weights, request.donor)
        return weights

    def _train(
        self, engine: Engine, requests: Sequence[TrainingRequest], deadline: float
    ) -> list[TrainingResult]:
        problem = self._problem
        if engine.groups(requests[0].network):
            engine = replace(engine, fused=False)  # a kernel cannot join a group
        rngs = []
        steps = []
        for request in requests:
            rng = np.random.default_rng(
                [self._seed, request.number, request.rows_trained]
            )
            weights = self._starting_weights(request, rng)
            rngs.append(rng)
            steps.append(
                problem.step(engine, request.network, weights, request.plan, rng)
            )
        left_s = None
        if self._settings.hurry and deadline < math.inf:
            left_s = max(deadline - clock.now(), SHORTEST_S)
        plans = [replace(request.plan, seconds=left_s) for request in requests]
        trainer = GroupTrainer(
            steps, problem.data, self._sample, plans, rngs, engine.stop
        )
        held_out = self._score.rows if self._settings.early_stopping else None
        trained = trainer.run_all(held_out)
        return [
            self._result(engine, request, weights, rows)
            for request, (weights, rows) in zip(requests, trained, strict=True)
        ]

    def _result(
        self, engine: Engine, request: TrainingRequest, weights: Weights, rows: int
    ) -> TrainingResult:
        rows += request.rows_trained
        loss = self._score(self._problem.step(engine, request.network, weights))
        finite = all(
            np.isfinite(weights[key]).all() for key in request.network.parameters
        )
        if finite and math.isfinite(loss):
            return TrainingResult(request.number, weights, loss, rows)
        return TrainingResult(request.number, None, None, rows)
