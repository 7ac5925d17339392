"""The weights and the optimiser's state, as both kernels hold them."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from catneuro.data.rows import Loss, Rows
from catneuro.network.network import Network
from catneuro.network.values import Weights
from catneuro.training.kernel.adam import Adam, Updates
from catneuro.training.kernel.buffers import WeightLayout, zeros
from catneuro.training.kernel.losses import LOSSES


class KernelState:
    """The part of a `Step` that runs no network.

    Args:
        network: The architecture.
        weights: Its arrays, which are copied into one buffer.
        loss: What training lowers.
        layout: Where the arrays go.
        spare: Room after the last of them, for reads that overhang.
    """

    def __init__(
        self,
        network: Network,
        weights: Weights,
        loss: Loss,
        layout: WeightLayout,
        spare: int = 0,
    ) -> None:
        self.network = network
        self._loss = LOSSES.index(loss)
        self._layout = layout
        self._weights = zeros(layout.size + spare)
        self._steps_done = 0
        dense_inputs = [each for each in network.used_inputs if not each.entries]
        self._dense_width = sum(each.width for each in dense_inputs)
        for key, view in layout.views(self._weights).items():
            view[...] = weights[key]

    @cached_property
    def _adam(self) -> Adam:
        return Adam(*(zeros(self._layout.learned_size) for _ in Adam._fields))

    def _check(self, data: Rows) -> None:
        """Compiled code checks no bounds, and would read beyond such data."""
        if data.dense.shape[1] < self._dense_width:
            raise ValueError(
                f"The network reads {self._dense_width} dense columns, but the rows"
                f" have only {data.dense.shape[1]}."
            )

    def _updates(self, rates: np.ndarray, weight_decay: float) -> Updates:
        """Always of the same types, since each other type would be compiled anew."""
        rates = np.ascontiguousarray(rates, np.float64)
        return Updates(self._loss, rates, float(weight_decay), self._steps_done)

    def weights(self) -> Weights:
        views = self._layout.views(self._weights)
        return {key: view.copy() for key, view in views.items()}

    def take_optimiser(
        self, other: "KernelState", picked: Callable[[Weights], Weights]
    ) -> None:
        """Go on from another's updates. `picked` cuts its arrays to our shapes."""
        self._steps_done = other._steps_done
        for name in ("means", "squares"):
            arrays = picked(other._moments(name))
            for key, view in self._moments(name).items():
                view[...] = arrays[key]

    def _moments(self, name: str) -> Weights:
        buffer = getattr(self._adam, name)
        places = self._layout.places
        return {key: places[key].view(buffer) for key in self.network.parameters}

    @cached_property
    def _connection_offsets(self) -> np.ndarray:
        offsets = np.arange(self._layout.size)
        return self.network.gathered(self._layout.views(offsets))

    def connections(self) -> tuple[np.ndarray, np.ndarray]:
        offsets = self._connection_offsets
        return self._weights[offsets], self._adam.squares[offsets]

    def set_connections(self, weights: np.ndarray, squares: np.ndarray) -> None:
        self._weights[self._connection_offsets] = weights
        self._adam.squares[self._connection_offsets] = squares
