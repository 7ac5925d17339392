"""`catneuro export`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from catneuro.cli import options


def export(
    run: Annotated[Path, typer.Argument(help="A finished search's run folder.")],
    out: Annotated[
        Path,
        typer.Option(
            metavar="PATH", help="The new ONNX file, or a folder for source code."
        ),
    ],
    form: Annotated[
        Literal["onnx", "torch", "c"],
        typer.Option("--format", help="An ONNX file, PyTorch source, or plain C."),
    ] = "onnx",
    member: Annotated[
        int, typer.Option(min=1, help="1 is the model that the search handed over.")
    ] = 1,
    float_inputs: Annotated[
        bool,
        typer.Option(
            "--float-inputs", help="Take one float matrix, and use no text operators."
        ),
    ] = False,
    name: Annotated[
        str, typer.Option(help="For C: NAME.h, NAME.c and NAME_predict.")
    ] = "model",
    layer: options.MovedLayers = None,
    as_json: options.Json = False,
) -> None:
    """Write one of a search's models for use elsewhere."""
    from catneuro.exports import export_member

    result = export_member(run, out, member, form, float_inputs, layer or (), name)
    options.show(result, as_json)
