"""A table's finished model in the forms other than its ONNX file."""

from catneuro.data.schema import Schema
from catneuro.export.float_form import schema_without_text
from catneuro.export.table_torch import describe_torch_inputs, table_network
from catneuro.export.whole_model import WholeModel
from catneuro.network.network import Network
from catneuro.network.values import Weights


def whole_model(model: bytes, network: Network, weights: Weights) -> WholeModel:
    """The searched network, between the encodings and the scaling of its outputs."""
    return whole_of(
        schema_without_text(model, "The C and PyTorch forms"), network, weights
    )


def whole_of(schema: Schema, network: Network, weights: Weights) -> WholeModel:
    whole, arrays = table_network(schema, network, weights)
    return WholeModel(whole, arrays, describe_torch_inputs(schema))
