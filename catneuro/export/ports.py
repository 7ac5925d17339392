"""The inputs and outputs of a model's ONNX file."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from onnx import TensorProto, ValueInfoProto, helper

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


def _class_outputs(
    graph: OnnxWriter, logits: str, target: Target, text: bool
) -> dict[str, Port]:
    scores = logits
    if target.offsets:
        scores = graph.node("Add", logits, np.array(target.offsets, np.float32))
    label = Port(graph.node("ArgMax", scores, axis=1, keepdims=0), TensorProto.INT64)
    is_text = isinstance(target.classes[0], str)
    if text or not is_text:
        classes = np.array(target.classes, object if is_text else None)
        kind = helper.np_dtype_to_tensor_dtype(classes.dtype)
        label = Port(graph.node("Gather", classes, label.value), kind)
    probabilities = graph.node("Softmax", logits, axis=1)
    return {
        LABEL: label,
        PROBABILITIES: Port(probabilities, TensorProto.FLOAT, (target.outputs,)),
    }


def target_outputs(
    graph: OnnxWriter, last: str, target: Target, text: bool = True
) -> dict[str, Port]:
    """Labels and probabilities, or values in their units, from a network's last value.

    Without `text`, a label that is text is given as its place among the classes.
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


def describe_outputs(target: Target) -> dict[str, Any]:
    if not target.classes:
        return {"targets": target.names}
    if target.offsets:
        return {"classes": target.classes, "offsets": list(target.offsets)}
    return {"classes": target.classes}
