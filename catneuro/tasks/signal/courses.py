"""The long trainings of a search's finalists."""

import math
from dataclasses import dataclass, replace

import numpy as np

from catneuro.genome.signal_lowering import augmentation_of
from catneuro.network.values import Weights
from catneuro.network.weights import initial_weights
from catneuro.runs.evolve import Trained
from catneuro.training.cost_model import seconds_per_row
from catneuro.training.settings import TrainingSettings
from catneuro.training.signal_problem import SignalProblem
from catneuro.training.trainer import Engine, Trainer

_STREAM = 1 << 30  # beyond the number of every candidate
_MEASURED_CHUNKS = 12
_BATCHES_PER_CHUNK = 8
# On many rows, a long course gains from larger batches and more decay than a short one.
_LARGER_BATCH_FROM_ROWS = 3000
_DECAY_FACTOR = 5
_MOST_DECAY = 0.04


@dataclass(frozen=True)
class Allowance:
    """What one training may take.

    Attributes:
        seconds: Its time.
        by_clock: Whether that is wall time, and not time by the cost model.
        epochs: The most passes over its rows.
    """

    seconds: float
    by_clock: bool
    epochs: float


class CourseTrainer:
    """Trains a finalist on any rows.

    Args:
        problem: All the rows.
        settings: The settings of training.
        engine: What trains a network.
        seed: The search's seed.
    """

    def __init__(
        self,
        problem: SignalProblem,
        settings: TrainingSettings,
        engine: Engine,
        seed: int,
    ) -> None:
        self._problem = problem
        self._settings = settings
        self._engine = engine
        self._seed = seed

    def epochs_of(self, trained: Trained) -> int:
        """Its gene, unless the search was too short ever to have tried it."""
        settings = self._settings
        epochs = augmentation_of(trained.assembly).epochs
        sample = min(len(self._problem.split.train), settings.sample_rows)
        rows = self._problem.candidate_rows(trained.assembly, trained.network, settings)
        return epochs if rows >= epochs * sample else settings.epochs

    def train(
        self,
        trained: Trained,
        weights: Weights | None,
        rows: np.ndarray,
        allowance: Allowance,
        stream: tuple[int, ...],
    ) -> tuple[Weights, float]:
        """Its weights after one more whole schedule, and the passes that this made.

        Without `weights` it starts afresh. `stream` picks the random numbers.
        """
        problem = self._problem
        network = trained.network
        rng = np.random.default_rng([self._seed, _STREAM, *stream])
        count = allowance.epochs * len(rows)
        if not allowance.by_clock:
            count = min(count, allowance.seconds / seconds_per_row(network))
        plan = replace(
            problem.plan(trained.assembly, network, self._settings, 1),
            rows=math.ceil(count),
            seconds=allowance.seconds if allowance.by_clock else None,
        )
        if len(rows) >= _LARGER_BATCH_FROM_ROWS:
            decay = min(_DECAY_FACTOR * plan.weight_decay, _MOST_DECAY)
            decay = max(decay, plan.weight_decay)
            plan = replace(plan, batch_size=2 * plan.batch_size, weight_decay=decay)
        weights = weights or initial_weights(network, rng)
        step = problem.step(self._engine, network, weights, plan, rng)
        trainer = Trainer(step, problem.data, rows, plan, rng, self._engine.stop)
        weights = self._with_steady_statistics(trained, trainer.run(), rows, rng)
        return weights, trainer.rows_trained / len(rows)

    def _with_steady_statistics(
        self,
        trained: Trained,
        weights: Weights,
        rows: np.ndarray,
        rng: np.random.Generator,
    ) -> Weights:
        """Batch normalisation's running means are of the last few batches alone.

        Here they are averaged over many more, with the rate of learning at zero.
        """
        problem = self._problem
        plan = problem.plan(trained.assembly, trained.network, self._settings, 1)
        step = problem.step(self._engine, trained.network, weights, plan, rng)
        samples = []
        for _ in range(_MEASURED_CHUNKS):
            batches = rng.choice(rows, (_BATCHES_PER_CHUNK, plan.batch_size))
            step.train(problem.data, batches, np.zeros(len(batches)), 0.0)
            samples.append(step.weights())
        return weights | {
            key: np.mean([each[key] for each in samples], 0)
            for key in weights
            if key.endswith(("/mean", "/variance"))
        }

    def outputs(
        self, trained: Trained, weights: Weights, rows: np.ndarray
    ) -> np.ndarray:
        step = self._problem.step(self._engine, trained.network, weights)
        return step.predict(self._problem.data, rows)
