"""Folding away what only training needs, before a network is exported."""

from dataclasses import replace

import numpy as np

from catneuro.network.network import Network
from catneuro.network.operation import Op
from catneuro.network.values import Weights
from catneuro.ops.dense import Linear
from catneuro.ops.dropout import Dropout
from catneuro.ops.norm import Normalise, scale_and_shift


def arrays_by_operation(network: Network, weights: Weights) -> dict[str, Weights]:
    return {
        op.name: {part: weights[op.key(part)] for part in op.parameters(inputs)}
        for op, inputs in network.typed_ops()
    }


def reading(op: Op, arrays: Weights, names: dict[str, str]) -> tuple[Op, Weights]:
    """The operation with other names for some of its sources.

    A dense layer keeps its weights under its sources' names, so those change too.
    """
    sources = tuple(names.get(source, source) for source in op.sources)
    if sources == op.sources:
        return op, arrays
    if isinstance(op, Linear):
        renamed = dict(zip(op.sources, sources, strict=True))
        arrays = {renamed.get(part, part): array for part, array in arrays.items()}
    return replace(op, sources=sources), arrays


def _can_go(op: Op, network: Network) -> bool:
    """Whether its readers can read its source in its place."""
    readers = network.readers[op.name]
    if not readers or any(op.sources[0] in each.sources for each in readers):
        return False
    if isinstance(op, Dropout):
        return True
    if not isinstance(op, Normalise) or op.over != "batch":
        return False
    # A reader without a bias would need more weights than the folding saves.
    return all(
        isinstance(each, Linear) and each.bias and not each.int8 for each in readers
    )


def _without(op: Op, network: Network, arrays: dict[str, Weights]) -> Network:
    """The network without that operation. The readers' arrays are changed in place."""
    own = {op.key(part): array for part, array in arrays.pop(op.name).items()}
    changed = {}
    for reader in network.readers[op.name]:
        parts = dict(arrays[reader.name])
        if isinstance(op, Normalise):
            scale, shift = scale_and_shift(op, own)
            parts["bias"] = parts["bias"] + shift @ parts[op.name]
            parts[op.name] = scale[:, np.newaxis] * parts[op.name]
        changed[reader.name], arrays[reader.name] = reading(
            reader, parts, {op.name: op.sources[0]}
        )
    ops = [changed.get(each.name, each) for each in network.ops if each is not op]
    shorter = replace(network, ops=tuple(ops))
    vars(shorter)["types"] = network.types  # no shape changes
    return shorter


def simplified(network: Network, weights: Weights) -> tuple[Network, Weights]:
    """The same predictions without dropout, and with batch normalisation folded in."""
    arrays = arrays_by_operation(network, weights)
    # From the last, so that a normalisation sees the readers behind its dropout.
    for name in reversed([op.name for op in network.ops]):
        op = next(each for each in network.ops if each.name == name)
        if isinstance(op, Dropout | Normalise) and _can_go(op, network):
            network = _without(op, network, arrays)
    ops = []
    folded: Weights = {}
    for op in network.ops:
        op, own = op.for_predictions(arrays[op.name])
        ops.append(op)
        folded |= {op.key(part): array for part, array in own.items()}
    return replace(network, ops=tuple(ops)), folded
