"""Several trained networks as one."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from catneuro.network.network import Network
from catneuro.network.operation import Op
from catneuro.network.values import Weights
from catneuro.network.weights import arrays_of
from catneuro.ops.merge import Merge


def scaled_outputs(network: Network, weights: Weights, factor: float) -> Weights:
    """Weights that give the outputs times that factor. The last layer is linear."""
    output = network.ops[-1]
    scaled = {
        output.key(part): array * np.float32(factor)
        for part, array in arrays_of(output, weights).items()
    }
    return weights | scaled


def _prefixed(
    network: Network, weights: Weights, prefix: str
) -> tuple[list[Op], Weights]:
    """The operations and arrays under new names. The inputs keep theirs."""
    names = {op.name: prefix + op.name for op in network.ops}
    ops = []
    arrays = {}
    for op in network.ops:
        sources = {source: names.get(source, source) for source in op.sources}
        renamed = tuple(sources[source] for source in op.sources)
        ops.append(replace(op, name=names[op.name], sources=renamed))
        for part, array in arrays_of(op, weights).items():
            arrays[ops[-1].key(sources.get(part, part))] = array
    return ops, arrays


def blend(members: Sequence[tuple[Network, Weights, float]]) -> tuple[Network, Weights]:
    """One network whose output is the sum of the members' outputs, each times a factor.

    The members share their inputs.
    """
    ops: list[Op] = []
    weights: Weights = {}
    outputs = []
    for number, (network, trained, factor) in enumerate(members):
        scaled = scaled_outputs(network, trained, factor)
        own_ops, own_weights = _prefixed(network, scaled, f"m{number}.")
        ops += own_ops
        weights |= own_weights
        outputs.append(ops[-1].name)
    first = members[0][0]
    ops.append(
        Merge("output", tuple(outputs), first.output_shape[0], (0,) * len(outputs))
    )
    whole = Network(first.inputs, tuple(ops))
    kept = sum(each.kept or each.connection_count for each, _, _ in members)
    if kept < whole.connection_count:
        whole = replace(whole, kept=kept)
    return whole, weights
