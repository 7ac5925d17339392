"""The fixed front of a signal's network: its sound features and its standardising."""

import threading
from collections import OrderedDict
from typing import Any

import numpy as np

from catneuro.genome.signal_lowering import STANDARDISED
from catneuro.network.network import Network
from catneuro.network.values import Input, Weights
from catneuro.ops.sound import SoundFeature

_BLOCK_VALUES = 250_000
_CACHE_BYTES = 400_000_000
_LEAST_SCALE_SHARE = 1e-6  # of a channel's mean; less is a constant channel's rounding


def learned_part(network: Network) -> Network:
    """The operations that read the standardised value, and all after them."""
    names = [op.name for op in network.ops]
    source = Input(STANDARDISED, network.shapes[STANDARDISED])
    return Network((source,), network.ops[names.index(STANDARDISED) + 1 :])


def _computed(ops: tuple[SoundFeature, ...], values: np.ndarray) -> np.ndarray:
    block_rows = max(1, _BLOCK_VALUES // values[0].size)
    blocks = []
    for start in range(0, len(values), block_rows):
        block = values[start : start + block_rows]
        for op in ops:
            block = op.compute(block)
        blocks.append(block)
    return np.ascontiguousarray(np.concatenate(blocks))


class Features:
    """Computes each set of sound features once, and keeps those used most lately.

    Args:
        reference: Some raw training rows, from which the channels' means and scales
            are taken. They are the same wherever and on whatever a network trains.
    """

    def __init__(self, reference: np.ndarray) -> None:
        self._reference = reference
        self._lock = threading.Lock()
        # Each entry holds its raw rows too, so that no other array can take their id.
        self._cache: OrderedDict[Any, tuple[np.ndarray, np.ndarray]] = OrderedDict()
        self._standards: dict[tuple[SoundFeature, ...], Weights] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Features, (self._reference,)

    @staticmethod
    def _ops(network: Network) -> tuple[SoundFeature, ...]:
        return tuple(op for op in network.ops if isinstance(op, SoundFeature))

    def of(self, network: Network, raw: np.ndarray) -> np.ndarray:
        """What the network standardises, for a matrix of raw rows."""
        values = raw.reshape(-1, *network.input_shape)
        ops = self._ops(network)
        if not ops:
            return values
        key = (ops, id(raw))
        with self._lock:
            if key in self._cache:
                self._cache.move_to_end(key)
                return self._cache[key][1]
        features = _computed(ops, values)
        with self._lock:
            self._cache[key] = (raw, features)
            self._evict()
        return features

    def _evict(self) -> None:
        """However large the data, two finalists' features stay."""
        sizes = [features.nbytes for _, features in self._cache.values()]
        room = _CACHE_BYTES + 2 * max(sizes)
        while sum(sizes) > room:
            self._cache.popitem(last=False)
            del sizes[0]

    def standard(self, network: Network) -> Weights:
        """The arrays "means" and "scales" of the network's standardising."""
        ops = self._ops(network)
        if ops not in self._standards:
            values = self.of(network, self._reference)
            axes = (0, *range(2, values.ndim))
            means = values.mean(axes, dtype=float)
            scales = values.std(axes, dtype=float)
            is_constant = scales <= _LEAST_SCALE_SHARE * np.abs(means) + 1e-30
            scales = np.where(is_constant, np.maximum(np.abs(means), 1), scales)
            self._standards[ops] = {
                "means": means.astype(np.float32),
                "scales": scales.astype(np.float32),
            }
        return self._standards[ops]
