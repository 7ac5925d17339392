"""Exporting a finished model, of a run folder or of an estimator, in any format."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, get_args

from catneuro.export.runtime import session_of
from catneuro.export.whole_model import WholeModel
from catneuro.network.network import Network
from catneuro.network.onnx_writer import OPSET
from catneuro.network.values import Weights
from catneuro.network.weights import unpacked
from catneuro.runs.errors import RunError
from catneuro.runs.export_folder import write_export
from catneuro.runs.files import require_new_file, write_bytes
from catneuro.runs.folder import NETWORKS, RESULT, RUN, RunFolder
from catneuro.runs.result import Result
from catneuro.runs.session import resume_command
from catneuro.tasks.registry import SEARCHES

Format = Literal["onnx", "torch", "c"]


@dataclass(frozen=True)
class FinishedModel:
    """A model that a search handed over.

    Attributes:
        task: The kind of search, such as "table".
        onnx: Its ONNX file, which also holds its description.
        network: The searched network, without the encodings.
        weights: The arrays of `network`.
    """

    task: str
    onnx: bytes
    network: Network
    weights: Weights

    def whole(self) -> WholeModel:
        forms = SEARCHES[self.task].models()
        return forms.whole_model(self.onnx, self.network, self.weights)

    def float_form(self, out: Path) -> dict[Path, bytes]:
        """The files of `--float-inputs`. Only a table's model has other inputs."""
        if self.task != "table":
            return {out: self.onnx}
        from catneuro.export.float_form import float_form

        return float_form(self.onnx, self.network, self.weights, out)

    def write_source(self, folder: Path, form: Format, name: str) -> list[str]:
        """Write the model as source code, and return the files' names."""
        from catneuro.export.c_source import c_files
        from catneuro.export.torch_source import torch_files

        if form == "c":
            files, _ = c_files(self.whole(), name)
        else:
            files = torch_files(*self.whole())
        write_export(folder, files)
        return list(files)

    def write(self, path: Path, form: Format, float_inputs: bool, name: str) -> None:
        """As an estimator does it: an earlier export at that path is replaced."""
        require_form(form, float_inputs, name)
        if form != "onnx":
            self.write_source(path, form, name)
            return
        files = self.float_form(path) if float_inputs else {path: self.onnx}
        for file in files.keys() - {path}:
            if file.exists() and not _describes_inputs(file):
                require_new_file(file)
        for file, content in files.items():
            write_bytes(file, content)


def _describes_inputs(file: Path) -> bool:
    try:
        return json.loads(file.read_bytes()).keys() >= {"version", "how", "columns"}
    except (OSError, ValueError, AttributeError):
        return False


def require_form(form: str, float_inputs: bool, name: str) -> None:
    if form not in get_args(Format):
        raise RunError(
            f"There is no format {form!r}. Choose from: {', '.join(get_args(Format))}."
        )
    if float_inputs and form != "onnx":
        raise RunError(f"Float inputs are a form of ONNX. The {form} export has them.")
    if name != "model" and form != "c":
        raise RunError("Only the C export takes a name.")


def _member_entry(run: RunFolder, member: int) -> Mapping[str, Any]:
    if run.read(RUN) is None:
        raise RunError(f"{run.path} is not a run folder: it has no {RUN}.")
    kind = run.read_about().get("kind")
    if kind not in SEARCHES:
        raise RunError(f"{run.path} is a run of `{kind}`, which hands over no model.")
    result = run.read(RESULT)
    if result is None:
        raise RunError(
            f"The search in {run.path} is not finished. To go on with it: catneuro"
            f" resume {run.path}"
        )
    members = result["finalists"]
    if member > len(members):
        sizes = ", ".join(
            f"{at} ({each['metrics']['weights']:,} weights)"
            for at, each in enumerate(members, 1)
        )
        raise RunError(f"{run.path} has no member {member}. It has: {sizes}.")
    return members[member - 1]


def _sound_onnx(file: Path, expected_bytes: int | None) -> bytes:
    """A file that is cut between two fields still parses, so more is checked."""
    content = file.read_bytes()
    damaged = RunError(f"{file} is damaged or cut short, so it cannot be exported.")
    try:
        metadata = session_of(content).get_modelmeta().custom_metadata_map
    except Exception as error:  # ONNX Runtime's errors have no common base
        raise damaged from error
    if not metadata or expected_bytes not in (None, len(content)):
        raise damaged
    return content


def _stored_model(
    run: RunFolder, member: int, onnx: bytes, layers: Sequence[str]
) -> FinishedModel:
    about = run.read_about()
    saved = run.load(NETWORKS)
    if saved is None:
        raise RunError(
            f"{run / NETWORKS} is missing, and this form is made from it. A fighter's"
            " search before version 0.3.0 did not keep it: extend the search with"
            f" `{resume_command(run)} --budget SECONDS`, or export as ONNX."
        )
    if about.get("layers") or layers:
        from catneuro.runs.layers import find_layers

        find_layers(about.get("layers", {}), layers)
    arrays, texts = saved
    network = Network.from_json(json.loads(texts["programs"])[member - 1])
    return FinishedModel(about["kind"], onnx, network, unpacked(arrays)[member - 1])


def export_member(
    path: Path,
    out: Path,
    member: int = 1,
    form: Format = "onnx",
    float_inputs: bool = False,
    layers: Sequence[str] = (),
    name: str = "model",
) -> Result:
    """Write one of a finished search's models. No file of the user's is replaced.

    Args:
        path: The run folder.
        out: The new ONNX file, or the folder for source code.
        member: Counts from 1, which is the model that the search handed over.
        form: The format.
        float_inputs: Whether the ONNX file takes one float matrix.
        layers: Where the run's own layers are now, if they have moved.
        name: How the files and the function of the C export begin.
    """
    require_form(form, float_inputs, name)
    run = RunFolder(path)
    entry = _member_entry(run, member)
    metrics = entry["metrics"]
    onnx = _sound_onnx(run / entry["model"], metrics.get("bytes"))
    fields = {**metrics, "model": out, "member": member, "format": form}
    size = f"{metrics['weights']:,} weights"
    if form != "onnx":
        model = _stored_model(run, member, onnx, layers)
        names = model.write_source(out, form, name)
        text = f"{out} has the model of {size}, in {', '.join(names)}."
        return Result(fields | {"files": names}, text)

    files = {out: onnx}
    if float_inputs and run.read_about()["kind"] == "table":
        from catneuro.export.float_form import float_form

        model = _stored_model(run, member, onnx, layers)
        files = float_form(onnx, model.network, model.weights, out)
    for file in files:
        require_new_file(file)
    for file, content in files.items():
        write_bytes(file, content)
    fields |= {"opset": OPSET, "bytes": len(files[out])}
    text = f"{out} has {size} in {fields['bytes']:,} bytes, at opset {OPSET}."
    for description in files.keys() - {out}:
        fields["inputs"] = description
        text += f" {description} describes its input."
    return Result(fields, text)
