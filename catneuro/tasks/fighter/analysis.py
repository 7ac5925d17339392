"""Turns simulated and recorded rounds into the data frames of a fighter's report."""

import itertools
from collections.abc import Iterable
from concurrent.futures import Executor

import numpy as np
import pandas as pd

from catneuro.report.fights import KINDS, Fights
from fightingice_bridge.arena import Player
from fightingice_bridge.competition import ended_by_clock
from fightingice_bridge.game.actions import Action
from fightingice_bridge.game.state import FRAMES_PER_SECOND
from fightingice_bridge.matches import Match
from fightingice_bridge.model import Matchup, Model
from fightingice_bridge.rounds import Round


def _kind(action: Action) -> str:
    """Class an action as offence, defence or tactical.

    Waris uses these kinds but does not list their actions. Here guarding, taking a hit
    and getting up again are all defence.
    """
    if Action.STAND_GUARD <= action <= Action.RISE or action == Action.THROW_SUFFER:
        return "defence"
    return "offence" if action >= Action.THROW_A else "tactical"


_KIND_CODES = np.array([KINDS.index(_kind(action)) for action in Action])


def _changes(played: Round, index: int) -> np.ndarray:
    """List each action that a player began, as its frame, its number and its hits.

    A hit is what the game counts as one, so it may have been guarded.
    """
    action = played.player("action")[1:, index]
    starts = np.flatnonzero(np.diff(action, prepend=-1))
    is_hit = np.diff(played.player("last_hit_frame")[:, index]) > 0
    hits = np.add.reduceat(is_hit, starts, dtype=np.int64)
    return np.column_stack([starts, action[starts], hits])


def _longest_lull_s(played: Round) -> float:
    """The longest time for which neither player's HP changes."""
    changes = np.flatnonzero(np.diff(played.player("hp"), axis=0).any(axis=1))
    edges = np.concatenate([[-1], changes, [len(played.keys)]])
    return float(np.diff(edges).max() - 1) / FRAMES_PER_SECOND


def fights_of(rounds: Iterable[Round]) -> Fights:
    """Tabulate one or more rounds. Where a round does not name our side, it is P1."""
    results = []
    lulls_s = []
    changes = []
    for number, played in enumerate(rounds, 1):
        side = played.our_side or 0
        hp = played.final_hp()
        results.append((number, side, len(played.keys), hp[side], hp[1 - side]))
        lulls_s.append(_longest_lull_s(played))
        for index in (side, 1 - side):
            rows = _changes(played, index)
            labels = np.tile([number, int(index == side)], (len(rows), 1))
            changes.append(np.hstack([labels, rows]))
    numbers, ours, frames, codes, hits = np.concatenate(changes).T
    actions = {
        "round": numbers,
        "ours": ours.astype(bool),
        "frame": frames,
        "action": pd.Categorical.from_codes(codes, [action.name for action in Action]),
        "kind": pd.Categorical.from_codes(_KIND_CODES[codes], KINDS),
        "hits": hits,
    }
    columns = ["round", "side", "frames", "own_hp", "opponent_hp"]
    table = pd.DataFrame(results, columns=columns, dtype=np.int64)
    table["lull_s"] = lulls_s
    table["timed_out"] = ended_by_clock(table.own_hp, table.opponent_hp)
    return Fights(table, pd.DataFrame(actions))


def _opponent_of(played: Round) -> str:
    if played.player_names is None:
        return "the opponent"
    return played.title(1 - (played.our_side or 0))


def fights_by_opponent(rounds: Iterable[Round]) -> dict[str, Fights]:
    """Tabulate a log's rounds, in which those against one opponent are in a row."""
    fights: dict[str, Fights] = {}
    for name, group in itertools.groupby(rounds, _opponent_of):
        title = f"{name}, match {len(fights) + 1}," if name in fights else name
        fights[title] = fights_of(group)
    return fights


def play_fights(
    player: Player,
    opponent: Player,
    matchup: Matchup,
    rounds: int,
    seed: int = 0,
    pool: Executor | None = None,
) -> Fights:
    """Play and tabulate competition rounds in the simulator, on alternating sides.

    An opposing model plays its own character, and any other opponent the matchup's
    first. The same seed gives all players the same random numbers.
    """
    character = matchup.opponent
    if isinstance(opponent, Model):
        character = opponent.matchup.character
    match = Match((player, opponent), (matchup.character, character), matchup.rules)
    return fights_of(
        played
        for group in match.groups(rounds, "both", seed, pool)
        for played in group.rounds()
    )
