"""A table's finished model in the forms other than its ONNX file."""

import json
from pathlib import Path

from catneuro.data.frames import listed
from catneuro.data.rows import DataError
from catneuro.data.schema import Schema
from catneuro.export.table_graph import describe_float_inputs, table_onnx
from catneuro.export.table_model import TableModel
from catneuro.export.table_torch import describe_torch_inputs, table_network
from catneuro.export.whole_model import WholeModel
from catneuro.network.network import Network
from catneuro.network.values import Weights


def _without_text(model: bytes, forms: str) -> Schema:
    """The model's schema, which must be one that those forms can hold."""
    schema = TableModel(model).schema
    if texts := schema.encoding.texts:
        raise DataError(
            f"{forms} take only numbers, and this model reads the text in"
            f" {listed(texts)}. Use its ONNX file as it is, or search again without"
            " that column, with --ignore."
        )
    return schema


def whole_model(model: bytes, network: Network, weights: Weights) -> WholeModel:
    """The searched network, between the encodings and the scaling of its outputs."""
    return whole_of(_without_text(model, "The C and PyTorch forms"), network, weights)


def whole_of(schema: Schema, network: Network, weights: Weights) -> WholeModel:
    whole, arrays = table_network(schema, network, weights)
    return WholeModel(whole, arrays, describe_torch_inputs(schema))


def float_form(
    model: bytes, network: Network, weights: Weights, out: Path
) -> dict[Path, bytes]:
    """The ONNX file that takes one float matrix, and a description of that matrix."""
    schema = _without_text(model, "Float inputs")
    description = describe_float_inputs(schema)
    text = json.dumps(description, indent=1, ensure_ascii=False)
    return {
        out: table_onnx(schema, network, weights, float_inputs=True),
        out.with_name(f"{out.stem}.inputs.json"): text.encode(),
    }
