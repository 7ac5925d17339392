"""A network as a player that the policy learner can run and fit."""

from collections.abc import Mapping, Sequence
from typing import Self

import numpy as np

from catneuro.data.rows import Loss, Rows
from catneuro.export.onnx_graph import to_onnx
from catneuro.genome.perceptron import mlp
from catneuro.network.network import Network
from catneuro.network.values import Input, Weights
from catneuro.network.weights import initial_weights
from catneuro.training.ensemble import scaled_outputs
from catneuro.training.pruning import keep_pattern
from catneuro.training.trainer import Engine, Trainer, TrainingPlan
from fightingice_bridge.observation import Layout


def inputs_of(layout: Layout) -> tuple[Input, ...]:
    """One input of the network for each unit of the observation."""
    return tuple(
        Input(name, (width,), entries) for name, width, entries in layout.units
    )


class NetworkPlayer:
    """A network that plays in the simulator, and can be trained further.

    It always runs on the CPU kernel: its batches are small, and wait on the simulator.

    Args:
        layout: How a state is encoded as its observation.
        network: Its architecture.
        weights: Its starting weights. Those that were pruned stay at zero.
        loss: What `fit` lowers.

    Example:
        >>> player = NetworkPlayer.untrained(layout, [64], CHOICE_COUNT, "centred", 0)
        >>> logits = player.logits(slots, values)
    """

    def __init__(
        self, layout: Layout, network: Network, weights: Weights, loss: Loss = "centred"
    ) -> None:
        self.layout = layout
        self.network = network
        self._loss = loss
        self._engine = Engine()
        self._step = keep_pattern(self._engine.step(network, weights, loss))

    @classmethod
    def untrained(
        cls, layout: Layout, hidden: Sequence[int], outputs: int, loss: Loss, seed: int
    ) -> Self:
        """A perceptron with these hidden widths, and random weights."""
        network = mlp(inputs_of(layout), hidden, outputs)
        weights = initial_weights(network, np.random.default_rng(seed))
        return cls(layout, network, weights, loss)

    def logits(self, slots: np.ndarray, values: np.ndarray) -> np.ndarray:
        return self._step.predict(Rows.sparse(slots, values))

    def fit(
        self,
        slots: np.ndarray,
        values: np.ndarray,
        targets: np.ndarray,
        epochs: int,
        rate: float,
        seed: int,
    ) -> None:
        data = Rows.sparse(slots, values, targets)
        plan = TrainingPlan(epochs, rate, schedule="constant")
        Trainer(
            self._step,
            data,
            np.arange(data.size),
            plan,
            np.random.default_rng(seed),
            self._engine.stop,
        ).run()

    def weights(self) -> Weights:
        return self._step.weights()

    def copy(self, weights: Weights | None = None) -> Self:
        return type(self)(
            self.layout, self.network, weights or self.weights(), self._loss
        )

    def sharpened(self, factor: float) -> Self:
        """A copy with its logits multiplied, which samples its best actions more often.

        Sampling makes a player hard to read, but also gives hits away.
        """
        return self.copy(scaled_outputs(self.network, self.weights(), factor))

    def to_onnx(self, metadata: Mapping[str, str]) -> bytes:
        return to_onnx(self.network, self.weights(), metadata)
