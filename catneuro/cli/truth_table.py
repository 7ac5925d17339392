"""`catneuro truth-table`."""

from typing import Annotated

import typer

from catneuro.cli.options import Json, OutFolder, Scheduler, Seed, Workers, show
from catneuro.tasks.shadowing import require_policy_package


def truth_table(
    state: Annotated[
        int | None,
        typer.Option(
            help="Different answers among the inputs: 1 (default), 2, 3 or 6."
        ),
    ] = None,
    collection_length: Annotated[
        int | None, typer.Option(help="Responses to each evaluation. Default: 6.")
    ] = None,
    thresholds: Annotated[
        str | None,
        typer.Option(
            metavar="S,W,I,D",
            help="Support, withdrawal, independence, dependence. Default: 70,70,70,70.",
        ),
    ] = None,
    targets: Annotated[
        int | None, typer.Option(help="Right outputs for each input: 1 (default) or 2.")
    ] = None,
    switching: Annotated[
        bool,
        typer.Option("--switching", help="Measure recovery after the targets move."),
    ] = False,
    experiment: Annotated[
        int | None,
        typer.Option(
            help=(
                "Run one of Armstrong's experiments whole, 1 to 6, in place of the"
                " above."
            )
        ),
    ] = None,
    compensation_threshold: Annotated[
        float | None,
        typer.Option(
            help="Below this confidence any partial success is rewarded. Default: 50."
        ),
    ] = None,
    anticipation: Annotated[
        str | None,
        typer.Option(
            help=(
                "The evaluation expected: counted (default), or learned for each input."
            )
        ),
    ] = None,
    adaptive: Annotated[
        bool, typer.Option("--adaptive", help="Let the thresholds adapt.")
    ] = False,
    automata: Annotated[
        int, typer.Option(min=2, help="Automata in each treatment.")
    ] = 30,
    seed: Seed = 0,
    workers: Workers = None,
    scheduler: Scheduler = None,
    out: OutFolder = None,
    as_json: Json = False,
) -> None:
    """Measure Tactic-Based Learning on the TruthTable game."""
    require_policy_package()
    from catneuro.studies.truth_table import run_truth_table

    result = run_truth_table(
        experiment=experiment,
        state=state,
        collection_length=collection_length,
        thresholds=thresholds,
        targets=targets,
        switching=switching,
        compensation_threshold=compensation_threshold,
        anticipation=anticipation,
        adaptive=adaptive,
        automata=automata,
        seed=seed,
        workers=workers,
        scheduler=scheduler,
        out=out,
    )
    show(result, as_json)
