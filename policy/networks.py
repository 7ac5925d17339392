"""What the learner needs of a neural network, which its caller supplies."""

from collections.abc import Mapping, Sequence
from typing import Literal, Protocol, Self

import numpy as np

from fightingice_bridge.arena import Network
from fightingice_bridge.observation import Layout

Weights = dict[str, np.ndarray]

# NaN targets are ignored. `centred` is squared error after taking off each row's mean
# error.
Loss = Literal["centred", "squared", "divergence"]


class Trainable(Network, Protocol):
    """A network that can be trained, copied and exported."""

    def fit(
        self,
        slots: np.ndarray,
        values: np.ndarray,
        targets: np.ndarray,
        epochs: int,
        rate: float,
        seed: int,
    ) -> None:
        """Go on training at a constant learning rate."""

    def weights(self) -> Weights: ...

    def copy(self, weights: Weights | None = None) -> Self:
        """Copy the network with a fresh optimiser, and with `weights` if given."""

    def to_onnx(self, metadata: Mapping[str, str]) -> bytes: ...


class NewNetwork(Protocol):
    def __call__(
        self, layout: Layout, hidden: Sequence[int], outputs: int, loss: Loss, seed: int
    ) -> Trainable:
        """An untrained multi-layer perceptron."""


def add_prefix(prefix: str, weights: Weights) -> Weights:
    """Put a prefix on every name, so that several networks can share one file."""
    return {f"{prefix}:{name}": array for name, array in weights.items()}


def strip_prefix(prefix: str, weights: Weights) -> Weights:
    """Take out the arrays that `add_prefix` gave this prefix."""
    return {
        name.removeprefix(f"{prefix}:"): array
        for name, array in weights.items()
        if name.startswith(f"{prefix}:")
    }


def widened(saved: Weights, network: Trainable) -> Weights:
    """Fit saved weights to a network that has gained inputs since. Those get zeros."""
    weights = {name: np.zeros_like(array) for name, array in network.weights().items()}
    for name, array in saved.items():
        weights[name][: len(array)] = array
    return weights
