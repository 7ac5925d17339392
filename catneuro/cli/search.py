"""`catneuro search`, `resume` and `ui`."""

from pathlib import Path
from typing import Annotated

import typer

from catneuro.cli import options
from catneuro.cli.fighter import fighter_summary
from catneuro.cli.options import show, started_s


def search(
    config: Annotated[str, typer.Argument(help="A YAML file, or a shipped config: fighter, quick or thesis.")],
    game: options.Game = None,
    character: options.Character = None,
    opponent_character: options.OpponentCharacter = None,
    rules: options.Rules = None,
    table: Annotated[Path | None, typer.Option(metavar="FILE", help="Search on this policy table.")] = None,
    budget: options.Budget = None,
    generations: Annotated[int | None, typer.Option(min=1, help="Stop after this many generations.")] = None,
    distribution: Annotated[str | None, typer.Option(metavar="NAME", help="How sources are dealt.")] = None,
    max_weights: Annotated[int | None, typer.Option(min=1, help="Most learned numbers in the model.")] = None,
    workers: options.Workers = None,
    device: Annotated[str | None, typer.Option(metavar="NAME", help="cpu, cuda, cuda:N or auto.")] = None,
    seed: options.OptionalSeed = None,
    out: options.OutFolder = None,
    as_json: options.Json = False,
) -> None:
    """Learn a fighter's policy table, search architectures on it, and write model.onnx."""
    from catneuro.jobs.fighter import search_fighter
    from catneuro.jobs.fighter_config import fighter_config

    chosen = {"game": game, "character": character, "opponent_character": opponent_character, "rules": rules}
    common = {"max_weights": max_weights, "workers": workers, "device": device, "seed": seed}
    given = {**chosen, **common, "table": table, "search.distribution": distribution}
    result = search_fighter(fighter_config(config, given, budget, generations), out, started_s())
    show(result, fighter_summary(result), as_json)


def resume(run: Annotated[Path, typer.Argument(help="A run folder.")], as_json: options.Json = False) -> None:
    """Go on with a search that was cut short, or log a finished one to MLflow."""
    from catneuro.jobs.resume import resume

    result = resume(run)
    show(result, fighter_summary(result), as_json)


def ui(port: Annotated[int, typer.Option(min=1, max=65535, help="The port on 127.0.0.1.")] = 5000) -> None:
    """Serve the MLflow UI, for this computer only."""
    from catneuro.jobs.mlflow_store import serve_ui

    serve_ui(port)
