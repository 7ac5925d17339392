"""A signal's model as one ONNX graph, from raw values to labels or values."""

from typing import Any

from onnx import TensorProto

from catneuro.data.signals.schema import METADATA_KEY, SignalSchema
from catneuro.export.onnx_graph import INPUT, write_network
from catneuro.export.ports import Port, describe_outputs, finished_model, target_outputs
from catneuro.network.network import Network
from catneuro.network.onnx_writer import OnnxWriter
from catneuro.network.values import Weights


def signal_onnx(schema: SignalSchema, network: Network, weights: Weights) -> bytes:
    """The model takes one float32 tensor of raw examples, with their channels first."""
    graph = OnnxWriter(network.types, weights)
    (source,) = network.inputs
    inputs = {INPUT: Port(source.name, TensorProto.FLOAT, source.shape)}
    outputs = target_outputs(graph, write_network(graph, network), schema.target)
    return finished_model(graph, inputs, outputs, {METADATA_KEY: schema.to_json()})


def describe_signal(schema: SignalSchema) -> dict[str, Any]:
    """What a program needs to fill the model's input and to read its output."""
    form = schema.form
    units = {
        "series": "readings in the units of the training data",
        "sound": f"samples between -{form.full_scale:g} and {form.full_scale:g}",
        "picture": f"pixels from 0 for black to {form.full_scale:g} for white",
    }
    how = (
        f"One row of the input is {form.describe()}: floats of the shape"
        f" {list(form.shape)}, with the channels first. It holds {units[form.kind]}."
        " The output has a logit for each class, or each target's value in its own"
        " units."
    )
    about: dict[str, Any] = {"how": how, "kind": form.kind, "shape": form.shape}
    if form.sample_rate:
        about["sample_rate"] = form.sample_rate
    if form.windows:
        about["channels"] = form.windows.columns
    return about | describe_outputs(schema.target)
