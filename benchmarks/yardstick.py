"""Whether the yardstick orders fighters as their matches do, and how it was made.

    python benchmarks/yardstick.py rank MODEL MODEL...
    python benchmarks/yardstick.py learn CHARACTER OUT [--game DIR]

`learn` writes OUT/CHARACTER.onnx by the recipe of the shipped yardstick. Its weights
differ from the shipped ones on another release or kind of CPU. The shipped files must
never be replaced, since figures that users have logged would no longer compare.
"""

import itertools
from pathlib import Path
from typing import Any

import typer

from catneuro.tasks.fighter.config import fighter_config
from catneuro.tasks.fighter.kind import KIND
from catneuro.tasks.fighter.yardstick import against_yardstick, as_yardstick
from fightingice_bridge.arena import BuiltIn, Player
from fightingice_bridge.matches import Match, Score
from fightingice_bridge.model import Model

_ROUNDS = 400
_PLANNER_ROUNDS = 100

_LONG = {
    "search.population": 10,
    "training.sample_rows": 60_000,
    "training.validation_rows": 10_000,
    "learn.rows": 1_300_000,
    "learn.table_rows": 250_000,
    "finalists.tuning_rows": 350_000,
    "seed": 7001,
}
_LONGER = _LONG | {
    "learn.rows": 2_000_000,
    "learn.table_rows": 300_000,
    "finalists.tuning_rows": 500_000,
    "seed": 0,
}
_SHORT = {"search.population": 12, "learn.rows": 450_000, "seed": 7001}
# For each character: a shipped config, the changes to it, and the generations.
_RECIPES: dict[str, tuple[str, dict[str, Any], int]] = {
    "TABBY": ("fighter", _LONG, 2),
    "ZEN": ("fighter", _LONGER, 2),
    "GARNET": ("quick", _SHORT, 1),
    "LUD": ("quick", _SHORT, 1),
}

app = typer.Typer(add_completion=False)


@app.command()
def learn(character: str, out: Path, game: Path | None = None) -> None:
    """Learn a character's yardstick."""
    name, changes, generations = _RECIPES[character]
    options = {
        "game": game,
        "character": character,
        "finalists.count": 1,
        "tracking.enabled": False,
    }
    config = fighter_config(name, changes | options, generations=generations)
    result = KIND.search(config, out / character)
    (out / f"{character}.onnx").write_bytes(as_yardstick(result["model"]))


def _text(score: Score) -> str:
    return f"{score.mean_hp_difference:+.0f} ± {score.margin:.0f}"


def _score(model: Model, opponent: Player, rounds: int) -> Score:
    matchup = model.matchup
    characters = (matchup.character, matchup.opponent)
    return Match((model, opponent), characters, matchup.rules).score(rounds, 0)


@app.command()
def rank(models: list[Path]) -> None:
    """Play models of one mirror match against fixed opponents, and each other."""
    players = [Model(path) for path in models]
    print("| Model | Yardstick | look-ahead | no-delay |\n| --- | --- | --- | --- |")
    for model in players:
        scores = [against_yardstick(model, model.matchup, _ROUNDS)]
        for planner in (BuiltIn.LOOK_AHEAD, BuiltIn.NO_DELAY):
            scores.append(_score(model, planner, _PLANNER_ROUNDS))
        print(f"| {model.name} | {' | '.join(map(_text, scores))} |", flush=True)
    for one, other in itertools.combinations(players, 2):
        score = _score(one, other, _ROUNDS)
        wins = f"{score.wins} of {score.rounds}"
        print(f"{one.name} against {other.name}: {_text(score)}, winning {wins}")


if __name__ == "__main__":
    app()
