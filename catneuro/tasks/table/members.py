"""Networks that are trained in full on a table, alone or joined as an ensemble."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from catneuro.data.rows import Rows, Split
from catneuro.network.network import Network
from catneuro.network.values import Weights
from catneuro.network.weights import initial_weights
from catneuro.runs.budget import Span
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


def no_limit(network: Network) -> bool:
    """The `Fits` of a model that is not handed over."""
    return True


@dataclass(frozen=True)
class Member:
    """One network that may be handed over, alone or in an ensemble.

    Attributes:
        trained: The network, with the weights of the first fold and the loss of all.
        epochs: How long it was trained.
        outputs: For the validation rows, from networks that had not seen them.
        folds: The weights of each fold. A member that an earlier release saved may
            lack all but the first.
        factor: What calibrates its outputs.
        tuned: Whether its training was chosen among several trials.
        linear: Whether it is the linear model, which is solved and not trained.
        trust: Only a student has this. It is the share that the table's own targets
            have beside its teacher's.
    """

    trained: Trained
    epochs: int
    outputs: np.ndarray
    folds: Sequence[Weights]
    factor: float = 1.0
    tuned: bool = False
    linear: bool = False
    trust: float | None = None

    @property
    def loss(self) -> float:
        return self.trained.loss

    @property
    def is_student(self) -> bool:
        return self.trust is not None

    def on_fold(self, fold: int) -> "Member":
        return self.with_weights(self.folds[fold])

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

    def run(
        self,
        trained: Trained,
        plan: TrainingPlan,
        data: Rows,
        rows: np.ndarray,
        stream: tuple[int, ...],
        deadline: float,
    ) -> tuple[Weights, int]:
        """The weights after that plan, and how many rows it trained on.

        It goes on from the network's weights if it has any, and hurries if need be.
        `stream` picks its random draws.
        """
        rng = np.random.default_rng([self._seed, _FINALISTS_STREAM, *stream])
        start = trained.weights or initial_weights(trained.network, rng)
        step = self._engine.step(trained.network, start, self.problem.loss)
        if deadline < math.inf:
            plan = replace(plan, seconds=deadline - clock.now())
        trainer = Trainer(step, data, rows, plan, rng, self._engine.stop)
        return trainer.run(), trainer.rows_trained

    def fit(
        self,
        trained: Trained,
        epochs: int,
        rows: np.ndarray,
        stream: tuple[int, ...],
        deadline: float,
    ) -> Weights:
        """Train from scratch on those of the table's rows, as its genes say."""
        began = clock.now()
        assembly = trained.assembly
        plan = TrainingPlan(
            epochs, learning_rate_of(assembly), self._settings.batch_size
        ).following(assembly.blueprint)
        fresh = replace(trained, weights={})
        data = self.problem.data
        weights, rows_trained = self.run(fresh, plan, data, rows, stream, deadline)
        row_s = (clock.now() - began) / rows_trained
        self._epoch_s[_timing_key(trained)] = row_s * len(self.splits[0].train)
        return weights

    def train(
        self, trained: Trained, epochs: int, number: int, deadline: float
    ) -> Member | None:
        """Train on every fold. The result is None if the network diverged."""
        by_fold = []
        for fold, split in enumerate(self.splits):
            end = Span.until(deadline).at(1 / (len(self.splits) - fold))
            stream = (1, number, fold)
            by_fold.append(self.fit(trained, epochs, split.train, stream, end))
        return self.member(trained, epochs, by_fold)

    def member(
        self,
        trained: Trained,
        epochs: int,
        by_fold: Sequence[Weights],
        linear: bool = False,
    ) -> Member | None:
        """A network with each fold's weights, scored on that fold's validation rows."""
        outputs = [
            self.predict(trained.network, weights, self.problem.data.take(held))
            for weights, (_, held, _) in zip(by_fold, self.splits, strict=True)
        ]
        first = replace(trained, weights=by_fold[0])
        joined = np.concatenate(outputs)
        return self.scored(Member(first, epochs, joined, by_fold, linear=linear))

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
        """Its twin, trained on the validation rows too, if that is sound."""
        rows = self.known_rows
        weights = self.fit(member.trained, member.epochs, rows, (2, number), deadline)
        return self.if_sound(member, weights)

    def if_sound(self, member: Member, weights: Weights) -> Member | None:
        """It with weights that saw the validation rows, unless worse even there."""
        outputs = self.predict(member.trained.network, weights, self.held)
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
