"""A table's model as an ONNX file that takes one float matrix. It needs no PyTorch."""

import json
from pathlib import Path
from typing import Any

# A network with an operation that is not yet known would import all, and so PyTorch.
import catneuro.ops.embed
import catneuro.ops.quantise  # noqa: F401
from catneuro.data.frames import listed
from catneuro.data.rows import DataError
from catneuro.data.schema import Schema
from catneuro.export.onnx_graph import INPUT
from catneuro.export.ports import LABEL, describe_form, describe_outputs
from catneuro.export.table_graph import table_onnx
from catneuro.export.table_model import TableModel
from catneuro.network.network import Network
from catneuro.network.values import Weights


def schema_without_text(model: bytes, forms: str) -> Schema:
    """The model's schema, which must be one that those forms can hold."""
    schema = TableModel(model).schema
    if texts := schema.encoding.texts:
        raise DataError(
            f"{forms} take only numbers, and this model reads the text in"
            f" {listed(texts)}. Use its ONNX file as it is, or search again without"
            " that column, with --ignore."
        )
    return schema


def float_form(
    model: bytes, network: Network, weights: Weights, out: Path
) -> dict[Path, bytes]:
    """The ONNX file that takes one float matrix, and a description of that matrix."""
    schema = schema_without_text(model, "Float inputs")
    description = describe_float_inputs(schema)
    text = json.dumps(description, indent=1, ensure_ascii=False)
    return {
        out: table_onnx(schema, network, weights, float_inputs=True),
        out.with_name(f"{out.stem}.inputs.json"): text.encode(),
    }


def describe_float_inputs(schema: Schema) -> dict[str, Any]:
    """What a program needs to fill the float form's input and to read its output."""
    columns = []
    for column in schema.encoding.columns:
        facts: dict[str, Any] = {"name": column.name, "kind": column.form.kind}
        if column.codes:
            facts |= {"codes": column.codes, "other": 0}
        else:
            facts |= {"subtract": column.origin}
        columns.append(facts | describe_form(column.form))
    how = (
        f"'{INPUT}' is a float32 matrix with these columns in order. A category is its"
        " code, or 0 if it has none. A number, a boolean (0 or 1), a date (seconds"
        " since 1970, UTC) or a time (seconds since midnight) has 'subtract' taken off"
        " in double precision first, and is NaN if missing. If the classes are text,"
        f" '{LABEL}' is a place among them, counted from 0. Yes/no targets give 1 or 0."
    )
    about = {"version": schema.version, "how": how, "columns": columns}
    return about | describe_outputs(schema.target)
