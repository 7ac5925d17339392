"""Ensembles."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from catneuro.network.network import Merge, Network
from catneuro.network.values import Weights


def blend(members: Sequence[tuple[Network, Weights, float]]) -> tuple[Network, Weights]:
    """One network whose output is the sum of the members' outputs, each times its
    factor.

    They share their inputs.
    """
    inputs = members[0][0].inputs
    shape = members[0][0].ops[-1].shape
    ops = []
    weights = {}
    outputs = []
    for number, (network, stored, factor) in enumerate(members):
        names = {op.name: f"m{number}.{op.name}" for op in network.ops}
        ops += [
            replace(
                op,
                name=names[op.name],
                sources=tuple(names.get(each, each) for each in op.sources),
            )
            for op in network.ops
        ]
        outputs.append(ops[-1].name)
        for key, array in stored.items():
            owner, _, part = key.partition("/")
            scale = np.float32(factor if names[owner] == outputs[-1] else 1)
            weights[f"{names[owner]}/{names.get(part, part)}"] = array * scale
    whole = Network(
        inputs, (*ops, Merge("output", tuple(outputs), shape, (0,) * len(outputs)))
    )
    kept = sum(network.kept or network.connection_count for network, *_ in members)
    return replace(whole, kept=kept if kept < whole.connection_count else None), weights
