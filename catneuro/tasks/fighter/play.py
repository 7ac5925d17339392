"""Plays a model in the simulator, in a real game that we start, or in a running one."""

import contextlib
import sys
import warnings
from collections.abc import Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from catneuro.runs.errors import RunError
from catneuro.runs.files import require_new_file
from catneuro.runs.progress import progress
from catneuro.runs.result import Result
from catneuro.runs.workers import worker_pool
from catneuro.tasks.fighter.game import rules_in, warn_if_changed
from catneuro.tasks.fighter.play_results import OUTCOME, Standing, describe, figures
from fightingice_bridge.client import matches as real
from fightingice_bridge.controller import Controller
from fightingice_bridge.function_player import FunctionPlayer
from fightingice_bridge.game.characters import (
    BUILT_IN,
    Character,
    Rules,
    load_character,
)
from fightingice_bridge.matches import Match
from fightingice_bridge.model import Matchup, Model
from fightingice_bridge.opponents import (
    SimulatedOpponent,
    own_player,
    simulated_opponent,
)
from fightingice_bridge.rounds import Round
from fightingice_bridge.sides import Side

# Some finished rounds, as OUTCOME records and as the recordings for a log.
_Batch = tuple[np.ndarray, Iterable[Round]]
_Batches = Generator[_Batch, None, None]


@dataclass(frozen=True)
class Play:
    """The options of `catneuro play`.

    Each of `opponents` is a model file, a `module:function`, one of the simulator's
    built-in players, or one of the real game's own AIs. Each is played for `rounds`, as
    each of `opponent_characters`. A model plays only its own character.

    Example:
        >>> play_model(Play(Path("model.onnx"), ["random"], rounds=10))["wins"]
    """

    model: Path
    opponents: Sequence[str]
    rounds: int
    side: Side = "both"
    game: Path | None = None
    character: str | None = None
    opponent_characters: Sequence[str] = ()
    rules: Rules | None = None
    real: bool = False
    watch: bool = False
    connect: str | None = None
    log: Path | None = None
    seed: int | None = None
    workers: int | None = None

    @property
    def in_real_game(self) -> bool:
        return self.real or self.connect is not None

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
        learned += [model.matchup.character, *model.matchup.opponents]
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


def _opposing_names(play: Play, model: Model, other: Model | None) -> Sequence[str]:
    """The characters as which an opponent is played. `other` is any opposing model."""
    asked = [name.strip() for name in play.opponent_characters if name]
    if other is None:
        return asked or [model.matchup.opponent.name]
    own = other.matchup.character.name
    if asked and own.casefold() not in map(str.casefold, asked):
        other.matchup.require_character(asked[0])
    return [own]


def _pairings(
    play: Play, model: Model, other: Model | None
) -> list[tuple[Character, Character]]:
    """Return our character and the opponent's, for each match against one opponent."""
    matchup = model.matchup
    matchup.require_character(play.character or matchup.character.name)
    names = _opposing_names(play, model, other)
    models = [model, other] if other else [model]
    ours = _character(matchup.character.name, models, play.game)
    theirs = dict.fromkeys(_character(name, models, play.game) for name in names)
    for each in theirs:
        if not matchup.opponent_named(each.name):
            warnings.warn(
                f"The model was learned against {matchup.opponent_names}, not"
                f" {each.name}.",
                stacklevel=1,
            )
    return [(ours, each) for each in theirs]


def _simulated(play: Play, match: Match) -> _Batches:
    with worker_pool(play.workers) as pool:
        for group in match.groups(play.rounds, play.side, play.seed or 0, pool):
            outcomes = np.zeros(len(group.homes), OUTCOME)
            outcomes["side"] = group.homes
            outcomes["hp"] = group.hp[:, 0]
            outcomes["opponent_hp"] = group.hp[:, 1]
            outcomes["frames"] = group.frames
            yield outcomes, group.rounds() if play.log else ()


def _address(text: str) -> tuple[str, int]:
    host, _, port = text.strip().rpartition(":")
    if not host or not port.isdecimal() or not 0 < int(port) < 65536:
        raise RunError(
            f"--connect takes HOST:PORT, such as 127.0.0.1:31415, not {text!r}."
        )
    return host.strip("[]"), int(port)


