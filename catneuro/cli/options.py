"""Options that several commands share, and the printing of results."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

Json = Annotated[bool, typer.Option("--json", help="Print the result as one JSON object.")]
Seed = Annotated[int, typer.Option(min=0, help="Seed for all random choices.")]
Workers = Annotated[int | None, typer.Option(min=1, help="Worker threads. Default: all cores.")]
OutFolder = Annotated[Path | None, typer.Option(help="A new or empty folder for the results. Default: one in runs/.")]


def show(result: Mapping[str, Any], text: str, as_json: bool) -> None:
    """Print a command's result on standard output."""
    print(json.dumps(result, default=str, allow_nan=False) if as_json else text)
