"""The fighter's own commands: `learn`, `play`, `replay`, `bundle` and `exploit`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from catneuro.cli import options
from catneuro.cli.options import show, started_s
from catneuro.runs.result import Result
from catneuro.runs.stopping import stopping_promptly
from catneuro.tasks.shadowing import require_policy_package

_ROUND_LINE = (
    "{file}, round {round}: {titles[0]} {hp[0]} HP, {titles[1]} {hp[1]} HP,"
    " {frames} frames"
)


@stopping_promptly()
def learn(
    out: Annotated[
        Path, typer.Option(metavar="TABLE", help="The Parquet file to write.")
    ],
    config: Annotated[
        str, typer.Option(help="A YAML file, or a shipped config.")
    ] = "fighter",
    game: options.Game = None,
    character: options.Character = None,
    opponent_character: options.OpponentCharacter = None,
    rules: options.Rules = None,
    selection: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help=(
                "Which actions get rollouts: policy, epsilon-greedy, standard or"
                " tactic."
            ),
        ),
    ] = None,
    opponent: options.SparringPartners = None,
    from_matches: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="LOG",
            help="Prepare for the opponent in this match log. Repeatable.",
        ),
    ] = None,
    budget: options.Budget = None,
    workers: options.Workers = None,
    seed: options.OptionalSeed = None,
    as_json: options.Json = False,
) -> None:
    """Learn a policy table, for `catneuro search CONFIG --table TABLE`."""
    require_policy_package()
    from catneuro.tasks.fighter.config import learning_config
    from catneuro.tasks.fighter.learn import learn

    given = {
        "game": game,
        "character": character,
        "opponent_character": opponent_character or None,
        "rules": rules,
        "workers": workers,
        "seed": seed,
        "learn.selection": selection,
        "learn.opponents": opponent or None,
    }
    result = learn(
        learning_config(config, given, budget), out, from_matches or (), started_s()
    )
    show(result, as_json)


def play(
    model: Annotated[Path, typer.Argument(help="A fighter's model.onnx.")],
    opponent: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME|MODEL|module:function",
            help=(
                "A model file or a Python function; in the simulator also look-ahead"
                " (the default), no-delay, random or idle; in the real game one of its"
                " own, such as MctsAi23i. Repeatable."
            ),
        ),
    ] = None,
    rounds: Annotated[
        int, typer.Option(min=1, max=10_000_000, help="Rounds against each opponent.")
    ] = 10,
    side: Annotated[
        Literal["p1", "p2", "both"], typer.Option(help="The model's side.")
    ] = "both",
    game: options.Game = None,
    character: options.Character = None,
    opponent_character: options.OpponentCharacter = None,
    rules: options.Rules = None,
    real: Annotated[
        bool,
        typer.Option("--real", help="Start the game in --game, play, and stop it."),
    ] = False,
    watch: Annotated[
        bool, typer.Option("--watch", help="With --real: show the game's window.")
    ] = False,
    connect: Annotated[
        str | None, typer.Option(metavar="HOST:PORT", help="Play in a running game.")
    ] = None,
    log: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Record every frame, as Parquet."),
    ] = None,
    workers: options.Workers = None,
    seed: options.OptionalSeed = None,
    as_json: options.Json = False,
) -> None:
    """Play a model, in the simulator or in the real game."""
    from catneuro.tasks.fighter.play import Play, play_model

    match = Play(
        model=model,
        opponents=opponent or ["look-ahead"],
        rounds=rounds,
        side=side,
        game=game,
        character=character,
        opponent_characters=opponent_character or (),
        rules=rules,
        real=real,
        watch=watch,
        connect=connect,
        log=log,
        seed=seed,
        workers=workers,
    )
    show(play_model(match, each_round=as_json), as_json)


def replay(
    files: Annotated[
        list[Path], typer.Argument(help="Match logs or traces, or folders of them.")
    ],
    game: options.Game = None,
    rules: options.Rules = None,
    check: Annotated[
        bool,
        typer.Option("--check", help="Exit with 1 where the simulator first differs."),
    ] = False,
    gif: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Draw a round of the first file."),
    ] = None,
    number: Annotated[
        int, typer.Option("--round", min=1, help="The round to draw.")
    ] = 1,
    as_json: options.Json = False,
) -> None:
    """List recorded rounds, check the simulator against them, or draw one."""
    from catneuro.tasks.fighter.replay import draw, replay

    result = replay(files, game, rules, check)
    if gif:
        draw(files[0], game, number, gif)
    rounds = result["rounds"]
    if not check:
        text = "\n".join(map(_ROUND_LINE.format_map, rounds))
    elif result["difference"]:
        text = result["difference"]
    else:
        frames = sum(each["frames"] for each in rounds)
        text = (
            f"The simulator agrees with all {frames:,} frames of {len(rounds)} rounds."
        )
    show(Result(result, text), as_json)
    if result["difference"]:
        raise typer.Exit(1)


def bundle(
    models: Annotated[
        list[Path],
        typer.Argument(help="A fighter's model.onnx, or one for each character."),
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new or empty folder.")],
    as_json: options.Json = False,
) -> None:
    """Write a folder that plays a model in the real game without CATNeuro."""
    from catneuro.tasks.fighter.bundle import bundle

    text = f"In {out}: pip install -r requirements.txt, then python main.py --help"
    show(Result(bundle(models, out), text), as_json)


def exploit(
    model: Annotated[Path, typer.Argument(help="A fighter's model.onnx.")],
    budget: Annotated[
        float,
        typer.Option(min=1, metavar="SECONDS", help="Wall time for the whole command."),
    ] = 60,
    out: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Keep the best response, as a model."),
    ] = None,
    opponent_character: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="The best response's character. Default: the model's first opponent.",
        ),
    ] = None,
    workers: options.Workers = None,
    seed: options.Seed = 0,
    as_json: options.Json = False,
) -> None:
    """Measure how exploitable a model is, by learning a player against it alone."""
    require_policy_package()
    from catneuro.tasks.fighter.exploit import exploit

    result = exploit(model, budget, out, workers, seed, started_s(), opponent_character)
    text = (
        f"A best response as {result['character']}, learned from"
        f" {result['states_tried']:,} states, won"
        f" {result['wins']} of {result['rounds']} rounds against the model. Its mean HP"
        f" difference: {result['mean_hp_difference']:+.0f} (95% interval:"
        f" {result['margin']:.0f} either way). Lower is better for the model."
    )
    show(Result(result, text), as_json)
