"""A table's model for PyTorch: from numbers in their own units to logits or values."""

import math
from typing import Any

import numpy as np

from catneuro.data.encoding import Column
from catneuro.data.schema import Schema
from catneuro.data.spelling import MISSING
from catneuro.export.encoder import RAW, TableBuilder
from catneuro.export.ports import describe_form, describe_outputs
from catneuro.network.network import Network
from catneuro.network.values import Input, Weights
from catneuro.ops.units import LookUpCodes, ReadColumns, Rescale

_TRUTHS = {"True": "1", "False": "0"}


def _numbered_categories(column: Column) -> dict[float, int]:
    """The codes by number, if float32 tells all of the categories apart as numbers."""
    codes: dict[float, int] = {}
    for text, code in column.codes.items():
        try:
            number = math.nan if text in MISSING else float(_TRUTHS.get(text, text))
        except ValueError:
            return {}
        if not math.isnan(number):
            with np.errstate(over="ignore"):
                number = float(np.float32(number))
        if codes.setdefault(number, code) != code:
            return {}
    return codes


def table_network(
    schema: Schema, network: Network, weights: Weights
) -> tuple[Network, Weights]:
    """The whole model, with the input that `describe_torch_inputs` describes."""
    columns = schema.encoding.columns
    numbered = {at: _numbered_categories(each) for at, each in enumerate(columns)}
    numbered = {at: codes for at, codes in numbered.items() if codes}
    names = [*(f"columns{at}" for at in numbered), RAW]
    offered = {name: place for place, name in enumerate(schema.matrix_columns)}
    places = tuple(offered[column.name] for column in columns)
    origins = np.array([column.origin for column in columns], np.float64)

    builder = TableBuilder(Input("x", (len(offered),)))
    value = builder.add_fitted(ReadColumns(names[0], ("x",), places), origins=origins)
    for name, (at, codes) in zip(names[1:], numbered.items(), strict=True):
        value = builder.add_fitted(
            LookUpCodes(name, value, at, len(codes)),
            numbers=np.array(list(codes), np.float32),
            codes=np.array(list(codes.values()), np.float32),
        )
    builder.add_encoder(schema.encoding)
    value = builder.add_network(network, weights)
    if not schema.target.classes:
        builder.add_fitted(
            Rescale("in_units", value),
            centres=np.array(schema.target.centres, np.float32),
            scales=np.array(schema.target.scales, np.float32),
        )
    return builder.network(network.kept), builder.weights


def describe_torch_inputs(schema: Schema) -> dict[str, Any]:
    """What a program needs to fill the PyTorch model's input and to read its output."""
    read = {column.name: column for column in schema.encoding.columns}
    columns = []
    for name in schema.matrix_columns:
        facts: dict[str, Any] = {"name": name, "kind": "unread"}
        if column := read.get(name):
            facts["kind"] = column.form.kind
            if numbered := _numbered_categories(column):
                facts["numbers"] = [each for each in numbered if math.isfinite(each)]
            elif column.codes:
                facts["codes"] = column.codes
            facts |= describe_form(column.form)
        columns.append(facts)
    how = (
        "The input is a float matrix with these columns in order. The unread ones may"
        " hold anything, or may all be left out. A column with 'codes' holds its"
        " category's code, or 0 if it has none. Any other holds its own numbers: 0 or 1"
        " for a boolean, seconds since 1970 (UTC) for a date, seconds since midnight"
        " for a time, and NaN if missing. Give float64 where float32 would lose digits,"
        " as with dates. The output has a logit for each class, the log-odds of yes for"
        " each yes/no target, or each target's value in its own units."
    )
    return {"how": how, "columns": columns} | describe_outputs(schema.target)
