"""The one part of training that differs by backend.

The trainer owns batches, schedule and pruning. A `Step` only makes the updates that it
is told to. There are four: the two CPU kernels in `kernel/`, a member of a group on a
GPU in `group/`, and plain PyTorch, which runs every network, in `torch_step.py`.
"""

from typing import TYPE_CHECKING, Protocol

import numpy as np

from catneuro.data.rows import Rows
from catneuro.network.values import Weights
from catneuro_base.errors import CATNeuroError

if TYPE_CHECKING:
    from catneuro.network.network import Network

ADAM_BETAS = (0.9, 0.99)
ADAM_EPSILON = 1e-8


class DeviceFullError(CATNeuroError):
    """A device has run out of memory."""


class Step(Protocol):
    """A network with its weights, its loss and its AdamW state.

    Attributes:
        network: The architecture.
    """

    network: "Network"

    def train(
        self, data: Rows, batches: np.ndarray, rates: np.ndarray, weight_decay: float
    ) -> None:
        """Make one update for each batch.

        Args:
            data: The inputs and targets.
            batches: Row numbers of the data, with the shape (updates, batch size).
            rates: The learning rate of each update.
            weight_decay: AdamW's decay, which applies to all learned arrays.
        """

    def loss(self, data: Rows, rows: np.ndarray) -> float:
        """The mean loss over those rows of the data.

        For `divergence` it is the cross-entropy, with the targets' entropy left in.
        """

    def predict(self, data: Rows) -> np.ndarray:
        """The network's outputs for all rows."""

    def weights(self) -> Weights:
        """A copy of the parameters and statistics."""

    def connections(self) -> tuple[np.ndarray, np.ndarray]:
        """Copies of the connections' weights, and of Adam's mean squared gradients.

        Both are float32, in the order of `Network.gathered`.
        """

    def set_connections(self, weights: np.ndarray, squares: np.ndarray) -> None:
        """The reverse of `connections`. One whose square is infinite stops learning."""
