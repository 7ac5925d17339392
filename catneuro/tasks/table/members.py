"""Networks trained in full on a table, and the choice among them: the best, an
ensemble, and the Pareto front.
"""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from catneuro.data.rows import Rows, Split
from catneuro.genome.graph import Recipe
from catneuro.genome.lowering import Assembly
from catneuro.network.network import Network
from catneuro.network.values import Weights
from catneuro.network.weights import initial_weights
from catneuro.runs.evolve import Trained
from catneuro.search.ranking import fronts
from catneuro.training.ensemble import blend
from catneuro.training.evaluator import learning_rate_of
from catneuro.training.metrics import Metric
from catneuro.training.problem import Problem
from catneuro.training.settings import TrainingSettings
from catneuro.training.trainer import Engine, Trainer, TrainingPlan

# a further network may raise an ensemble's validation loss by this factor: it is noise
_HARMLESS = 1.002
_PROBE_BATCHES = 8


@dataclass(frozen=True)
class Member:
    """`outputs` are for the validation rows, from networks that had not seen them.

    `trained.loss` is theirs.
    """

    trained: Trained
    epochs: int
    outputs: np.ndarray


@dataclass(frozen=True)
class Model:
    """One network or several, as it is handed over. Its outputs are calibrated."""

    members: Sequence[Member]
    network: Network
    weights: Weights
    outputs: np.ndarray
    loss: float


def retuned(assembly: Assembly, rate: float, decay: float, dropout: float) -> Assembly:
    recipe = replace(
        assembly.blueprint.recipe or Recipe(), weight_decay=decay, dropout=dropout
    )
    return replace(
        assembly,
        blueprint=replace(assembly.blueprint, learning_rate=rate, recipe=recipe),
    )


class FinalistTrainer:
    """Trains and judges members.

    The weights that a member keeps are those of the first fold.
    """

    def __init__(
        self,
        task: Problem,
        splits: Sequence[Split],
        metric: Metric,
        settings: TrainingSettings,
        engine: Engine,
        seed: int,
    ) -> None:
        self.task = task
        self.splits = splits
        self._metric = metric
        self._settings = settings
        self._engine = engine
        self._seed = seed
        self.held = task.data.take(
            np.concatenate([split.validation for split in splits])
        )
        self._epoch_s: dict[int, float] = {}

    def predict(self, network: Network, weights: Weights, rows: Rows) -> np.ndarray:
        return self._engine.step(network, weights, self.task.loss).predict(rows)

    def loss(self, outputs: np.ndarray) -> float:
        return self._metric.loss(outputs, self.held)

    def epoch_s(self, trained: Trained) -> float:
        """How long a pass over one fold's training rows takes: as last measured, or
        else by a short probe.
        """
        if trained.number not in self._epoch_s:
            self.fit(
                trained,
                1,
                self.splits[0].train[: _PROBE_BATCHES * self._settings.batch_size],
                (0,),
                math.inf,
            )
        return self._epoch_s[trained.number]

    def fit(
        self,
        trained: Trained,
        epochs: int,
        rows: np.ndarray,
        stream: tuple[int, ...],
        deadline: float,
    ) -> Weights:
        """From scratch, hurrying if it must. `stream` picks the random numbers."""
        rng = np.random.default_rng([self._seed, 1 << 40, *stream])
        began = time.monotonic()
        step = self._engine.step(
            trained.network, initial_weights(trained.network, rng), self.task.loss
        )
        left_s = None if deadline == math.inf else deadline - began
        plan = TrainingPlan(
            epochs,
            learning_rate_of(trained.assembly),
            self._settings.batch_size,
            seconds=left_s,
        )
        trainer = Trainer(
            step,
            self.task.data,
            rows,
            plan.following(trained.assembly.blueprint),
            rng,
            self._engine.stop,
        )
        weights = trainer.run()
        self._epoch_s[trained.number] = (
            (time.monotonic() - began)
            * len(self.splits[0].train)
            / trainer.rows_trained
        )
        return weights

    def train(
        self, trained: Trained, epochs: int, number: int, deadline: float
    ) -> Member | None:
        """On every fold. None if it diverged."""
        networks = []
        outputs = []
        for fold, split in enumerate(self.splits):
            share_s = (deadline - time.monotonic()) / (len(self.splits) - fold)
            networks.append(
                self.fit(
                    trained,
                    epochs,
                    split.train,
                    (1, number, fold),
                    time.monotonic() + share_s,
                )
            )
            outputs.append(
                self.predict(
                    trained.network, networks[-1], self.task.data.take(split.validation)
                )
            )
        return self._member(
            replace(trained, weights=networks[0]), epochs, np.concatenate(outputs)
        )

    def adopt(self, trained: Trained) -> Member | None:
        """A candidate as the search left it. That is only fair on one fold."""
        return self._member(
            trained,
            self._settings.epochs,
            self.predict(trained.network, trained.weights, self.held),
        )

    def _member(
        self, trained: Trained, epochs: int, outputs: np.ndarray
    ) -> Member | None:
        loss = self.loss(outputs)
        return (
            Member(replace(trained, loss=loss), epochs, outputs)
            if math.isfinite(loss)
            else None
        )

    def refitted(self, member: Member, number: int, deadline: float) -> Member | None:
        """Its twin, trained on the validation rows too.

        None if that does worse on them even so.
        """
        rows = np.concatenate([self.splits[0].train, self.splits[0].validation])
        weights = self.fit(member.trained, member.epochs, rows, (2, number), deadline)
        sound = (
            self.loss(self.predict(member.trained.network, weights, self.held))
            <= 1.02 * member.trained.loss
        )
        return (
            replace(member, trained=replace(member.trained, weights=weights))
            if sound
            else None
        )

    def _mixed(self, members: Sequence[Member]) -> tuple[list[float], np.ndarray]:
        factors = [
            self._metric.calibration(each.outputs, self.held) / len(members)
            for each in members
        ]
        return factors, np.sum(
            [f * each.outputs for f, each in zip(factors, members, strict=True)], axis=0
        )

    def model(self, members: Sequence[Member]) -> Model:
        factors, outputs = self._mixed(members)
        overall = self._metric.calibration(outputs, self.held)
        pairs = zip(members, factors, strict=True)
        network, weights = blend(
            [
                (each.trained.network, each.trained.weights, overall * f)
                for each, f in pairs
            ]
        )
        return Model(members, network, weights, overall * outputs, self.loss(outputs))

    def choose(
        self, members: Sequence[Member], most: int, max_weights: float
    ) -> list[Member]:
        """The best member, joined by each next best that fits and does no harm, if
        together they beat it.
        """
        best, *others = sorted(members, key=lambda each: each.trained.loss)
        chosen = [best]
        loss = best.trained.loss
        for other in others[: 2 * most]:
            if len(chosen) < most and size_of([*chosen, other]) <= max_weights:
                joint = self.loss(self._mixed([*chosen, other])[1])
                if joint < min(loss * _HARMLESS, best.trained.loss):
                    chosen = [*chosen, other]
                    loss = joint
        return chosen


def size_of(members: Sequence[Member]) -> int:
    """The weights of their ensemble, in which encodings are shared."""
    return blend([(each.trained.network, {}, 1.0) for each in members])[0].weight_count


def front_of(members: Sequence[Member]) -> list[Member]:
    """Those that no other beats in both loss and size, the lowest loss first."""
    ordered = sorted(members, key=lambda each: each.trained.loss)
    numbers = fronts(
        [each.trained.loss for each in ordered],
        [each.trained.network.weight_count for each in ordered],
    )
    return [each for each, number in zip(ordered, numbers, strict=True) if number == 0]
