"""Exporting a member of a finished search's front."""

import json
from pathlib import Path
from typing import Any

from catneuro.data.schema import Schema
from catneuro.export.table_graph import describe_float_inputs, table_onnx
from catneuro.export.table_model import load
from catneuro.network.network import Network
from catneuro.network.onnx_writer import OPSET
from catneuro.network.values import Weights
from catneuro.network.weights import unpacked
from catneuro.runs.errors import RunError
from catneuro.runs.files import require_new_file, write_bytes
from catneuro.runs.folder import NETWORKS, RESULT, RUN, RunFolder


def write_float_form(
    schema: Schema, network: Network, weights: Weights, out: Path
) -> None:
    """The model, and beside it a JSON file that describes its input."""
    description = json.dumps(
        describe_float_inputs(schema), indent=1, ensure_ascii=False
    )
    write_bytes(description_of(out), description.encode())
    write_bytes(out, table_onnx(schema, network, weights, float_inputs=True))


def description_of(model: Path) -> Path:
    return model.with_name(f"{model.stem}.inputs.json")


def export_member(
    path: Path, member: int, float_inputs: bool, out: Path
) -> dict[str, Any]:
    """Members count from 1, which is the model that the search handed over.

    A fighter's inputs are floats as it is.
    """
    run = RunFolder(path)
    if run.read(RUN) is None:
        raise RunError(f"{path} is not a run folder: it has no {RUN}.")
    if (result := run.read(RESULT)) is None:
        raise RunError(
            f"The search in {path} is not finished. To go on with it: catneuro resume"
            f" {path}"
        )
    members = result["finalists"]
    if member > len(members):
        sizes = ", ".join(
            f"{at} ({each['metrics']['weights']:,} weights)"
            for at, each in enumerate(members, 1)
        )
        raise RunError(f"{path} has no member {member}. It has: {sizes}.")
    file = run / members[member - 1]["model"]
    float_inputs = float_inputs and "task" in result["summary"]
    saved = run.load(NETWORKS) if float_inputs else None
    require_new_file(out)
    if saved:
        network = Network.from_json(json.loads(saved[1]["programs"])[member - 1])
        write_float_form(
            load(file).schema, network, unpacked(saved[0])[member - 1], out
        )
    elif float_inputs:
        raise RunError(
            f"{run / NETWORKS} is missing, and the float form is made from it."
        )
    else:
        write_bytes(out, file.read_bytes())
    facts = {
        "model": out,
        "member": member,
        "opset": OPSET,
        "bytes": out.stat().st_size,
    }
    return (
        members[member - 1]["metrics"]
        | facts
        | ({"inputs": description_of(out)} if saved else {})
    )
