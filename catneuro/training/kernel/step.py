"""The kernel behind the trainer's Step protocol."""

import threading
from functools import cached_property

import numpy as np

from catneuro.data.rows import Loss, Rows
from catneuro.network.network import Network
from catneuro.network.values import Weights
from catneuro.training.kernel.interpreter import Adam, infer, train
from catneuro.training.kernel.losses import LOSSES
from catneuro.training.kernel.plan import NONE, Plan, zeros

_TILE_ROWS = 64
_NO_RESULTS = np.empty((0, 0), np.float32)


class KernelStep:
    """Any number of threads may call `predict` or `loss` at once, while none trains."""

    def __init__(self, network: Network, weights: Weights, loss: Loss) -> None:
        self.network = network
        self._loss = LOSSES.index(loss)
        self._plan = Plan(network, _TILE_ROWS)
        self._weights = zeros(self._plan.weight_size)
        self._steps_done = 0
        self._workspaces: dict[int, tuple[Plan, np.ndarray, np.ndarray]] = {}
        self._local = threading.local()
        for name, place in self._plan.places.items():
            place.view(self._weights)[...] = weights[name]

    @cached_property
    def _adam(self) -> Adam:
        return Adam(*(zeros(self._plan.learned_size) for _ in Adam._fields))

    def weights(self) -> Weights:
        return {
            name: place.view(self._weights).copy()
            for name, place in self._plan.places.items()
        }

    @cached_property
    def _connections(self) -> np.ndarray:
        offsets = np.arange(len(self._weights))
        return self.network.gathered(
            {name: place.view(offsets) for name, place in self._plan.places.items()}
        )

    def connections(self) -> tuple[np.ndarray, np.ndarray]:
        return self._weights[self._connections], self._adam.squares[self._connections]

    def set_connections(self, weights: np.ndarray, squares: np.ndarray) -> None:
        self._weights[self._connections] = weights
        self._adam.squares[self._connections] = squares

    def _workspace(self, batch_size: int) -> tuple[Plan, np.ndarray, np.ndarray]:
        """Batch normalisation needs the whole batch in one tile."""
        if batch_size not in self._workspaces:
            plan = (
                Plan(self.network, batch_size)
                if self.network.statistics
                else self._plan
            )
            self._workspaces = {
                batch_size: (plan, zeros(plan.value_size), zeros(plan.value_size))
            }
        return self._workspaces[batch_size]

    def train(
        self, data: Rows, batches: np.ndarray, rates: np.ndarray, weight_decay: float
    ) -> None:
        plan, values, errors = self._workspace(batches.shape[1])
        buffers = self._weights, self._adam, values, errors
        train(
            plan.instructions,
            plan.rows,
            self._loss,
            data,
            batches,
            rates,
            weight_decay,
            self._steps_done,
            *buffers,
        )
        self._steps_done += len(batches)

    def _infer(
        self, loss: int, data: Rows, rows: np.ndarray, results: np.ndarray
    ) -> float:
        if not hasattr(self._local, "values"):
            self._local.values = zeros(self._plan.value_size)
        return infer(
            self._plan.instructions,
            _TILE_ROWS,
            loss,
            data,
            rows,
            self._weights,
            self._local.values,
            results,
        )

    def loss(self, data: Rows, rows: np.ndarray) -> float:
        return self._infer(self._loss, data, rows, _NO_RESULTS) / len(rows)

    def predict(self, data: Rows) -> np.ndarray:
        results = np.empty((data.size, *self.network.output_shape), np.float32)
        self._infer(NONE, data, np.arange(data.size), results)
        return results
