"""A table's model as one ONNX graph, from raw columns to labels or values."""

import numpy as np
from onnx import TensorProto

from catneuro.data.cells.one_cell import YEAR_10000_S
from catneuro.data.encoding import Column, Encoding
from catneuro.data.schema import FORM_KEY, METADATA_KEY, Schema
from catneuro.export.encoder import RAW, from_raw_matrices, raw_matrices, with_encoder
from catneuro.export.onnx_graph import INPUT, write_network
from catneuro.export.ports import (
    Port,
    finished_model,
    target_outputs,
)
from catneuro.export.table_inputs import CATEGORIES
from catneuro.export.text_graph import write_scores
from catneuro.network.network import Network
from catneuro.network.onnx_writer import TEXT_DOMAIN, OnnxWriter, integers
from catneuro.network.values import Weights

_NOT_A_TIME = -9e18  # pandas' NaT is -2**63


def _in_seconds(graph: OnnxWriter, stamps: str) -> str:
    """Casting pandas' dates straight to doubles gives finer units than seconds."""
    gaps = graph.node("Less", stamps, np.float64(_NOT_A_TIME))
    stamps = graph.node("Where", gaps, np.float64("nan"), stamps)
    finer = np.array([1e3, 1e6, 1e9])[:, None, None]
    sizes = graph.node("Abs", stamps)
    is_finer = graph.node("Greater", sizes, YEAR_10000_S * finer / 1e3)
    units = graph.node("Where", is_finer, finer, np.float64(1))
    return graph.node(
        "Div", stamps, graph.node("ReduceMax", units, axes=[0], keepdims=0)
    )


def _side_by_side(graph: OnnxWriter, vectors: list[str]) -> str:
    """Vectors as the rows of a matrix, in two nodes however many there are."""
    joined = graph.node("Concat", *vectors, axis=0)
    return graph.node("Reshape", joined, integers(len(vectors), -1))


def _codes(graph: OnnxWriter, column: Column, cells: str) -> str:
    return graph.node(
        "LabelEncoder",
        cells,
        domain=TEXT_DOMAIN,
        keys_strings=list(column.codes),
        values_int64s=list(column.codes.values()),
        default_int64=0,
    )


class _ColumnInputs:
    """The file's input for each column, and the nodes that make matrices of them."""

    def __init__(self, graph: OnnxWriter, encoding: Encoding) -> None:
        self._graph = graph
        self._scorers = encoding.scorers
        self._codes: dict[str, str] = {}
        self.ports: dict[str, Port] = {}
        for place, column in enumerate(encoding.columns):
            is_string = column.codes or column.score_of is not None
            kind = TensorProto.STRING if is_string else TensorProto.DOUBLE
            self.ports[column.score_of or column.name] = Port(f"column{place}", kind)
            if column.codes:
                self._codes[column.name] = _codes(graph, column, f"column{place}")

    def write_matrix(self, columns: list[Column], name: str) -> None:
        """Columns that are treated alike are done at once, as the rows of a block."""
        graph = self._graph
        alike: dict[tuple[str | None, bool, bool], list[int]] = {}
        for place, each in enumerate(columns):
            treatment = (each.score_of, bool(each.codes), each.form.kind == "date")
            alike.setdefault(treatment, []).append(place)
        blocks = [self._block([columns[at] for at in each]) for each in alike.values()]
        if not name.endswith(CATEGORIES):  # which an embedding takes as integers
            blocks = [graph.cast(block, np.float32) for block in blocks]
        matrix = graph.node("Concat", *blocks, axis=0)
        order = np.argsort(np.concatenate(list(alike.values())))
        if (np.diff(order) < 0).any():
            matrix = graph.node("Gather", matrix, integers(*order))
        graph.node("Transpose", matrix, name=name)

    def _block(self, columns: list[Column]) -> str:
        graph = self._graph
        first = columns[0]
        if first.codes:
            return _side_by_side(graph, [self._codes[each.name] for each in columns])
        if first.score_of is not None:
            cells = self.ports[first.score_of].value
            scores = write_scores(graph, self._scorers[first.score_of], cells)
            wanted = integers(*(each.score for each in columns))
            return graph.node("Gather", graph.node("Transpose", scores), wanted)
        block = _side_by_side(graph, [self.ports[each.name].value for each in columns])
        if first.form.kind == "date":
            block = _in_seconds(graph, block)
        origins = np.array([[each.origin] for each in columns])
        return graph.node("Sub", block, origins) if origins.any() else block


def _column_inputs(
    graph: OnnxWriter, encoding: Encoding, network: Network
) -> dict[str, Port]:
    """From a vector for each column to the inputs of `from_raw_matrices`."""
    inputs = _ColumnInputs(graph, encoding)
    matrices = raw_matrices(encoding).values()
    for columns, source in zip(matrices, network.inputs, strict=True):
        inputs.write_matrix(columns, source.name)
    return inputs.ports


def table_onnx(
    schema: Schema, network: Network, weights: Weights, float_inputs: bool = False
) -> bytes:
    """The model takes a vector under each column's name: text or doubles.

    With `float_inputs` it takes one float matrix, laid out as `describe_float_inputs`
    says, and uses no text operators.
    """
    complete = with_encoder if float_inputs else from_raw_matrices
    network, weights = complete(schema.encoding, network, weights)
    graph = OnnxWriter(network.types, weights)
    if float_inputs:
        inputs = {INPUT: Port(RAW, TensorProto.FLOAT, network.input_shape)}
    else:
        inputs = _column_inputs(graph, schema.encoding, network)
    last = write_network(graph, network)
    outputs = target_outputs(graph, last, schema.target, text=not float_inputs)
    metadata = {
        METADATA_KEY: schema.to_json(),
        FORM_KEY: "floats" if float_inputs else "columns",
    }
    return finished_model(graph, inputs, outputs, metadata)
