"""`catneuro promote`."""

from pathlib import Path
from typing import Annotated

import typer

from catneuro.cli import options


def promote(
    run: Annotated[Path, typer.Argument(help="The folder of a finished search.")],
    alias: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Default: tracking.alias, or champion."),
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Make a search's model the champion in MLflow, without a comparison."""
    from catneuro.runs import mlflow_promote

    options.show(mlflow_promote.promote(run, alias), as_json)