def _real_results(play: Play, match: real.RealMatch) -> real.Results:
    record = play.log is not None
    if play.connect is not None:
        return real.connected_rounds(match, *_address(play.connect), record=record)
    assert play.game is not None
    return real.launched_rounds(match, play.game, watch=play.watch, record=record)


def _one_by_one(results: real.Results) -> _Batches:
    with contextlib.closing(results):
        for each in results:
            outcome = (
                each.player_index,
                each.own_hp,
                each.opponent_hp,
                each.frames,
                each.skipped_frames,
            )
            yield np.array([outcome], OUTCOME), [each.recorded] if each.recorded else []


def _real_match(
    play: Play,
    model: Model,
    opponent: SimulatedOpponent | str,
    characters: tuple[Character, Character],
    rules: Rules,
) -> real.RealMatch:
    """`opponent` is a player of the user's own, or the name of one of the game's."""
    our_seed, their_seed = np.random.default_rng(play.seed).integers(2**32, size=2)
    our_character, their_character = characters
    ours = Controller(model, seed=int(our_seed), characters=characters, rules=rules)
    theirs: Controller | str = str(opponent)
    if isinstance(opponent, Model | FunctionPlayer):
        theirs = Controller(
            opponent,
            seed=int(their_seed),
            characters=characters,
            rules=rules,
            matchup=Matchup(their_character, our_character, rules, model.layout),
        )
    return real.RealMatch(ours, theirs, play.rounds, play.side, their_character.name)


def _prepare(
    play: Play, model: Model, name: str, rules: Rules
) -> Iterator[tuple[Standing, _Batches]]:
    """Load and check an opponent, and yield a match for each character that it plays.

    A match's rounds are played as its batches are taken.
    """
    other: SimulatedOpponent | None
    other = own_player(name) if play.in_real_game else simulated_opponent(name)
    opposing_model = other if isinstance(other, Model) else None
    for characters in _pairings(play, model, opposing_model):
        if play.in_real_game:
            match = _real_match(play, model, other or name, characters, rules)
            batches = _one_by_one(_real_results(play, match))
        else:
            assert other is not None
            batches = _simulated(play, Match((model, other), characters, rules))
        yield Standing(name, characters[1].name), batches


def _recordings(
    play: Play, matches: Sequence[tuple[Standing, _Batches]]
) -> Generator[Round, None, None]:
    """Play the matches in turn, filling their standings, and yield rounds for a log."""
    finished = 0
    with progress("Playing") as report:
        for standing, batches in matches:
            with contextlib.closing(batches):
                for outcomes, recordings in batches:
                    yield from recordings
                    standing.batches.append(outcomes)
                    finished += len(outcomes)
                    last = outcomes[-1]
                    report(
                        finished / (play.rounds * len(matches)),
                        f"round {finished}: {last['hp']} HP to {last['opponent_hp']}",
                    )


def _play_all(play: Play, model: Model, rules: Rules) -> list[Standing]:
    """Play each opponent. All are loaded first, so that a bad one wastes no match."""
    matches: list[tuple[Standing, _Batches]] = []
    for name in dict.fromkeys(play.opponents):
        matches += _prepare(play, model, name, rules)
    with contextlib.closing(_recordings(play, matches)) as recordings:
        if play.log:
            # pyarrow is slow to import
            from fightingice_bridge.match_log import write_log

            write_log(play.log, recordings)
        else:
            list(recordings)
    return [standing for standing, _ in matches]


def play_model(play: Play, each_round: bool = True) -> Result:
    """Play the matches. Without `each_round`, the result has no list of the rounds."""
    if play.log:
        require_new_file(play.log)
    model = Model(play.model)
    rules = play.rules or rules_in(play.game) or model.matchup.rules
    # What a user's function prints must not spoil the command's own output.
    with contextlib.redirect_stdout(sys.stderr):
        standings = _play_all(play, model, rules)
    fields: dict[str, Any] = figures(standings, play.in_real_game)
    fields["character"] = model.matchup.character.name
    fields["rules"] = rules
    fields["opponents"] = [
        {"opponent": each.opponent} | figures([each], play.in_real_game)
        for each in standings
    ]
    if each_round:
        fields["results"] = [row for each in standings for row in each.rounds()]
    return Result(fields, describe(fields))
