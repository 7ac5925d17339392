"""What is done with a table's finished model: predicting for a file, and exporting a member of its front."""

import json
import re
import sys
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pydantic import TypeAdapter

from catneuro.data.files import read_table
from catneuro.data.frames import listed, skipped_rows
from catneuro.data.schema import Schema
from catneuro.data.spelling import DateOrder, Decimal
from catneuro.export.onnx_graph import OPSET
from catneuro.export.table_graph import describe_float_inputs, table_onnx
from catneuro.export.table_model import load
from catneuro.genome.program import Program, Weights, unpacked
from catneuro.jobs.errors import JobError
from catneuro.jobs.files import replacing, write_bytes
from catneuro.jobs.progress import console
from catneuro.jobs.run.folder import RESULT, RUN, RunFolder

NETWORKS = "front.safetensors"

_FORMULA = re.compile(r"(?![+-]?[\d.,]*$)[=+\-@\t\r]")


def _as_text(cell: Any) -> Any:
    """A spreadsheet would run a label that begins like a formula."""
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def _require_new(path: Path) -> None:
    if path.exists():
        raise JobError(f"{path} already exists. Remove it, or choose another --out.")
    if not path.parent.is_dir():
        raise JobError(f"There is no folder {path.parent} to write {path.name} in.")


def _is_own_output(path: Path, columns: list[str]) -> bool:
    try:
        earlier = pd.read_parquet(path) if path.suffix == ".parquet" else pd.read_csv(path, nrows=0)
    except (ValueError, OSError):
        return path.is_file() and not path.stat().st_size
    return list(earlier.columns) == columns


def predictions(
    model_path: Path, table: Path, encoding: str, decimal: Decimal | None, dates: DateOrder | None
) -> pd.DataFrame:
    """A row for each of the table's, in order: the label and each class's probability, or the values."""
    model = load(model_path)
    frame, target = read_table(table, model.columns, encoding), model.schema.target
    values = model.read(frame, decimal, dates)
    for note in skipped_rows(frame):
        console.print(note)
    for column in model.schema.encoding.categories:
        if unknown := [each for each in values[column.name].unique() if column.known_as(each) not in column.codes]:
            console.print(f"In {column.name!r}, training saw too little or nothing of: {listed(unknown)}.")
    outputs = model.run(values)
    if target.classes:
        result = pd.DataFrame(outputs.astype(np.float32), columns=[f"probability_{each}" for each in target.classes])
        result.insert(0, "prediction", model.classes_[outputs.argmax(1)])
    else:
        result = pd.DataFrame(outputs, columns=[f"prediction_{each}" for each in target.names])
        result = result.set_axis(["prediction"], axis=1) if len(target.names) == 1 else result
    return result


def write_predictions(result: pd.DataFrame, out: Path | None) -> None:
    """As CSV on standard output, or to a file. Of existing files, only earlier predictions are replaced."""
    if out and not _is_own_output(out, list(result.columns)):
        _require_new(out)
    if out and out.suffix == ".parquet":
        with replacing(out) as scratch:
            result.to_parquet(scratch, index=False)
        return
    result = result.assign(**{name: result[name].map(_as_text) for name in result.select_dtypes(exclude="number")})
    if out is None:
        result.to_csv(sys.stdout, index=False, lineterminator="\n")
        return
    with replacing(out) as scratch:
        result.to_csv(scratch, index=False, compression="gzip" if out.suffix == ".gz" else None)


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
    _require_new(out)
    if saved:
        program = TypeAdapter(list[Program]).validate_json(saved[1]["programs"])[member - 1]
        write_float_form(load(file).schema, program, unpacked(saved[0])[member - 1], out)
    elif float_inputs and "task" in result["summary"]:
        raise JobError(f"{run / NETWORKS} is missing, and the float form is made from it.")
    else:
        write_bytes(out, file.read_bytes())
    facts = {"model": out, "member": member, "opset": OPSET, "bytes": out.stat().st_size}
    return members[member - 1]["metrics"] | facts | ({"inputs": description_of(out)} if saved else {})
