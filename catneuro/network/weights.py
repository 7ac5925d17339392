"""A network's weights: fresh, inherited from a relative, or packed for a checkpoint."""

from collections.abc import Mapping

import numpy as np

from catneuro.network.network import Network
from catneuro.network.operation import Op
from catneuro.network.values import Weights

_NEW_SOURCE_SCALE = np.float32(0.1)


def arrays_of(op: Op, weights: Weights) -> Weights:
    """One operation's arrays, by the names of their parts."""
    prefix = op.key("")
    return {
        key.removeprefix(prefix): array
        for key, array in weights.items()
        if key.startswith(prefix)
    }


def initial_weights(network: Network, rng: np.random.Generator) -> Weights:
    return {
        op.key(part): array
        for op, inputs in network.typed_ops()
        for part, array in op.start(inputs, rng).items()
    }


def _overlapped(fresh: np.ndarray, donor: np.ndarray | None) -> np.ndarray:
    """Rows that the donor lacks start small, so the child begins near its function."""
    array = fresh * _NEW_SOURCE_SCALE if fresh.ndim == 2 else fresh.copy()
    if donor is not None:
        overlap = tuple(map(slice, np.minimum(fresh.shape, donor.shape)))
        array[overlap[0]] = fresh[overlap[0]]
        array[overlap] = donor[overlap]
    return array


def _shapes(arrays: Weights) -> dict[str, tuple[int, ...]]:
    return {part: array.shape for part, array in arrays.items()}


def inherit(network: Network, fresh: Weights, donor: Weights) -> Weights:
    """Fresh weights, with what the donor's operations of the same names can give."""
    weights = dict(fresh)
    for op in network.ops:
        own = arrays_of(op, fresh)
        given = arrays_of(op, donor)
        if op.resizable and own.keys() & given.keys():
            for part, array in own.items():
                weights[op.key(part)] = _overlapped(array, given.get(part))
        elif _shapes(own) == _shapes(given):
            weights |= {op.key(part): array.copy() for part, array in given.items()}
    return weights


def packed(networks: Mapping[int, Weights]) -> Weights:
    """Several networks' arrays under one set of keys."""
    return {
        f"{number}:{key}": array
        for number, weights in networks.items()
        for key, array in weights.items()
    }


def unpacked(arrays: Weights) -> dict[int, Weights]:
    """The reverse of `packed`."""
    networks: dict[int, Weights] = {}
    for packed_key, array in arrays.items():
        number, _, key = packed_key.partition(":")
        networks.setdefault(int(number), {})[key] = array
    return networks
