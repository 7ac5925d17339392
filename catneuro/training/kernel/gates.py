"""Gated layers, whose two halves the table kernel runs as one layer of twice the width.

So the sources are read once, and only one row is padded to whole vectors.
"""

from typing import NamedTuple

import numpy as np

from catneuro.network.network import Network
from catneuro.ops.activation import Activate
from catneuro.ops.constants import Activation
from catneuro.ops.dense import Linear
from catneuro.ops.merge import Multiply
from catneuro.training.kernel.activations import activation, slope
from catneuro.training.kernel.instructions import Record
from catneuro.training.kernel.simd import LANES, load, store
from catneuro_base.jit import compiler


class GatedLayer(NamedTuple):
    """The product of `function` of one linear layer with another of the same sources.

    Attributes:
        layer: The first half.
        gate: The second half.
        function: The activation of the first half.
        inner: The names of its values before the product, which nothing else reads.
    """

    layer: Linear
    gate: Linear
    function: Activation
    inner: tuple[str, ...]


def gated_layers(network: Network) -> dict[str, GatedLayer]:
    """Find them, by the names of their products."""
    ops = {op.name: op for op in network.ops}
    found = {}
    for op in network.ops:
        if not isinstance(op, Multiply):
            continue
        layer, gate = map(ops.get, op.sources)
        function: Activation = "none"
        inner = op.sources
        if isinstance(layer, Activate):
            function = layer.function
            inner += layer.sources
            layer = ops.get(layer.sources[0])
        if (
            isinstance(layer, Linear)
            and isinstance(gate, Linear)
            and layer is not gate
            and layer.sources == gate.sources
            and gate.bias
            and all(len(network.readers[name]) == 1 for name in inner)
        ):
            found[op.name] = GatedLayer(layer, gate, function, inner)
    return found


def paired_arrays(network: Network) -> dict[str, str]:
    """For each array of a gate, the key of the layer's array that it lies beside.

    A layer without a bias leaves that half of the gate's row empty.
    """
    return {
        gate.key(part): layer.key(part)
        for layer, gate, _, _ in gated_layers(network).values()
        for part in (*gate.sources, "bias")
    }


@compiler(_nrt=False)
def gate_forward(op: Record, rows: int, values: np.ndarray) -> None:
    """Set `out` to `function` of the first half of `source`, times the second half.

    The first of those two factors is kept at `scratch`.
    """
    function = op.function
    for row in range(rows):
        layer = op.source + row * op.source_stride
        gate = layer + op.out_width
        out = op.out + row * op.out_stride
        kept = op.scratch + row * op.out_stride
        for column in range(0, op.out_stride, LANES):
            activated = activation(function, load(values, layer + column))
            store(values, kept + column, activated)
            store(values, out + column, activated * load(values, gate + column))


@compiler(_nrt=False)
def gate_backward(
    op: Record, rows: int, values: np.ndarray, gradients: np.ndarray
) -> None:
    """The last vector of each half spills zeros over the start of the next half.

    So the columns go backward, and that start is written afterwards.
    """
    function = op.function
    for row in range(rows):
        layer = op.source + row * op.source_stride
        gate = layer + op.out_width
        out = op.out + row * op.out_stride
        kept = op.scratch + row * op.out_stride
        for column in range(op.out_stride - LANES, -1, -LANES):
            by_out = load(gradients, out + column)
            activated = load(values, kept + column)
            slopes = slope(function, load(values, layer + column), activated)
            by_layer = by_out * load(values, gate + column) * slopes
            store(gradients, layer + column, by_layer)
            store(gradients, gate + column, by_out * activated)
