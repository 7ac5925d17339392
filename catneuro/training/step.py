"""The one part of training that differs by device."""

from typing import Protocol

import numpy as np

from catneuro.data.rows import Rows
from catneuro.network.network import Network
from catneuro.network.values import Weights
from catneuro_base.errors import CATNeuroError

ADAM_BETAS = (0.9, 0.99)
ADAM_EPSILON = 1e-8


class DeviceFullError(CATNeuroError):
    """A device has run out of memory."""


class Step(Protocol):
    """A network with its AdamW state.

    It is made from a network, its weights and a loss.
    """

    network: Network

    def train(
        self, data: Rows, batches: np.ndarray, rates: np.ndarray, weight_decay: float
    ) -> None:
        """Make one update per row of `batches`, which holds int64 row numbers, at the
        matching learning rate.
        """

    def loss(self, data: Rows, rows: np.ndarray) -> float:
        """The mean over those rows.

        For `divergence` it is the cross-entropy, with the targets' entropy left in.
        """

    def predict(self, data: Rows) -> np.ndarray: ...

    def weights(self) -> Weights:
        """A copy of the parameters and statistics."""

    def connections(self) -> tuple[np.ndarray, np.ndarray]:
        """Their weights, and Adam's running means of their squared gradients, in the
        order of `Network.gathered`.
        """

    def set_connections(self, weights: np.ndarray, squares: np.ndarray) -> None:
        """One whose square is infinite no longer learns."""
