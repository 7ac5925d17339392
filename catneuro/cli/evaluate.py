"""`catneuro evaluate`."""

from pathlib import Path
from typing import Annotated

import typer

from catneuro.cli import options, tables


def evaluate(
    model: Annotated[Path, typer.Argument(help="A model.onnx, or its run folder.")],
    data: Annotated[
        Path, typer.Argument(help="Labelled data: the model's inputs and its target.")
    ],
    weight: tables.Weight = None,
    group: Annotated[
        str | None,
        typer.Option(
            metavar="COLUMN",
            help="Rows that share this column's value count as one in the intervals.",
        ),
    ] = None,
    encoding: tables.Encoding = None,
    sheet: tables.Sheet = None,
    header: tables.Header = None,
    decimal: tables.Decimal = None,
    dates: tables.Dates = None,
    as_json: options.Json = False,
) -> None:
    """Measure a model on labelled data, beside a constant guess."""
    from catneuro.tasks import evaluation

    reading = evaluation.Reading(
        encoding=encoding,
        sheet=sheet,
        header=header,
        decimal=decimal,
        dates=dates,
        weight=weight,
        group=group,
    )
    options.show(evaluation.evaluate(model, data, reading), as_json)
