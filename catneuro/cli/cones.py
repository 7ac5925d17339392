"""`catneuro cones`."""

from typing import Annotated

import typer

from catneuro.cli.options import Json, OutFolder, Scheduler, Seed, Workers, show


def cones(
    distribution: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help=(
                "stag-hunt, prisoners-dilemma, stackelberg, stackelberg-published,"
                " weighted-majority, majority, auction, roulette, random or"
                " module:object. The suffix -annealed gives any of them the games'"
                " shrinking step. May be repeated. Default: the dissertation's four,"
                " and weighted-majority-annealed."
            ),
        ),
    ] = None,
    a: Annotated[
        list[float] | None,
        typer.Option(
            metavar="VALUE",
            help=(
                "The logistic map's A. May be repeated. Default: 1.0, 3.1, 3.6 and 3.9."
            ),
        ),
    ] = None,
    runs: Annotated[
        int | None,
        typer.Option(help="Runs at each A. Default: 4; the dissertation has 200."),
    ] = None,
    landscapes: Annotated[
        int | None, typer.Option(help="Landscapes in a run. Default: 50.")
    ] = None,
    generations: Annotated[
        int | None, typer.Option(help="Generations on a landscape. Default: 2500.")
    ] = None,
    sample_every: Annotated[
        int | None,
        typer.Option(
            help="Generations between samples of the social measures. Default: 53."
        ),
    ] = None,
    population: Annotated[
        int | None, typer.Option(help="Individuals. Default: 36.")
    ] = None,
    topology: Annotated[
        str | None,
        typer.Option(
            help=(
                "ring, square, hexagonal (default), octagonal, hexadecagonal or global."
            )
        ),
    ] = None,
    source: Annotated[
        list[str] | None,
        typer.Option(
            metavar="MODULE:OBJECT",
            help="A knowledge source of your own. May be repeated.",
        ),
    ] = None,
    domain: Annotated[
        str | None,
        typer.Option(help="The form of Domain: gradient (default) or differential."),
    ] = None,
    probe_step: Annotated[
        float | None, typer.Option(help="The step of Domain's probes. Default: 1e-4.")
    ] = None,
    majority_every: Annotated[
        int | None, typer.Option(help="Generations between votes. Default: 3.")
    ] = None,
    own_progress: Annotated[
        bool,
        typer.Option(
            "--own-progress",
            help="In the Prisoner's Dilemma, judge each by its own last fitness.",
        ),
    ] = False,
    seed: Seed = 0,
    workers: Workers = None,
    scheduler: Scheduler = None,
    out: OutFolder = None,
    as_json: Json = False,
) -> None:
    """Compare distribution games on the dynamic Cones World."""
    from catneuro.studies.cones import plan_from, run_cones

    plan = plan_from(
        distributions=distribution,
        a_values=a,
        runs=runs,
        landscapes=landscapes,
        generations=generations,
        sample_every=sample_every,
        population=population,
        topology=topology,
        sources=source,
        domain=domain,
        probe_step=probe_step,
        majority_every=majority_every,
        own_progress=own_progress,
        seed=seed,
    )
    show(run_cones(plan, workers, out, scheduler), as_json)
