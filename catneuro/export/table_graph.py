"""A table's model as one ONNX graph, from raw columns to labels or values."""

from typing import Any

import numpy as np
from onnx import TensorProto

from catneuro.data.cells.one_cell import YEAR_10000_S
from catneuro.data.encoding import Column, Encoding
from catneuro.data.schema import FORM_KEY, METADATA_KEY, Schema
from catneuro.export.encoder import RAW, with_encoder
from catneuro.export.onnx_graph import INPUT, write_network
from catneuro.export.ports import (
    LABEL,
    Port,
    describe_outputs,
    finished_model,
    target_outputs,
)
from catneuro.export.text_graph import write_scores
from catneuro.network.network import Network
from catneuro.network.onnx_writer import TEXT_DOMAIN, OnnxWriter, Operand, integers
from catneuro.network.values import Weights

_NOT_A_TIME = -9e18  # pandas' NaT is -2**63


def _in_seconds(graph: OnnxWriter, stamps: str) -> str:
    """Casting pandas' dates straight to doubles gives finer units than seconds."""
    gaps = graph.node("Less", stamps, np.float64(_NOT_A_TIME))
    stamps = graph.node("Where", gaps, np.float64("nan"), stamps)
    size = graph.node("Abs", stamps)
    units: Operand = np.float64(1)
    for unit in (1e3, 1e6, 1e9):
        is_finer = graph.node("Greater", size, np.float64(YEAR_10000_S * unit / 1e3))
        units = graph.node("Where", is_finer, np.float64(unit), units)
    return graph.node("Div", stamps, units)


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


def _column_inputs(graph: OnnxWriter, encoding: Encoding) -> dict[str, Port]:
    """From a vector for each column to the matrix `RAW`. Each sort is done at once."""
    columns = encoding.columns
    ports = {}
    sorts: dict[str, list[int]] = {"numbers": [], "dates": [], "codes": []}
    for place, column in enumerate(columns):
        if column.score_of is not None:
            continue
        kind = TensorProto.STRING if column.codes else TensorProto.DOUBLE
        ports[column.name] = Port(f"column{place}", kind)
        sort = "dates" if column.form.kind == "date" else "numbers"
        sorts["codes" if column.codes else sort].append(place)

    blocks = []
    for sort, places in sorts.items():
        vectors = [f"column{place}" for place in places]
        if sort == "codes":
            vectors = [_codes(graph, columns[at], f"column{at}") for at in places]
        if not vectors:
            continue
        block = _side_by_side(graph, vectors)
        if sort == "dates":
            block = _in_seconds(graph, block)
        origins = np.array([[columns[place].origin] for place in places])
        if origins.any():
            block = graph.node("Sub", block, origins)
        blocks.append(graph.cast(block, np.float32))

    for number, name in enumerate(encoding.texts):
        ports[name] = Port(f"text{number}", TensorProto.STRING)
        places = [at for at, each in enumerate(columns) if each.score_of == name]
        sorts[ports[name].value] = places
        scores = write_scores(graph, encoding.scorers[name], ports[name].value)
        wanted = integers(*(columns[place].score for place in places))
        blocks.append(graph.node("Gather", graph.node("Transpose", scores), wanted))

    matrix = graph.node("Concat", *blocks, axis=0)
    order = np.argsort([place for places in sorts.values() for place in places])
    if (np.diff(order) < 0).any():
        matrix = graph.node("Gather", matrix, integers(*order))
    graph.node("Transpose", matrix, name=RAW)
    return ports


def table_onnx(
    schema: Schema, network: Network, weights: Weights, float_inputs: bool = False
) -> bytes:
    """The model takes a vector under each column's name: text or doubles.

    With `float_inputs` it takes one float matrix, laid out as `describe_float_inputs`
    says, and uses no text operators.
    """
    network, weights = with_encoder(schema.encoding, network, weights)
    graph = OnnxWriter(network.types, weights)
    if float_inputs:
        inputs = {INPUT: Port(RAW, TensorProto.FLOAT, network.input_shape)}
    else:
        inputs = _column_inputs(graph, schema.encoding)
    last = write_network(graph, network)
    outputs = target_outputs(graph, last, schema.target, text=not float_inputs)
    metadata = {
        METADATA_KEY: schema.to_json(),
        FORM_KEY: "floats" if float_inputs else "columns",
    }
    return finished_model(graph, inputs, outputs, metadata)


def describe_float_inputs(schema: Schema) -> dict[str, Any]:
    """What a program needs to fill the float form's input and to read its output."""
    columns = []
    for column in schema.encoding.columns:
        facts: dict[str, Any] = {"name": column.name, "kind": column.form.kind}
        if column.codes:
            facts |= {"codes": column.codes, "other": 0}
        else:
            facts |= {"subtract": column.origin}
        if column.form.unit:
            facts["unit"] = column.form.unit
        if column.form.words_of:
            facts["words_of"] = column.form.words_of
        columns.append(facts)
    how = (
        f"'{INPUT}' is a float32 matrix with these columns in order. A category is its"
        " code, or 0 if it has none. A number, a boolean (0 or 1), a date (seconds"
        " since 1970, UTC) or a time (seconds since midnight) has 'subtract' taken off"
        " in double precision first, and is NaN if missing. If the classes are text,"
        f" '{LABEL}' is a place among them, counted from 0. Yes/no targets give 1 or 0."
    )
    about = {"version": schema.version, "how": how, "columns": columns}
    return about | describe_outputs(schema.target)
