"""Perceptrons."""

from collections.abc import Sequence

from catneuro.genome.graph import Activation
from catneuro.network.network import Activate, Linear, Network
from catneuro.network.values import Input


def mlp(
    inputs: Sequence[Input],
    hidden: Sequence[int],
    outputs: int,
    activation: Activation = "relu",
) -> Network:
    """A plain multi-layer perceptron."""
    ops: list[Linear | Activate] = []
    sources = tuple(unit.name for unit in inputs)
    for depth, width in enumerate(hidden):
        ops += [
            Linear(f"h{depth}", sources, (width,)),
            Activate(f"h{depth}.a", (f"h{depth}",), (width,), activation),
        ]
        sources = (ops[-1].name,)
    return Network(tuple(inputs), (*ops, Linear("output", sources, (outputs,))))
