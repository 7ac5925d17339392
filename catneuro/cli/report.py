"""`catneuro report`."""

from pathlib import Path
from typing import Annotated

import typer

from catneuro.cli.options import Json, show


def report(
    runs: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="RUN...", help="Run folders of searches, finished or not."
        ),
    ] = None,
    log: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="FILE", help="A match log to analyse as well. May be repeated."
        ),
    ] = None,
    game: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR", help="Your FightingICE folder, if a log is a trace."
        ),
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help=(
                "The page to write. Default: in the run folder, or for several, in"
                " runs/."
            ),
        ),
    ] = None,
    as_json: Json = False,
) -> None:
    """Rebuild each search's report.html, and show several side by side."""
    from catneuro.reports import report

    show(report(runs or [], log or [], out, game), as_json)
