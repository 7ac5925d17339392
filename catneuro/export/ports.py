"""The inputs and outputs of a model's ONNX file."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from onnx import TensorProto, ValueInfoProto, helper

from catneuro.data.cells import Form
from catneuro.data.targets import Target
from catneuro.export.compact import compact
from catneuro.network.onnx_writer import OnnxWriter, integers
from catneuro.network.values import Shape

LABEL = "label"
PROBABILITIES = "probabilities"
PREDICTION = "prediction"


class Port(NamedTuple):
    """An input or output of the file: its value, its type, and a row's shape."""

    value: str
    type: int
    shape: Shape = ()


def _declared(ports: dict[str, Port]) -> list[ValueInfoProto]:
    return [
        helper.make_tensor_value_info(name, port.type, ["rows", *port.shape])
        for name, port in ports.items()
    ]


def _value_outputs(graph: OnnxWriter, outputs: str, target: Target) -> dict[str, Port]:
    values = graph.node("Mul", graph.cast(outputs, np.float64), np.array(target.scales))
    values = graph.node("Add", values, np.array(target.centres))
    if target.outputs > 1:
        return {PREDICTION: Port(values, TensorProto.DOUBLE, (target.outputs,))}
    values = graph.node("Squeeze", values, integers(1))
    return {PREDICTION: Port(values, TensorProto.DOUBLE)}


def _likeliest(graph: OnnxWriter, scores: str, target: Target, text: bool) -> Port:
    place = graph.node("ArgMax", scores, axis=1, keepdims=0)
    is_text = isinstance(target.classes[0], str)
    are_places = repr(target.classes) == repr(tuple(range(target.outputs)))
    if are_places or (is_text and not text):
        return Port(place, TensorProto.INT64)
    classes = np.array(target.classes, object if is_text else None)
    kind = helper.np_dtype_to_tensor_dtype(classes.dtype)
    return Port(graph.node("Gather", classes, place), kind)


def _class_outputs(
    graph: OnnxWriter, logits: str, target: Target, text: bool
) -> dict[str, Port]:
    scores = logits
    if target.offsets:
        scores = graph.node("Add", logits, np.array(target.offsets, np.float32))
    if target.is_multi_label:
        is_yes = graph.node("Greater", scores, np.float32(0))
        label = Port(graph.cast(is_yes, np.int64), TensorProto.INT64, (target.outputs,))
        probabilities = graph.node("Sigmoid", logits)
    else:
        label = _likeliest(graph, scores, target, text)
        probabilities = graph.node("Softmax", logits, axis=1)
    return {
        LABEL: label,
        PROBABILITIES: Port(probabilities, TensorProto.FLOAT, (target.outputs,)),
    }


def target_outputs(
    graph: OnnxWriter, last: str, target: Target, text: bool = True
) -> dict[str, Port]:
    """Labels and probabilities, or values in their units, from a network's last value.

    Without `text`, a label that is text is given as its place among the classes. The
    answers of a multi-label task are always 0 and 1.
    """
    if target.classes:
        return _class_outputs(graph, last, target, text)
    return _value_outputs(graph, last, target)


def finished_model(
    graph: OnnxWriter,
    inputs: dict[str, Port],
    results: dict[str, Port],
    metadata: Mapping[str, str],
) -> bytes:
    outputs = {}
    for name, port in results.items():
        while name in inputs:  # a column may be called "label"
            name += "_"
        outputs[name] = port
    graph.rename({port.value: name for name, port in (inputs | outputs).items()})
    compact(graph, inputs | outputs)
    return graph.model(_declared(inputs), _declared(outputs), metadata)


def describe_form(form: Form) -> dict[str, str]:
    """A column's unit, and the column whose words it holds, if it has either."""
    facts = {"unit": form.unit, "words_of": form.words_of}
    return {key: value for key, value in facts.items() if value}


def describe_outputs(target: Target) -> dict[str, Any]:
    if not target.classes:
        return {"targets": target.names}
    key = "yes_no_targets" if target.is_multi_label else "classes"
    if target.offsets:
        return {key: target.classes, "offsets": list(target.offsets)}
    return {key: target.classes}
