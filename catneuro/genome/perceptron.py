"""The plain multi-layer perceptron, for teachers and baselines."""

from collections.abc import Sequence

from catneuro.network.network import Network
from catneuro.network.values import Input
from catneuro.ops.activation import Activation
from catneuro.ops.builder import Builder
from catneuro.ops.dense import Dense, add_output


def mlp(
    inputs: Sequence[Input],
    hidden: Sequence[int],
    outputs: int,
    activation: Activation = "relu",
) -> Network:
    """`hidden` has the width of each hidden layer."""
    builder = Builder(inputs)
    value = tuple(each.name for each in inputs)
    for depth, width in enumerate(hidden):
        value = Dense(width, activation).build(builder, f"h{depth}", value, 1)
    add_output(builder, value, outputs)
    return builder.network()
