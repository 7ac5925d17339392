"""How the candidates of a search on signals are raced."""

import math
from dataclasses import dataclass, replace

import numpy as np

from catneuro.genome.lowering import Assembly
from catneuro.genome.signal_lowering import STANDARDISED, augmentation_of
from catneuro.network.network import Network
from catneuro.network.values import Weights
from catneuro.network.weights import initial_weights
from catneuro.ops.signal_cells import Augmentation
from catneuro.training.cost_model import seconds_per_row
from catneuro.training.features import Features
from catneuro.training.problem import Problem
from catneuro.training.settings import TrainingSettings
from catneuro.training.signal_step import SignalStep
from catneuro.training.trainer import Engine, TrainingPlan

# The legs of a race, as parts of a candidate's whole training.
_LEGS = [1, 2, 3]
# A slow network gets more time than a fast one, though fewer rows, since it may well
# be the better one once it has trained for long.
_TIME_POWER = 0.5
_TIME_FACTORS = (0.5, 2.5)


@dataclass(frozen=True, kw_only=True)
class SignalProblem(Problem):
    """Rows of raw series or pictures, each flattened, in their own type.

    Attributes:
        features: The sound features and the channels' means and scales.
        candidate_s: The time, by the cost model, that a usual candidate trains for.
        usual_row_s: The time that a usual network takes for one row.
    """

    features: Features
    candidate_s: float
    usual_row_s: float

    def legs(self, settings: TrainingSettings) -> list[int]:
        return _LEGS if settings.racing else [sum(_LEGS)]

    def candidate_rows(
        self, assembly: Assembly, network: Network, settings: TrainingSettings
    ) -> int:
        """The rows of a whole training: as its gene says, if its time allows."""
        row_s = seconds_per_row(network)
        factor = np.clip((row_s / self.usual_row_s) ** _TIME_POWER, *_TIME_FACTORS)
        epochs = min(augmentation_of(assembly).epochs, settings.epochs)
        sample = min(len(self.split.train), settings.sample_rows)
        return math.ceil(min(epochs * sample, self.candidate_s * factor / row_s))

    def plan(
        self,
        assembly: Assembly,
        network: Network,
        settings: TrainingSettings,
        length: int,
    ) -> TrainingPlan:
        rows = self.candidate_rows(assembly, network, settings) * length / sum(_LEGS)
        return replace(
            super().plan(assembly, network, settings, length),
            rows=math.ceil(rows),
            augmentation=replace(augmentation_of(assembly), epochs=0),
        )

    def step(
        self,
        engine: Engine,
        network: Network,
        weights: Weights,
        plan: TrainingPlan | None = None,
        rng: np.random.Generator | None = None,
    ) -> SignalStep:
        augmentation = plan.augmentation if plan else None
        (own_rng,) = rng.spawn(1) if rng else (None,)
        return SignalStep(
            engine, network, weights, self.loss, self.features, augmentation, own_rng
        )

    def compile(self, engine: Engine, assembly: Assembly) -> None:
        """Train on one batch with every variation, so that all code is compiled."""
        network = self.lowering.at_scale(assembly, 0)
        rng = np.random.default_rng(0)
        turns = len(network.input_shape) == 2 and network.input_shape[0] % 3 == 0
        turns = turns and network.ops[0].name == STANDARDISED
        every = Augmentation(rotation=float(turns), noise=0.1, mask=0.1)
        plan = TrainingPlan(1, 0.0, augmentation=every)
        step = self.step(engine, network, initial_weights(network, rng), plan, rng)
        batch = np.zeros((1, 32), np.int64)
        step.train(self.data.take(batch[0]), batch, np.zeros(1), 0.0)
