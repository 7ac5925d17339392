"""A table's model as one ONNX graph: its encoding, its network, and the way back to
labels or units.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from onnx import TensorProto, ValueInfoProto, helper

from catneuro.data.encoding import CLIP_AT, LARGEST, LINEAR_UP_TO, Column, Encoding
from catneuro.data.schema import FORM_KEY, METADATA_KEY, Schema
from catneuro.data.targets import Target
from catneuro.export.encoder import BINS, CATEGORIES, NUMBERS
from catneuro.export.onnx_graph import INPUT, TEXT_DOMAIN, GraphWriter
from catneuro.network.network import Network
from catneuro.network.values import Weights

LABEL = "label"
PROBABILITIES = "probabilities"
PREDICTION = "prediction"

_YEAR_10000_S = 2.54e11
_ACROSS = np.array([1], np.int64)


def _columns(graph: GraphWriter, matrix: str, places: Sequence[int]) -> str:
    return graph.then("Gather", matrix, np.array(places, np.int64), axis=1)


def _in_seconds(graph: GraphWriter, stamps: str) -> str:
    """Casting a pandas column of dates to doubles, as MLflow does, gives finer units,
    and -2**63 for a gap.
    """
    stamps = graph.then(
        "Where",
        graph.then("Less", stamps, np.float64(-9e18)),
        np.float64("nan"),
        stamps,
    )
    for _ in ("milli", "micro", "nano"):
        finer = graph.then(
            "Greater", graph.then("Abs", stamps), np.float64(_YEAR_10000_S)
        )
        stamps = graph.then(
            "Where", finer, graph.then("Div", stamps, np.float64(1000)), stamps
        )
    return stamps


def _raw_column(graph: GraphWriter, column: Column, source: str) -> str:
    source = _in_seconds(graph, source) if column.form.kind == "date" else source
    if column.codes:
        table = {
            "keys_strings": list(column.codes),
            "values_int64s": list(column.codes.values()),
        }
        source = graph.then(
            "LabelEncoder", source, domain=TEXT_DOMAIN, default_int64=0, **table
        )
    elif column.origin:
        source = graph.then("Sub", source, np.float64(column.origin))
    return graph.then(
        "Unsqueeze", graph.then("Cast", source, to=TensorProto.FLOAT), _ACROSS
    )


def _clipped(graph: GraphWriter, x: str, low: float, high: float) -> str:
    return graph.then("Clip", x, np.float32(low), np.float32(high))


def _numbers(graph: GraphWriter, encoding: Encoding, raw: str, used: set[str]) -> None:
    centres = graph.constant("centres", encoding.scaling[0])
    missing = graph.then("IsNaN", raw)
    filled = _clipped(
        graph, graph.then("Where", missing, centres, raw), -LARGEST, LARGEST
    )
    if NUMBERS in used:
        standard = graph.then(
            "Div", graph.then("Sub", filled, centres), encoding.scaling[1]
        )
        standard = _clipped(graph, standard, -CLIP_AT, CLIP_AT)
        inner = _clipped(graph, standard, -LINEAR_UP_TO, LINEAR_UP_TO)
        beyond = graph.then(
            "Add", graph.then("Abs", graph.then("Sub", standard, inner)), np.float32(1)
        )
        parts = [
            graph.then(
                "Add",
                inner,
                graph.then(
                    "Mul", graph.then("Sign", standard), graph.then("Log", beyond)
                ),
            )
        ]
        if encoding.flagged:
            parts.append(
                _columns(
                    graph,
                    graph.then("Cast", missing, to=TensorProto.FLOAT),
                    encoding.flagged,
                )
            )
        places, speeds, shifts = encoding.waves
        if places:
            turns = graph.then("Mul", _columns(graph, filled, places), speeds)
            phases = graph.then(
                "Add", graph.then("Sub", turns, graph.then("Floor", turns)), shifts
            )
            parts.append(
                graph.then("Sin", graph.then("Mul", phases, np.float32(2 * np.pi)))
            )
        graph.node("Concat", parts, NUMBERS, axis=1)
    if BINS in used:
        graph.node(
            "Concat",
            [_position(graph, filled, place, encoding) for place in encoding.binned],
            BINS,
            axis=1,
        )


def _position(graph: GraphWriter, filled: str, place: int, encoding: Encoding) -> str:
    edges = graph.constant(
        f"edges{place}", np.array(encoding.numbers[place].edges, np.float32)
    )
    lower, upper = (
        graph.then("Slice", edges, np.array([start]), np.array([end]))
        for start, end in ((0, -1), (1, 1 << 30))
    )
    along = graph.then(
        "Div",
        graph.then("Sub", _columns(graph, filled, [place]), lower),
        graph.then("Sub", upper, lower),
    )
    return graph.then("ReduceSum", _clipped(graph, along, 0, 1), _ACROSS)


def _categories(graph: GraphWriter, encoding: Encoding, codes: str) -> None:
    """Anything but a known code is an unknown category."""
    levels = np.array([column.levels for column in encoding.categories], np.float32)
    known = graph.then(
        "And",
        graph.then("Greater", codes, np.float32(0)),
        graph.then("Less", codes, levels),
    )
    graph.node(
        "Where",
        [known, codes, graph.constant("unknown", np.zeros((), np.float32))],
        CATEGORIES,
    )


def _outputs(
    graph: GraphWriter, logits: str, target: Target, float_inputs: bool
) -> dict[str, tuple[str, int, list[Any]]]:
    """By public name: the value, its type and its shape after the rows."""
    if target.task == "regression":
        values = graph.then(
            "Mul",
            graph.then("Cast", logits, to=TensorProto.DOUBLE),
            np.array(target.scales),
        )
        values = graph.then("Add", values, np.array(target.centres))
        shape = [target.outputs]
        if target.outputs == 1:
            values = graph.then("Squeeze", values, _ACROSS)
            shape = []
        return {PREDICTION: (values, TensorProto.DOUBLE, shape)}
    label = graph.then("ArgMax", logits, axis=1, keepdims=0)
    kind = int(TensorProto.INT64)
    is_text = isinstance(target.classes[0], str)
    if not (is_text and float_inputs):
        classes = np.array(target.classes, object if is_text else None)
        label = graph.then("Gather", classes, label)
        kind = helper.np_dtype_to_tensor_dtype(classes.dtype)
    probabilities = graph.then("Softmax", logits, axis=1)
    return {
        LABEL: (label, kind, []),
        PROBABILITIES: (probabilities, TensorProto.FLOAT, [target.outputs]),
    }


def table_onnx(
    schema: Schema, network: Network, weights: Weights, float_inputs: bool = False
) -> bytes:
    """The model takes a vector for each column, under the column's name: text for
    categories, and else doubles.

    With `float_inputs` it takes one float matrix, laid out as `describe_float_inputs`
    says, and has no text in it.
    """
    graph = GraphWriter(network, weights)
    encoding = schema.encoding
    used = {unit.name for unit in network.used_inputs}
    matrix = INPUT
    inputs: dict[str, tuple[str, int, list[Any]]] = {
        INPUT: (INPUT, TensorProto.FLOAT, [len(encoding.columns)])
    }
    if not float_inputs:
        inputs = {
            column.name: (
                f"column{place}",
                TensorProto.STRING if column.codes else TensorProto.DOUBLE,
                [],
            )
            for place, column in enumerate(encoding.columns)
        }
        raw = [
            _raw_column(graph, column, inputs[column.name][0])
            for column in encoding.columns
        ]
        matrix = graph.then("Concat", *raw, axis=1)
    coded = np.array([bool(column.codes) for column in encoding.columns])
    if used & {NUMBERS, BINS}:
        _numbers(
            graph,
            encoding,
            _columns(graph, matrix, np.flatnonzero(~coded).tolist()),
            used,
        )
    if CATEGORIES in used:
        _categories(
            graph, encoding, _columns(graph, matrix, np.flatnonzero(coded).tolist())
        )
    outputs = {}
    for name, output in _outputs(
        graph, graph.write_network(), schema.target, float_inputs
    ).items():
        while name in inputs:
            name += "_"
        outputs[name] = output
    graph.rename({value: name for name, (value, _, _) in (inputs | outputs).items()})

    def declared(values: dict[str, tuple[str, int, list[Any]]]) -> list[ValueInfoProto]:
        return [
            helper.make_tensor_value_info(name, kind, ["rows", *shape])
            for name, (_, kind, shape) in values.items()
        ]

    metadata = {
        METADATA_KEY: schema.to_json(),
        FORM_KEY: "floats" if float_inputs else "columns",
    }
    return graph.model(declared(inputs), declared(outputs), metadata)


def describe_float_inputs(schema: Schema) -> dict[str, Any]:
    """What a network needs in order to fill the float form's input and read its output."""
    columns = [
        {"name": column.name, "kind": column.form.kind}
        | (
            {"codes": column.codes, "other": 0}
            if column.codes
            else {"subtract": column.origin}
        )
        for column in schema.encoding.columns
    ]
    how = (
        f"'{INPUT}' is a float32 matrix with these columns in order. A category is its"
        " code, or 0 if it has none. A number, a boolean (0 or 1) or a date (seconds"
        " since 1970, UTC) has 'subtract' taken off in double precision first, and is"
        f" NaN if missing. If the classes are text, '{LABEL}' is a place among them,"
        " counted from 0."
    )
    outputs = (
        {"classes": schema.target.classes}
        if schema.target.classes
        else {"targets": schema.target.names}
    )
    return {"version": schema.version, "how": how, "columns": columns, **outputs}
