"""Networks that are trained in full on a table, alone or joined as an ensemble."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from catneuro.data.rows import Rows, Split
from catneuro.network.network import Network
from catneuro.network.values import Weights
from catneuro.network.weights import initial_weights
from catneuro.runs.evolve import Trained
from catneuro.training.ensemble import blend, scaled_outputs
from catneuro.training.evaluator import learning_rate_of
from catneuro.training.metrics import Metric
from catneuro.training.problem import Problem
from catneuro.training.settings import TrainingSettings
from catneuro.training.trainer import Engine, Trainer, TrainingPlan
from catneuro_base import clock

_PROBE_BATCHES = 8
# A refitted network that is worse than its twin by this share has gone wrong.
_UNSOUND = 0.02
_FINALISTS_STREAM = 1 << 40

Fits = Callable[[Network], bool]
"""Whether a whole model keeps to the user's limits."""


@dataclass(frozen=True)
class Member:
    """One network that may be handed over, alone or in an ensemble.

    Attributes:
        trained: The network, with the weights of the first fold and the loss of all.
        epochs: How long it was trained.
        outputs: For the validation rows, from networks that had not seen them.
        factor: What calibrates those outputs.
        tuned: Whether its training was chosen among several trials.
        linear: Whether it is the linear model, which is solved and not trained.
    """

    trained: Trained
    epochs: int
    outputs: np.ndarray
    factor: float = 1.0
    tuned: bool = False
    linear: bool = False

    @property
    def loss(self) -> float:
        return self.trained.loss

    def with_weights(self, weights: Weights) -> "Member":
        return replace(self, trained=replace(self.trained, weights=weights))


@dataclass(frozen=True)
class Model:
    """One network or several as one, with its calibrated validation outputs."""

    members: Sequence[Member]
    network: Network
    weights: Weights
    outputs: np.ndarray


def _joined(parts: Sequence[tuple[Network, Weights, float]]) -> tuple[Network, Weights]:
    """As `blend`, but a lone network gets no sum, which could take it past a limit."""
    if len(parts) > 1:
        return blend(parts)
    network, weights, factor = parts[0]
    return network, scaled_outputs(network, weights, factor)


def ensemble_of(members: Sequence[Member]) -> Network:
    """Their networks as one, which shares the encodings."""
    network, _ = _joined([(each.trained.network, {}, 1.0) for each in members])
    return network


def size_of(members: Sequence[Member]) -> int:
    return ensemble_of(members).weight_count


