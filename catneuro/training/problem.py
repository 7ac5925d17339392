"""What is to be learned: the data, its split and its loss."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import entr

from catneuro.data.rows import Loss, Rows, Split
from catneuro.genome.lowering import Assembly, Lowering
from catneuro.network.network import Network
from catneuro.network.values import Weights
from catneuro.training.settings import TrainingSettings
from catneuro.training.step import Step
from catneuro.training.trainer import Engine, TrainingPlan

_CHUNK_ROWS = 65_536


def learning_rate_of(assembly: Assembly) -> float:
    assert assembly.blueprint.learning_rate is not None
    return assembly.blueprint.learning_rate


@dataclass(frozen=True)
class Problem:
    """Rows to learn from, and how a search's candidates train on them.

    Attributes:
        data: All the rows.
        split: Which of them train, choose and test.
        loss: What training lowers.
        lowering: Turns an assembly into a network.
        judge: Ranks networks by their outputs on some rows, in place of the loss.
    """

    data: Rows
    split: Split
    loss: Loss
    lowering: Lowering
    judge: Callable[[np.ndarray, Rows], float] | None = None

    def legs(self, settings: TrainingSettings) -> list[int]:
        """The length of each leg of a generation's race, here in epochs."""
        if settings.racing and settings.racing_epochs < settings.epochs:
            return [settings.racing_epochs, settings.epochs - settings.racing_epochs]
        return [settings.epochs]

    def plan(
        self,
        assembly: Assembly,
        network: Network,
        settings: TrainingSettings,
        length: int,
    ) -> TrainingPlan:
        """How a candidate trains in a leg of that length."""
        plan = TrainingPlan(
            epochs=length,
            learning_rate=learning_rate_of(assembly),
            batch_size=settings.batch_size,
            schedule=settings.schedule,
        )
        return plan.following(assembly.blueprint)

    def step(
        self,
        engine: Engine,
        network: Network,
        weights: Weights,
        plan: TrainingPlan | None = None,
        rng: np.random.Generator | None = None,
    ) -> Step:
        """The network, ready to read `data`. To train, it needs `plan` and `rng`."""
        return engine.step(network, weights, self.loss)


def _mean_entropy(targets: np.ndarray, rows: np.ndarray) -> float:
    total = 0.0
    for chunk in np.array_split(rows, 1 + len(rows) // _CHUNK_ROWS):
        total += float(np.nansum(entr(targets[chunk]), dtype=float))
    return total / len(rows)


class Scorer:
    """The loss of any network on some fixed rows.

    A divergence has the targets' own entropy taken off.

    Args:
        task: The problem, whose judge scores if it has one.
        rows: The numbers of the rows.
    """

    def __init__(self, task: Problem, rows: np.ndarray) -> None:
        self.rows = rows
        self._data = task.data
        self._judge = task.judge
        self._judged = task.data.take(rows if task.judge else rows[:0])
        self._entropy = 0.0
        if task.loss == "divergence" and not task.judge:
            self._entropy = _mean_entropy(task.data.targets, rows)

    def __call__(self, step: Step) -> float:
        """NaN or infinite if the network has diverged."""
        if self._judge:
            return self._judge(step.predict(self._judged), self._judged)
        return float(np.maximum(step.loss(self._data, self.rows) - self._entropy, 0))
