"""Writes a network and its weights as one ONNX model, with standard operators only."""

import math
from collections.abc import Mapping

import numpy as np
from onnx import TensorProto, helper

from catneuro.export.simplify import simplified
from catneuro.network.network import PATTERN_BITS, Network
from catneuro.network.onnx_writer import OnnxWriter, integers
from catneuro.network.values import Weights

INPUT = "input"
OUTPUT = "logits"


def _write_connections(graph: OnnxWriter, network: Network) -> str:
    """All connections of a pruned network, in the order of `Network.gathered`.

    The file holds those that are kept, and a bit for each that could be. Runtimes
    spread them out once, when they load it.
    """
    layers = [op for op in network.ops if op.name in graph.pruned]
    numbers = np.concatenate([op.stored_connections(graph.weights) for op in layers])
    present = numbers != 0
    assert present.sum() <= (network.kept or 0), "it has not been pruned"
    padded = np.pad(present, (0, -len(present) % PATTERN_BITS))
    words = np.packbits(padded, bitorder="little").view("<u4")
    pattern = graph.constant("pattern", words[:, None])
    places = graph.cast(graph.node("Range", *integers(0, PATTERN_BITS, 1)), np.uint32)
    shifted = graph.node("BitShift", pattern, places, direction="RIGHT")
    bits = graph.cast(graph.node("Mod", shifted, np.uint32(2)), np.int64)
    bits = graph.node("Reshape", bits, integers(-1))
    # Each kept connection's rank among them, from 1. Rank 0 picks the zero in front.
    ranks = graph.node("Mul", graph.node("CumSum", bits, np.int64(0)), bits)
    kept = graph.constant("connections", numbers[present])
    if numbers.dtype != np.float32:
        kept = graph.cast(kept, np.float32)
    spread = graph.node("Gather", graph.node("Pad", kept, integers(1, 0)), ranks)
    return graph.node("Slice", spread, integers(0), integers(len(numbers)))


def write_network(graph: OnnxWriter, network: Network) -> str:
    """Write the operations, once their inputs are there. Return the output's name."""
    network, graph.weights = simplified(network, graph.weights)
    if network.kept is not None:
        sizes: dict[str, int] = {}
        for key, shape in network.connections.items():
            layer = key.partition("/")[0]
            sizes[layer] = sizes.get(layer, 0) + math.prod(shape)
        graph.pruned = {layer: f"{layer}/connections" for layer in sizes}
        connections = _write_connections(graph, network)
        graph.split(connections, [*sizes.values()], [*graph.pruned.values()], axis=0)
    for op in network.ops:
        op.write_onnx(graph)
    return network.ops[-1].name


def to_onnx(network: Network, weights: Weights, metadata: Mapping[str, str]) -> bytes:
    """The model takes one float tensor of the shape `(rows, *network.input_shape)`."""
    graph = OnnxWriter(network.types, weights)
    names = [each.name for each in network.inputs]
    if len(names) > 1:
        graph.split(INPUT, [each.width for each in network.inputs], names, axis=1)
    elif names != [INPUT]:
        graph.node("Identity", INPUT, name=names[0])
    graph.node("Identity", write_network(graph, network), name=OUTPUT)
    given, result = (
        helper.make_tensor_value_info(name, TensorProto.FLOAT, ["rows", *shape])
        for name, shape in {
            INPUT: network.input_shape,
            OUTPUT: network.output_shape,
        }.items()
    )
    return graph.model([given], [result], metadata)
