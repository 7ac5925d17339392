"""The policy learner: beside the plain recipe, with each way of selecting actions, and
prepared from match logs.

Everything runs on one thread and is timed in CPU seconds. Scores are over simulated
rounds, on both sides.
"""

import argparse
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from catneuro.report.statistics import mean_interval
from catneuro.tasks.fighter.players import NetworkPlayer
from fightingice_bridge.arena import BuiltIn, Player
from fightingice_bridge.game.characters import Character, load_character
from fightingice_bridge.matches import Match, Score
from fightingice_bridge.model import METADATA_KEY, Model
from policy.imitation import imitate
from policy.league import League
from policy.matchups import matchup_of
from policy.settings import LearnSettings

# The first recipe known to beat Thunder: a 64-64 network, which tried 5.3 million
# states in its 600 CPU-seconds.
RECIPE = {
    "teacher": (64, 64),
    "value": (64, 64),
    "learning_rate": 0.0015,
    "temperatures_hp": (1.2, 0.4),
    "policy_epochs": 2,
    "value_epochs": 1,
    "row_share": 0.25,
    "episodes": 48,
}
RECIPE_ROWS = 5_300_000

SELECTIONS = {
    "policy": {},
    "epsilon-greedy": {"selection": "epsilon-greedy"},
    "standard": {"selection": "standard"},
    "tactic": {"selection": "tactic"},
    "tactic, adaptive": {"selection": "tactic", "adaptive_thresholds": True},
    "tactic, as published": {"selection": "tactic", "anticipation": "counted"},
}
POOL = ThreadPoolExecutor(1)


def learned(
    character: Character,
    seed: int,
    cpu_s: float | None = None,
    fixed: Any = (),
    **changes: Any,
) -> League:
    """A league, after `cpu_s` or else after the settings' rows."""
    settings = LearnSettings(**changes)
    league = League(
        matchup_of(character, character, "7.1", settings),
        settings,
        NetworkPlayer.untrained,
        seed,
        fixed,
    )
    began = time.process_time()
    while True:
        done = league.rows / settings.rows
        if cpu_s:
            done = (time.process_time() - began) / cpu_s
        if done >= 1:
            break
        league.run_iteration(done, POOL)
    return league


def score(
    character: Character, first: Player, second: Player, rounds: int = 1000
) -> Score:
    return Match((first, second), (character, character), "7.1").score(rounds, 0)


def text(result: Score) -> str:
    return (
        f"{result.wins / result.rounds:.0%} of {result.rounds},"
        f" {result.mean_hp_difference:+.0f} ± {result.margin:.0f}"
    )


def speed(character: Character, _: argparse.Namespace) -> None:
    ours = learned(character, 11, 60).settled()
    theirs = learned(character, 12, 120, **RECIPE).settled()
    print(
        "60 CPU-seconds against the recipe's 120, on the same engine:"
        f" {text(score(character, ours, theirs))}"
    )


def recipe(character: Character, options: argparse.Namespace) -> None:
    """The recipe takes some minutes, so its player is kept."""
    if not options.recipe.exists():
        matchup = matchup_of(character, character, "7.1", LearnSettings())
        player = learned(character, 13, rows=RECIPE_ROWS, **RECIPE).settled()
        options.recipe.parent.mkdir(parents=True, exist_ok=True)
        options.recipe.write_bytes(player.to_onnx({METADATA_KEY: matchup.to_json()}))
    for path in options.model:
        print(
            f"{path} against the recipe:"
            f" {text(score(character, Model(path), Model(options.recipe)))}"
        )


def selection(character: Character, _: argparse.Namespace) -> None:
    """At 250,000 states each, against the look-ahead player and against default players
    of other seeds.
    """
    small = {
        "rows": 250_000,
        "teacher": (96, 64),
        "value": (64, 32),
        "learning_rate": 0.004,
    }
    players = {
        name: [
            learned(character, seed, **small, **own).settled() for seed in range(20, 25)
        ]
        for name, own in SELECTIONS.items()
    }
    print("| Selection | Against `policy` | Against look-ahead |\n| --- | --- | --- |")
    for name, five in players.items():
        peers = []
        searcher = []
        for seed, player in enumerate(five):
            others = players["policy"][:seed] + players["policy"][seed + 1 :]
            scores = [score(character, player, other, 50) for other in others]
            peers.append(np.mean([each.mean_hp_difference for each in scores]))
            against_search = score(character, player, BuiltIn.LOOK_AHEAD, 50)
            searcher.append(against_search.mean_hp_difference)
        cells = [
            f"{np.mean(each):+.0f} ± {np.ptp(mean_interval(each)[-2:]) / 2:.0f}"
            for each in (peers, searcher)
        ]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


def prepared(character: Character, _: argparse.Namespace) -> None:
    """The opponent is known only from 30 logged rounds of the unprepared player against
    it.
    """
    plain = learned(character, 30, rows=500_000).settled()
    matchup = matchup_of(character, character, "7.1", LearnSettings())
    match = Match((plain, BuiltIn.LOOK_AHEAD), (character, character), "7.1")
    rounds = next(match.groups(30, "both", 1)).rounds()
    ready = learned(
        character,
        30,
        fixed=[imitate(rounds, matchup, NetworkPlayer.untrained, 0)],
        rows=500_000,
    ).settled()
    for name, player in (("Unprepared", plain), ("Prepared", ready)):
        print(
            f"{name} against look-ahead:"
            f" {text(score(character, player, BuiltIn.LOOK_AHEAD, 400))}"
        )


def main() -> None:
    studies = {study.__name__: study for study in (speed, recipe, selection, prepared)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--study",
        action="append",
        choices=studies,
        help="default: all, in about 20 minutes",
    )
    parser.add_argument(
        "--game",
        type=Path,
        help="a FightingICE folder, for ZEN in place of the built-in fighter",
    )
    parser.add_argument(
        "--model",
        action="append",
        default=[],
        help="a model to play against the recipe",
    )
    parser.add_argument("--recipe", type=Path, help="where the recipe's player is kept")
    options = parser.parse_args()
    character = load_character(options.game)
    options.recipe = options.recipe or Path(f"runs/recipe-{character.name}.onnx")
    learned(character, 0, rows=1, episodes=2)  # compiles
    for name in options.study or studies:
        studies[name](character, options)


if __name__ == "__main__":
    main()
