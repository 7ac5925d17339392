"""`catneuro search`, `resume` and `ui`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from catneuro.cli import options, signals, tables
from catneuro.cli.job_options import Source, job_config
from catneuro.cli.options import show, started_s
from catneuro.runs.stopping import stopping_promptly


def _limit(unit: str, text: str) -> Any:
    return typer.Option(min=1, metavar=unit, help=text)


@stopping_promptly()
def search(
    context: typer.Context,
    source: Source,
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
    opponent: options.SparringPartners = None,
    rules: options.Rules = None,
    table: options.PolicyTable = None,
    budget: options.Budget = None,
    generations: Annotated[
        int | None, typer.Option(min=1, help="Stop after this many generations.")
    ] = None,
    distribution: Annotated[
        str | None, typer.Option(metavar="NAME", help="How sources are dealt.")
    ] = None,
    max_weights: Annotated[
        int | None, typer.Option(min=1, help="Most learned numbers in the model.")
    ] = None,
    max_flash: Annotated[
        int | None, _limit("BYTES", "Most flash that the model takes as C.")
    ] = None,
    max_ram: Annotated[
        int | None, _limit("BYTES", "Most RAM that the model takes as C.")
    ] = None,
    max_macs: Annotated[
        int | None, _limit("N", "Most multiply-adds for one prediction.")
    ] = None,
    int8: Annotated[
        bool | None, typer.Option("--int8", help="Hand over a model of 8-bit weights.")
    ] = None,
    layer: options.Layers = None,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    device: options.Device = None,
    seed: options.OptionalSeed = None,
    out: options.OutFolder = None,
    as_json: options.Json = False,
) -> None:
    """Search for a network for a table, signals or a fighter, and write model.onnx."""
    kind, settings = job_config(context.params)
    from catneuro.runs.workers import on_cluster

    with on_cluster(scheduler):
        result = kind.search(settings, out, started_s())
    show(result, as_json)


@stopping_promptly()
def resume(
    run: Annotated[Path, typer.Argument(help="A run folder.")],
    budget: Annotated[
        float | None,
        typer.Option(
            metavar="SECONDS",
            help="A new total of wall time, with what is already spent.",
        ),
    ] = None,
    generations: Annotated[
        int | None, typer.Option(min=1, help="A new total of generations.")
    ] = None,
    table: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Where the run's table is now.")
    ] = None,
    validation: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Where its validation table is now."),
    ] = None,
    layer: options.MovedLayers = None,
    workers: Annotated[
        int | None, typer.Option(min=1, help="Worker threads. Default: as before.")
    ] = None,
    scheduler: options.Scheduler = None,
    device: options.Device = None,
    as_json: options.Json = False,
) -> None:
    """Go on with a run that was cut short, extend a finished search, or log one to
    MLflow.
    """
    from catneuro.kinds import resume
    from catneuro.runs.workers import on_cluster

    changes = {
        "workers": workers,
        "device": device,
        "table": str(table.resolve()) if table else None,
        "validation": str(validation.resolve()) if validation else None,
    }
    with on_cluster(scheduler):
        result = resume(run, started_s(), changes, budget, generations, layer or ())
    show(result, as_json)


def ui(
    port: Annotated[
        int, typer.Option(min=1, max=65535, help="The port on 127.0.0.1.")
    ] = 5000,
) -> None:
    """Serve the MLflow UI, for this computer only."""
    from catneuro.runs.mlflow_ui import serve_ui

    serve_ui(port)
