"""Training on signals with any backend, from rows that stay in their own type."""

from collections.abc import Iterator

import numpy as np

from catneuro.data.rows import Loss, Rows
from catneuro.genome.signal_lowering import STANDARDISED
from catneuro.network.network import Network
from catneuro.network.values import Weights
from catneuro.ops.signal_cells import Augmentation
from catneuro.training.augmentation import Augmenter
from catneuro.training.features import Features, learned_part
from catneuro.training.trainer import Engine

_CHUNK_VALUES = 250_000  # so that a chunk stays in the processor's cache


class SignalStep:
    """A `Step` for a whole network, which reads raw rows.

    It makes standardised float32 rows a chunk at a time, and gives them to the
    backend's step for the part of the network that learns.

    Args:
        engine: Gives that step.
        network: The whole network.
        weights: Its arrays. Those of its standardising are replaced.
        loss: What training lowers.
        features: The sound features and the channels' means and scales.
        augmentation: How training varies the rows.
        rng: The source of those variations.
    """

    def __init__(
        self,
        engine: Engine,
        network: Network,
        weights: Weights,
        loss: Loss,
        features: Features,
        augmentation: Augmentation | None = None,
        rng: np.random.Generator | None = None,
    ) -> None:
        self.network = network
        self._features = features
        learned = learned_part(network)
        self._step = engine.step(learned, weights, loss)
        standard = features.standard(network)
        self._means = standard["means"]
        self._scales = standard["scales"]
        self._fixed = {key: weights[key] for key in network.arrays}
        for part, array in standard.items():
            self._fixed[f"{STANDARDISED}/{part}"] = array
        self._augmenter = Augmenter(
            augmentation or Augmentation(),
            self._means,
            self._scales,
            rng or np.random.default_rng(0),
        )
        self._chunk_rows = max(1, _CHUNK_VALUES // learned.inputs[0].width)

    def train(
        self, data: Rows, batches: np.ndarray, rates: np.ndarray, weight_decay: float
    ) -> None:
        values = self._features.of(self.network, data.dense)
        labels = data._replace(dense=data.values)
        batch_size = batches.shape[1]
        count = max(1, self._chunk_rows // batch_size)
        for start in range(0, len(batches), count):
            rows = batches[start : start + count].ravel()
            chunk = self._augmenter(values[rows], labels.take(rows), batch_size)
            in_order = np.arange(len(rows)).reshape(-1, batch_size)
            own_rates = rates[start : start + count]
            self._step.train(chunk, in_order, own_rates, weight_decay)

    def _chunks(self, data: Rows, rows: np.ndarray) -> Iterator[Rows]:
        values = self._features.of(self.network, data.dense)
        labels = data._replace(dense=data.values)
        by_channel = (-1, *[1] * (values.ndim - 2))
        for start in range(0, len(rows), self._chunk_rows):
            at = rows[start : start + self._chunk_rows]
            chunk = values[at].astype(np.float32)
            chunk -= self._means.reshape(by_channel)
            chunk /= self._scales.reshape(by_channel)
            yield labels.take(at)._replace(dense=chunk.reshape(len(at), -1))

    def loss(self, data: Rows, rows: np.ndarray) -> float:
        total = 0.0
        for chunk in self._chunks(data, rows):
            total += chunk.size * self._step.loss(chunk, np.arange(chunk.size))
        return total / len(rows)

    def predict(self, data: Rows, rows: np.ndarray | None = None) -> np.ndarray:
        """The outputs for those rows, or for all."""
        chunks = self._chunks(data, np.arange(data.size) if rows is None else rows)
        return np.concatenate([self._step.predict(chunk) for chunk in chunks])

    def weights(self) -> Weights:
        return self._fixed | self._step.weights()

    def connections(self) -> tuple[np.ndarray, np.ndarray]:
        return self._step.connections()

    def set_connections(self, weights: np.ndarray, squares: np.ndarray) -> None:
        self._step.set_connections(weights, squares)
