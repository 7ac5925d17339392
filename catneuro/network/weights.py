"""Starting weights: fresh, or inherited from a relative."""

from collections.abc import Mapping

import numpy as np

from catneuro.network.network import Embed, Linear, Network
from catneuro.network.values import Weights

_NEWCOMER_SCALE = 0.1
_CATEGORY_DEVIATION = 0.2
_BIN_DEVIATION = 0.02


def initial_weights(network: Network, rng: np.random.Generator) -> Weights:
    """Scaled to keep the variance of values.

    A sparse input counts by what a row sets, not by its width.
    """
    shapes = network.parameters | network.statistics
    weights = {
        name: np.full(shape, name.endswith(("/gain", "/variance")), np.float32)
        for name, shape in shapes.items()
    }
    fan_in = {name: float(shape[0]) for name, shape in network.shapes.items()}
    fan_in |= {unit.name: unit.entries for unit in network.inputs if unit.entries}
    for op in network.ops:
        if isinstance(op, Embed):
            fan_in[op.name] = len(op.levels)
            table = op.key("table")
            deviation = _BIN_DEVIATION if op.step else _CATEGORY_DEVIATION
            weights[table] = deviation * rng.standard_normal(shapes[table], np.float32)
            # a category that training never saw says nothing
            weights[table][op.first_rows] = 0
        elif isinstance(op, Linear):
            deviation = (0.3 if op is network.ops[-1] else 1.0) / sum(
                fan_in[source] for source in op.sources
            ) ** 0.5
            for name in map(op.key, op.sources):
                weights[name] = deviation * rng.standard_normal(
                    shapes[name], np.float32
                )
            if op.bias and op.name.endswith(".gate"):
                weights[op.key("bias")] += 1  # a gate starts open
    return weights


def inherit(fresh: Weights, donor: Weights) -> Weights:
    """Copy what overlaps of each array of the same name.

    New sources of an inherited layer start small, so that the child begins near its
    donor's function.
    """
    inherited_ops = {name.partition("/")[0] for name in fresh.keys() & donor.keys()}
    weights = {}
    for name, array in fresh.items():
        known_layer = array.ndim == 2 and name.partition("/")[0] in inherited_ops
        weights[name] = (
            array * np.float32(_NEWCOMER_SCALE) if known_layer else array.copy()
        )
        if name in donor:
            overlap = tuple(
                slice(min(sizes))
                for sizes in zip(array.shape, donor[name].shape, strict=True)
            )
            weights[name][overlap[0]] = array[overlap[0]]
            weights[name][overlap] = donor[name][overlap]
    return weights


def packed(networks: Mapping[int, Weights]) -> Weights:
    """Several networks' arrays under one set of names, for a checkpoint."""
    return {
        f"{number}:{name}": array
        for number, weights in networks.items()
        for name, array in weights.items()
    }


def unpacked(arrays: Weights) -> dict[int, Weights]:
    networks: dict[int, Weights] = {}
    for key, array in arrays.items():
        number, _, name = key.partition(":")
        networks.setdefault(int(number), {})[name] = array
    return networks