class FinalistTrainer:
    """Trains members on each fold, and scores them on all the validation rows.

    Args:
        problem: The rows, the training loss and the lowering.
        splits: The folds.
        metric: What the members are judged by.
        settings: The batch size.
        engine: What trains a network.
        seed: The search's seed.
    """

    def __init__(
        self,
        problem: Problem,
        splits: Sequence[Split],
        metric: Metric,
        settings: TrainingSettings,
        engine: Engine,
        seed: int,
    ) -> None:
        self.problem = problem
        self.splits = splits
        self.metric = metric
        self._settings = settings
        self._engine = engine
        self._seed = seed
        self.held_rows = np.concatenate([split.validation for split in splits])
        self.held = problem.data.take(self.held_rows)
        self._epoch_s: dict[str, float] = {}

    @property
    def known_rows(self) -> np.ndarray:
        """All but the test rows."""
        return np.concatenate([self.splits[0].train, self.splits[0].validation])

    def predict(self, network: Network, weights: Weights, rows: Rows) -> np.ndarray:
        return self._engine.step(network, weights, self.problem.loss).predict(rows)

    def loss(self, outputs: np.ndarray) -> float:
        """The loss of calibrated outputs for the validation rows."""
        return self.metric.loss_as_is(outputs, self.held)

    def epoch_s(self, trained: Trained) -> float:
        """How long a pass over one fold takes: as last measured, or by a probe."""
        key = _timing_key(trained)
        if key not in self._epoch_s:
            rows = self.splits[0].train[: _PROBE_BATCHES * self._settings.batch_size]
            self.fit(trained, 1, rows, (0,), math.inf)
        return self._epoch_s[key]

    def fit(
        self,
        trained: Trained,
        epochs: int,
        rows: np.ndarray,
        stream: tuple[int, ...],
        deadline: float,
    ) -> Weights:
        """Train from scratch, hurrying if need be. `stream` picks its random draws."""
        rng = np.random.default_rng([self._seed, _FINALISTS_STREAM, *stream])
        began = clock.now()
        start = initial_weights(trained.network, rng)
        step = self._engine.step(trained.network, start, self.problem.loss)
        plan = TrainingPlan(
            epochs,
            learning_rate_of(trained.assembly),
            self._settings.batch_size,
            seconds=None if deadline == math.inf else deadline - began,
        ).following(trained.assembly.blueprint)
        trainer = Trainer(step, self.problem.data, rows, plan, rng, self._engine.stop)
        weights = trainer.run()
        row_s = (clock.now() - began) / trainer.rows_trained
        self._epoch_s[_timing_key(trained)] = row_s * len(self.splits[0].train)
        return weights

    def train(
        self, trained: Trained, epochs: int, number: int, deadline: float
    ) -> Member | None:
        """Train on every fold. The result is None if the network diverged."""
        by_fold = []
        outputs = []
        for fold, split in enumerate(self.splits):
            now = clock.now()
            end = now + (deadline - now) / (len(self.splits) - fold)
            weights = self.fit(trained, epochs, split.train, (1, number, fold), end)
            by_fold.append(weights)
            held = self.problem.data.take(split.validation)
            outputs.append(self.predict(trained.network, weights, held))
        first = replace(trained, weights=by_fold[0])
        return self.scored(Member(first, epochs, np.concatenate(outputs)))

    def adopt(self, trained: Trained, epochs: int) -> Member | None:
        """A candidate as the search left it. That is only fair on one fold."""
        outputs = self.predict(trained.network, trained.weights, self.held)
        return self.scored(Member(trained, epochs, outputs))

    def scored(self, member: Member) -> Member | None:
        """The member with the loss of its outputs, or None if they have none."""
        loss = self.metric.loss(member.outputs, self.held)
        if not math.isfinite(loss):
            return None
        if member.linear:  # its penalty has calibrated it
            loss = self.loss(member.outputs)
        else:
            factor = self.metric.calibration(member.outputs, self.held)
            member = replace(member, factor=factor)
        return replace(member, trained=replace(member.trained, loss=loss))

    def refitted(self, member: Member, number: int, deadline: float) -> Member | None:
        """Its twin, trained on the validation rows too.

        The result is None if the twin does worse on those rows even so.
        """
        trained = member.trained
        rows = self.known_rows
        weights = self.fit(trained, member.epochs, rows, (2, number), deadline)
        outputs = self.predict(trained.network, weights, self.held)
        loss = self.metric.loss(outputs, self.held)
        if loss <= member.loss + _UNSOUND * abs(member.loss):
            return member.with_weights(weights)
        return None

    def _shares(self, members: Sequence[Member]) -> tuple[list[float], np.ndarray]:
        """Each member's factor in a calibrated ensemble, and the ensemble's outputs."""
        factors = [each.factor / len(members) for each in members]
        pairs = zip(factors, members, strict=True)
        outputs = np.sum([factor * each.outputs for factor, each in pairs], axis=0)
        if len(members) == 1:
            return factors, outputs
        overall = self.metric.calibration(outputs, self.held)
        return [overall * factor for factor in factors], overall * outputs

    def outputs(self, members: Sequence[Member]) -> np.ndarray:
        """The calibrated outputs of their ensemble for the validation rows."""
        return self._shares(members)[1]

    def model(self, members: Sequence[Member]) -> Model:
        factors, outputs = self._shares(members)
        pairs = zip(members, factors, strict=True)
        network, weights = _joined(
            [(each.trained.network, each.trained.weights, f) for each, f in pairs]
        )
        return Model(members, network, weights, outputs)


def _timing_key(trained: Trained) -> str:
    """The same for networks that take about as long to train."""
    return f"{trained.number} {trained.network.weight_count}"
