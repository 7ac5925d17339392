"""Training and scoring candidates, on whichever machine: what comes of a request
depends on nothing but the request.
"""

import gc
import math
import time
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

SHORTEST_S = 0.3  # of a hurried plan

_WEIGHTS_PER_FEATURE = 25  # a value costs about as much time as that many weights


class TrainingRequest(NamedTuple):
    """One plan for one candidate.

    Without `weights` it starts afresh, with what it can take from a `donor`.
    """

    number: int
    rows_trained: int
    network: Network
    plan: TrainingPlan
    weights: Weights | None
    donor: Weights | None

    @property
    def effort(self) -> int:
        learned = sum(map(math.prod, self.network.parameters.values()))
        return learned + _WEIGHTS_PER_FEATURE * sum(
            math.prod(op.shape) for op in self.network.ops
        )


class TrainingResult(NamedTuple):
    """One that diverged has neither weights nor loss."""

    number: int
    weights: Weights | None
    loss: float | None
    rows_trained: int


class CandidateTrainer:
    """The rows that all of a search's candidates train on, and those that score them."""

    def __init__(self, task: Problem, settings: TrainingSettings, seed: int) -> None:
        self._task = task
        self._settings = settings
        self._seed = seed
        rng = np.random.default_rng(seed)
        self._sample = np.sort(
            rng.permutation(task.split.train)[: settings.sample_rows]
        )
        self._score = Scorer(
            task,
            np.sort(rng.permutation(task.split.validation)[: settings.validation_rows]),
        )
        # the largest group to try, once a larger one has not fitted
        self._room: int | None = None

    def __getstate__(self) -> dict[str, Any]:
        """Another machine is sent only the rows that candidates see, however large the
        table.
        """
        seen = np.concatenate([self._sample, self._score.rows])
        split = Split(*np.split(np.arange(len(seen)), [len(self._sample), len(seen)]))
        task = replace(self._task, data=self._task.data.take(seen), split=split)
        return vars(self) | {
            "_task": task,
            "_sample": split.train,
            "_score": Scorer(task, split.validation),
        }

    def __call__(
        self, engine: Engine, requests: Sequence[TrainingRequest], left_s: float
    ) -> list[TrainingResult]:
        """For another machine, whose clock is not ours."""
        results: list[TrainingResult] = []
        for learned in self.train(
            engine, requests, time.monotonic() + left_s, lambda: bool(results)
        ):
            results.append(learned)
        return results

    def train(
        self,
        engine: Engine,
        requests: Sequence[TrainingRequest],
        deadline: float,
        may_stop: Callable[[], bool],
    ) -> Iterator[TrainingResult]:
        """In groups as large as the engine and its memory allow.

        If it may stop, none is begun after the deadline.
        """
        while requests and not (time.monotonic() > deadline and may_stop()):
            group = requests[: self._room or engine.together]
            results = None
            try:
                results = self._train(engine, group, deadline)
            except DeviceFullError:
                if len(group) == 1:
                    raise
            if results is None:
                self._room = -(-len(group) // 2)
                gc.collect()  # the error's frames may still hold the memory
            else:
                yield from results
                requests = requests[len(group) :]

    def _train(
        self, engine: Engine, requests: Sequence[TrainingRequest], deadline: float
    ) -> list[TrainingResult]:
        settings = self._settings
        task = self._task
        steps = []
        rngs = [
            np.random.default_rng([self._seed, each.number, each.rows_trained])
            for each in requests
        ]
        for request, rng in zip(requests, rngs, strict=True):
            weights = request.weights or initial_weights(request.network, rng)
            weights = inherit(weights, request.donor) if request.donor else weights
            steps.append(engine.step(request.network, weights, task.loss))
        left_s = (
            max(deadline - time.monotonic(), SHORTEST_S)
            if settings.hurry and deadline < math.inf
            else None
        )
        plans = [replace(request.plan, seconds=left_s) for request in requests]
        trainer = GroupTrainer(steps, task.data, self._sample, plans, rngs, engine.stop)
        trained = trainer.run_all(self._score.rows if settings.early_stopping else None)
        results = []
        for request, (weights, rows) in zip(requests, trained, strict=True):
            loss = self._score(engine.step(request.network, weights, task.loss))
            rows = request.rows_trained + rows
            sound = math.isfinite(loss) and all(
                np.isfinite(array).all() for array in weights.values()
            )
            results.append(
                TrainingResult(
                    request.number,
                    weights if sound else None,
                    loss if sound else None,
                    rows,
                )
            )
        return results
