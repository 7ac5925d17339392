"""Options that several commands share, and the printing of results."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from catneuro.runs.result import Result
from catneuro_base import clock

_STARTED = clock.now()

Layers = Annotated[
    list[str] | None,
    typer.Option(
        "--layer",
        metavar="module:Class",
        help="An nn.Module of your own for the search to use. May be repeated.",
    ),
]
MovedLayers = Annotated[
    list[str] | None,
    typer.Option(
        "--layer",
        metavar="FILE.py:Class",
        help="Where one of the run's own layers is now, if it has moved.",
    ),
]
Json = Annotated[
    bool, typer.Option("--json", help="Print the result as one JSON object.")
]
Seed = Annotated[int, typer.Option(min=0, help="Seed for all random choices.")]
Workers = Annotated[
    int | None, typer.Option(min=1, help="Worker threads. Default: all cores.")
]
Device = Annotated[
    str | None, typer.Option(metavar="NAME", help="cpu, cuda, cuda:N or auto.")
]
PolicyTable = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Search on this policy table.")
]
Scheduler = Annotated[
    str | None,
    typer.Option(
        metavar="ADDRESS",
        help="Use the workers of this Dask scheduler, as tcp://HOST:PORT.",
    ),
]
OutFolder = Annotated[
    Path | None,
    typer.Option(help="A new or empty folder for the results. Default: one in runs/."),
]
Budget = Annotated[
    float | None,
    typer.Option(metavar="SECONDS", help="Wall time for the whole command."),
]
Game = Annotated[
    Path | None, typer.Option(metavar="DIR", help="Your FightingICE folder.")
]
Character = Annotated[
    str | None, typer.Option(metavar="NAME", help="The character that the model plays.")
]
OpponentCharacter = Annotated[
    list[str] | None,
    typer.Option(
        metavar="NAME", help="The character that it plays against. Repeatable."
    ),
]
SparringPartners = Annotated[
    list[str] | None,
    typer.Option(
        metavar="NAME|MODEL|module:function",
        help="Add this player to a fighter's sparring partners. Repeatable.",
    ),
]
Rules = Annotated[
    Literal["7.0", "7.1"] | None,
    typer.Option(help="The game's version, if its folder does not tell."),
]
OptionalSeed = Annotated[
    int | None, typer.Option(min=0, help="Seed for all random choices.")
]


def show(result: Result, as_json: bool) -> None:
    """Print a command's result on standard output."""
    print(result.to_json() if as_json else result.text)


def started_s() -> float:
    """How long this command has been running.

    Call it after the imports, which a budget must count.
    """
    return clock.now() - _STARTED
