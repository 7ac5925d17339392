"""Plays a model in the simulator, in a real game that we start, or in a running one."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from catneuro.runs.errors import RunError
from catneuro.runs.files import require_new_file
from catneuro.runs.progress import progress
from catneuro.runs.workers import worker_pool
from catneuro.tasks.fighter.game import rules_in, warn_if_changed
from fightingice_bridge.client import matches as real
from fightingice_bridge.client.session import RoundResult
from fightingice_bridge.controller import Controller
from fightingice_bridge.game.characters import (
    BUILT_IN,
    Character,
    Rules,
    load_character,
)
from fightingice_bridge.matches import Match, Score
from fightingice_bridge.model import Model
from fightingice_bridge.opponents import names_a_model, simulated_opponent
from fightingice_bridge.rounds import Round
from fightingice_bridge.sides import Side


@dataclass(frozen=True)
class Play:
    """The options of `catneuro play`.

    `opponent` is a model file, one of the simulator's built-in players, or one of the
    real game's own AIs.

    Example:
        >>> play_model(Play(Path("model.onnx"), "random", rounds=10))["wins"]
    """

    model: Path
    opponent: str
    rounds: int
    side: Side = "both"
    game: Path | None = None
    character: str | None = None
    opponent_character: str | None = None
    rules: Rules | None = None
    real: bool = False
    watch: bool = False
    connect: str | None = None
    log: Path | None = None
    seed: int | None = None
    workers: int | None = None

    def __post_init__(self) -> None:
        if self.real and self.connect:
            raise RunError(
                "--real starts a game and --connect joins one. Give only one of them."
            )
        if self.real and self.game is None:
            raise RunError(
                "--real needs your FightingICE folder: give it with --game DIR."
            )
        if self.watch and not self.real:
            raise RunError(
                "--watch shows the real game, so it needs --real. `catneuro replay"
                " --gif` draws any log."
            )


def _character(name: str, models: list[Model], game: Path | None) -> Character:
    """Load a character from the game folder, or else take it from one of the models."""
    learned = []
    for model in models:
        learned += [model.matchup.character, model.matchup.opponent]
    same = [each for each in learned if each.name.casefold() == name.casefold()]
    if game and name == BUILT_IN:
        raise RunError(
            f"The model was learned for {BUILT_IN}, the built-in fighter, and cannot"
            f" play a character of {game}. Leave out --game, or learn a model with it."
        )
    character = same[0] if same and not game else load_character(game, name)
    for each in dict.fromkeys(same):
        warn_if_changed(each, character, game or models[0].name)
    return character


def _characters(
    play: Play, model: Model, other: Model | None
) -> tuple[Character, Character]:
    """Return our character and the opponent's. `other` is any opposing model."""
    model.matchup.require_character(play.character or model.matchup.character.name)
    usual = other.matchup.character if other else model.matchup.opponent
    name = play.opponent_character or usual.name
    if other:
        other.matchup.require_character(name)
    if name.casefold() != model.matchup.opponent.name.casefold():
        warnings.warn(
            f"The model was learned against {model.matchup.opponent.name}, not {name}.",
            stacklevel=1,
        )
    models = [model, other] if other else [model]
    ours = _character(model.matchup.character.name, models, play.game)
    theirs = _character(name, models, play.game)
    return ours, theirs


def _simulated(play: Play, match: Match) -> Score:
    differences: list[np.ndarray] = []
    with worker_pool(play.workers) as pool, progress("Playing") as report:

        def played() -> Iterator[Round]:
            finished = 0
            for group in match.groups(play.rounds, play.side, play.seed or 0, pool):
                differences.append(group.hp_differences)
                if play.log:
                    yield from group.rounds()
                finished += len(group.hp_differences)
                report(finished / play.rounds)

        if play.log:
            # pyarrow is slow to import
            from fightingice_bridge.match_log import write_log

            write_log(play.log, played())
        else:
            list(played())
    return Score(np.concatenate(differences))


def _address(text: str) -> tuple[str, int]:
    host, _, port = text.strip().rpartition(":")
    if not host or not port.isdecimal() or not 0 < int(port) < 65536:
        raise RunError(
            f"--connect takes HOST:PORT, such as 127.0.0.1:31415, not {text!r}."
        )
    return host.strip("[]"), int(port)


def _in_real_game(play: Play, match: real.RealMatch) -> list[RoundResult]:
    results: list[RoundResult] = []
    with progress("Playing") as report:

        def on_round(result: RoundResult) -> None:
            results.append(result)
            report(
                len(results) / play.rounds,
                f"round {len(results)}: {result.own_hp} HP to {result.opponent_hp}",
            )

        if play.connect:
            return real.play_connected(
                match, *_address(play.connect), log=play.log, on_round=on_round
            )
        assert play.game is not None
        return real.play_launched(
            match, play.game, watch=play.watch, log=play.log, on_round=on_round
        )


def _real_figures(
    play: Play,
    model: Model,
    other: Model | None,
    characters: tuple[Character, Character],
    rules: Rules,
) -> dict[str, Any]:
    """Play in the real game, and return the figures of the match."""
    seeds = np.random.default_rng(play.seed).integers(2**32, size=2).tolist()
    ours = Controller(model, seed=seeds[0], characters=characters, rules=rules)
    opponent: Controller | str = play.opponent
    if other:
        opponent = Controller(other, seed=seeds[1], characters=characters, rules=rules)
    match = real.RealMatch(ours, opponent, play.rounds, play.side, characters[1].name)
    rounds = _in_real_game(play, match)
    differences = [each.own_hp - each.opponent_hp for each in rounds]
    outcomes = {
        (each.player_index, each.own_hp, each.opponent_hp, each.frames)
        for each in rounds
    }
    return Score(np.array(differences)).figures() | {
        "distinct_rounds": len(outcomes),
        "skipped_frames": sum(each.skipped_frames for each in rounds),
        "hp_differences": differences,
    }


def play_model(play: Play) -> dict[str, Any]:
    """Play the match, and return what `catneuro play --json` prints."""
    if play.log:
        require_new_file(play.log)
    model = Model(play.model)
    other = Model(play.opponent) if names_a_model(play.opponent) else None
    characters = _characters(play, model, other)
    rules = play.rules or rules_in(play.game) or model.matchup.rules
    if play.real or play.connect:
        figures = _real_figures(play, model, other, characters, rules)
    else:
        opponent = other or simulated_opponent(play.opponent)
        match = Match((model, opponent), characters, rules)
        figures = _simulated(play, match).figures()
    return figures | {
        "character": characters[0].name,
        "opponent_character": characters[1].name,
        "rules": rules,
    }
