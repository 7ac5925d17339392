"""Trains a pruned network without the units that have lost all their connections.

Pruning often empties a third of a layer early in a plan. Such units add nothing to any
output or gradient, so leaving them out changes nothing but the time.
"""

from dataclasses import replace

import numpy as np

from catneuro.data.rows import Loss, Rows
from catneuro.network.network import Network
from catneuro.network.values import Weights
from catneuro.ops.activation import Activate
from catneuro.ops.dense import Linear
from catneuro.ops.dropout import Dropout
from catneuro.ops.merge import Multiply
from catneuro.training.kernel.step import KernelStep

# Empty units are sought each time that the uncut connections fall to this share.
_SEEKING_SHARE = 0.8
# Laying a network out anew takes time, so its size must fall to this share.
_WORTHWHILE_SHARE = 0.96

_UNIT_BY_UNIT = Activate | Dropout | Multiply


def _layers_of_values(network: Network) -> dict[str, str]:
    """Give one name to all the values that hold the same units, such as a gate's."""
    layers = {name: name for name in network.types}
    for op in network.ops:
        if isinstance(op, _UNIT_BY_UNIT):
            joined = {layers[name] for name in op.sources}
            layers |= {name: op.name for name in layers if layers[name] in joined}
    return layers


def _units_in_use(network: Network, uncut: Weights) -> dict[str, np.ndarray]:
    """A mask for each value. Only a hidden layer between linear layers loses units."""
    layers = _layers_of_values(network)
    used = {
        layers[name]: np.zeros(shape, bool) for name, shape in network.shapes.items()
    }
    whole = [network.ops[-1].name, *(each.name for each in network.inputs)]
    for op in network.ops:
        if isinstance(op, Linear):
            for source in op.sources:
                block = uncut[op.key(source)]
                used[layers[source]] |= block.any(1)
                used[layers[op.name]] |= block.any(0)
        elif not isinstance(op, _UNIT_BY_UNIT):
            whole += [op.name, *op.sources]
    for name in whole:
        used[layers[name]][:] = True
    for mask in used.values():
        mask[0] |= not mask.any()
    return {name: used[layer] for name, layer in layers.items()}


class NarrowingStep:
    """A `Step` of the table kernel, which narrows its layers as pruning empties units.

    To its callers the network stays whole. The arguments are those of `KernelStep`.
    """

    def __init__(self, network: Network, weights: Weights, loss: Loss) -> None:
        self.network = network
        self.narrow = KernelStep(network, weights, loss)
        self._loss = loss
        self._uncut_when_sought = network.connection_count
        # Once it has narrowed: the whole arrays, and where the narrow ones lie in them.
        self._whole: Weights = {}
        self._places: Weights = {}
        self._connections: slice | np.ndarray = slice(None)

    def train(
        self, data: Rows, batches: np.ndarray, rates: np.ndarray, weight_decay: float
    ) -> None:
        self.narrow.train(data, batches, rates, weight_decay)

    def loss(self, data: Rows, rows: np.ndarray) -> float:
        return self.narrow.loss(data, rows)

    def predict(self, data: Rows) -> np.ndarray:
        return self.narrow.predict(data)

    def weights(self) -> Weights:
        weights = self.narrow.weights()
        for key, places in self._places.items():
            whole = self._whole[key].copy()
            whole.ravel()[places] = weights[key]
            weights[key] = whole
        return weights

    def connections(self) -> tuple[np.ndarray, np.ndarray]:
        weights = np.zeros(self.network.connection_count, np.float32)
        squares = np.full_like(weights, np.inf)
        present = self._connections
        weights[present], squares[present] = self.narrow.connections()
        return weights, squares

    def set_connections(self, weights: np.ndarray, squares: np.ndarray) -> None:
        """A connection of a unit that has gone stays cut."""
        weights = weights[self._connections]
        squares = squares[self._connections]
        self.narrow.set_connections(weights, squares)
        uncut = (squares != np.inf) | (weights != 0)
        count = int(np.count_nonzero(uncut))
        if count <= _SEEKING_SHARE * self._uncut_when_sought:
            self._uncut_when_sought = count
            self._drop_empty_units(uncut)

    def _drop_empty_units(self, uncut: np.ndarray) -> None:
        network = self.narrow.network
        used = _units_in_use(network, network.scattered(uncut))
        widths = {name: int(np.count_nonzero(mask)) for name, mask in used.items()}
        linears = [op for op in network.ops if isinstance(op, Linear)]
        left = sum(widths[op.name] * widths[x] for op in linears for x in op.sources)
        if left <= _WORTHWHILE_SHARE * network.connection_count:
            ops = tuple(
                replace(op, width=widths[op.name]) if isinstance(op, Linear) else op
                for op in network.ops
            )
            self._narrow_to(replace(network, ops=ops), linears, used)

    def _narrow_to(
        self, narrower: Network, linears: list[Linear], used: dict[str, np.ndarray]
    ) -> None:
        def picked(arrays: Weights) -> Weights:
            arrays = dict(arrays)
            for op in linears:
                for source in op.sources:
                    block = arrays[op.key(source)]
                    arrays[op.key(source)] = block[used[source]][:, used[op.name]]
                if op.bias:
                    arrays[op.key("bias")] = arrays[op.key("bias")][used[op.name]]
            return arrays

        self._whole = self.weights()
        self._places = picked(
            self._places
            or {
                key: np.arange(array.size).reshape(array.shape)
                for key, array in self._whole.items()
            }
        )
        numbers = self.network.scattered(np.arange(self.network.connection_count))
        self._connections = narrower.gathered(
            {key: each.ravel()[self._places[key]] for key, each in numbers.items()}
        )
        wider = self.narrow
        self.narrow = KernelStep(narrower, picked(wider.weights()), self._loss)
        self.narrow.take_optimiser(wider, picked)
