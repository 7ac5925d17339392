"""`catneuro compare`."""

from typing import Annotated

import typer

from catneuro.cli import options, signals, tables
from catneuro.cli.job_options import Source, job_config
from catneuro.cli.options import show
from catneuro.runs.stopping import stopping_promptly


@stopping_promptly()
def compare(
    context: typer.Context,
    source: Source,
    distribution: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help="May be repeated. Default: stag-hunt and weighted-majority.",
        ),
    ] = None,
    variant: Annotated[
        list[str] | None,
        typer.Option(
            metavar="CONFIG",
            help="Other search and training settings to compare. May be repeated.",
        ),
    ] = None,
    runs: Annotated[
        int,
        typer.Option(
            min=1, max=10_000, help="Searches of each kind, each with its own seed."
        ),
    ] = 10,
    trainings: Annotated[
        int | None,
        typer.Option(
            min=1,
            help="Candidates that each search trains. Default: ten generations' worth.",
        ),
    ] = None,
    inheritance: Annotated[
        bool | None,
        typer.Option(
            help=(
                "Whether candidates start from their parents' weights. Default: the"
                " config's."
            )
        ),
    ] = None,
    rounds: Annotated[
        int,
        typer.Option(min=2, help="Rounds that a fighter's winners play each opponent."),
    ] = 40,
    target: tables.Targets = None,
    task: tables.Task = None,
    metric: tables.Metric = None,
    validation: tables.Validation = None,
    group: tables.Group = None,
    time: tables.Time = None,
    weight: tables.Weight = None,
    categorical: tables.Categorical = None,
    numeric: tables.Numeric = None,
    text: tables.Text = None,
    ignore: tables.Ignore = None,
    missing: tables.Missing = None,
    encoding: tables.Encoding = None,
    sheet: tables.Sheet = None,
    header: tables.Header = None,
    decimal: tables.Decimal = None,
    dates: tables.Dates = None,
    window: signals.Window = None,
    stride: signals.Stride = None,
    sample_rate: signals.SampleRate = None,
    channels: signals.Channels = None,
    config: tables.Config = None,
    game: options.Game = None,
    character: options.Character = None,
    opponent_character: options.OpponentCharacter = None,
    rules: options.Rules = None,
    table: options.PolicyTable = None,
    max_weights: Annotated[
        int | None, typer.Option(min=1, help="Most learned numbers in a network.")
    ] = None,
    layer: options.Layers = None,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    device: options.Device = None,
    seed: options.OptionalSeed = None,
    out: options.OutFolder = None,
    as_json: options.Json = False,
) -> None:
    """Compare the search with random search and NEAT, over games and seeds."""
    kind, settings = job_config(context.params | {"distribution": None})
    from catneuro.runs.workers import on_cluster
    from catneuro.studies.compare.job import compare
    from catneuro.studies.compare.plan import Request

    request = Request(
        distribution or (), variant or (), runs, trainings, inheritance, rounds
    )
    with on_cluster(scheduler):
        result = compare(kind, settings, request, out)
    show(result, as_json)
