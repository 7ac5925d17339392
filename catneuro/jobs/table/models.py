"""Exporting a member of a finished search's front."""

import json
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from catneuro.data.schema import Schema
from catneuro.export.onnx_graph import OPSET
from catneuro.export.table_graph import describe_float_inputs, table_onnx
from catneuro.export.table_model import load
from catneuro.genome.program import Program, Weights, unpacked
from catneuro.jobs.errors import JobError
from catneuro.jobs.files import require_free_name, write_bytes
from catneuro.jobs.run.folder import RESULT, RUN, RunFolder

NETWORKS = "front.safetensors"


def write_float_form(schema: Schema, program: Program, weights: Weights, out: Path) -> None:
    """The model, and beside it a JSON file that describes its input."""
    description = json.dumps(describe_float_inputs(schema), indent=1, ensure_ascii=False)
    write_bytes(description_of(out), description.encode())
    write_bytes(out, table_onnx(schema, program, weights, float_inputs=True))


def description_of(model: Path) -> Path:
    return model.with_name(f"{model.stem}.inputs.json")


def export_member(path: Path, member: int, float_inputs: bool, out: Path) -> dict[str, Any]:
    """Members count from 1, which is the model that the search handed over. A fighter's inputs are floats as it is."""
    run = RunFolder(path)
    if run.read(RUN) is None:
        raise JobError(f"{path} is not a run folder: it has no {RUN}.")
    if (result := run.read(RESULT)) is None:
        raise JobError(f"The search in {path} is not finished. To go on with it: catneuro resume {path}")
    members = result["finalists"]
    if member > len(members):
        sizes = ", ".join(f"{at} ({each['metrics']['weights']:,} weights)" for at, each in enumerate(members, 1))
        raise JobError(f"{path} has no member {member}. It has: {sizes}.")
    file, saved = run / members[member - 1]["model"], run.load(NETWORKS) if float_inputs else None
    require_free_name(out)
    if saved:
        program = TypeAdapter(list[Program]).validate_json(saved[1]["programs"])[member - 1]
        write_float_form(load(file).schema, program, unpacked(saved[0])[member - 1], out)
    elif float_inputs and "task" in result["summary"]:
        raise JobError(f"{run / NETWORKS} is missing, and the float form is made from it.")
    else:
        write_bytes(out, file.read_bytes())
    facts = {"model": out, "member": member, "opset": OPSET, "bytes": out.stat().st_size}
    return members[member - 1]["metrics"] | facts | ({"inputs": description_of(out)} if saved else {})
