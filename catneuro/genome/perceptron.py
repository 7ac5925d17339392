"""The plain multi-layer perceptron, for teachers, students and baselines."""

from collections.abc import Sequence

from catneuro.genome.graph import Edge, Graph, Slot, minimal
from catneuro.genome.lowering import Assembly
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


def perceptron_assembly(
    inputs: int, depth: int, width: int, activation: Activation
) -> Assembly:
    """A chain of like dense layers, the first of which reads all the inputs."""
    layers = list(range(inputs + 1, inputs + 1 + depth))
    pairs = [(source, layers[0]) for source in range(inputs)]
    pairs += zip(layers, [*layers[1:], inputs], strict=True)
    edges = tuple(Edge(number, *pair) for number, pair in enumerate(pairs))
    module, _ = minimal(1, Dense(width, activation))
    return Assembly(Graph(inputs, dict.fromkeys(layers, Slot(0)), edges), {0: module})
