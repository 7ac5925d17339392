"""The options of a search on series, sound or pictures."""

from typing import Annotated, Literal

import typer

Window = Annotated[
    int | None,
    typer.Option(
        min=2, metavar="ROWS", help="Cut a long table of readings into such windows."
    ),
]
Stride = Annotated[
    int | None,
    typer.Option(
        min=1, metavar="ROWS", help="From one window to the next. Default: half of one."
    ),
]
SampleRate = Annotated[
    int | None,
    typer.Option(
        min=1,
        metavar="HZ",
        help="Says that arrays are sound. Files are resampled to it.",
    ),
]
Channels = Annotated[
    Literal["first", "last", "none"] | None,
    typer.Option(help="Where arrays have their channels, if the shape leaves it open."),
]
