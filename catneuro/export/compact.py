"""Takes the needless bytes out of a graph, which are most of a small model's file."""

import itertools
import string
from collections.abc import Collection, Iterator

from onnx import TensorProto, numpy_helper

from catneuro.network.onnx_writer import OnnxWriter, rename_values


def compact(graph: OnnxWriter, public: Collection[str]) -> None:
    """Give inner values the shortest names, and indices the fewest bytes.

    The `public` values and the network's own arrays keep their names.
    """
    constants = [tensor.name for tensor in graph.initializers if "/" not in tensor.name]
    results = [name for node in graph.nodes for name in node.output]
    inner = [name for name in (*results, *constants) if name and name not in public]
    free = (name for name in _short_names() if name not in public)
    short = dict(zip(inner, free, strict=False))
    rename_values(graph.nodes, short, "")
    for tensor in graph.initializers:
        tensor.name = short.get(tensor.name, tensor.name)
        if tensor.data_type == TensorProto.INT64 and tensor.raw_data:
            # In this field, a small number takes one byte in place of eight.
            numbers = numpy_helper.to_array(tensor).ravel().tolist()
            tensor.ClearField("raw_data")
            tensor.int64_data[:] = numbers


def _short_names() -> Iterator[str]:
    for length in itertools.count(1):
        for letters in itertools.product(string.ascii_letters, repeat=length):
            yield "".join(letters)
