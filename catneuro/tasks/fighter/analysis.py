"""Simulated and recorded rounds as the data frames that `report/fights.py` measures."""

from collections.abc import Iterable
from concurrent.futures import Executor

import numpy as np
import pandas as pd

from catneuro.report.fights import KINDS, Fights
from fightingice_bridge.arena import Player
from fightingice_bridge.game.actions import Action
from fightingice_bridge.matches import Match
from fightingice_bridge.model import Matchup
from fightingice_bridge.rounds import Round


def _kind(action: Action) -> str:
    """Waris gives each action a kind but lists none.

    Guarding, taking a hit and getting up again are all defence.
    """
    if Action.STAND_GUARD <= action <= Action.RISE or action == Action.THROW_SUFFER:
        return "defence"
    return "offence" if action >= Action.THROW_A else "tactical"


_KIND_CODES = np.array([KINDS.index(_kind(action)) for action in Action])


def _changes(played: Round, index: int) -> np.ndarray:
    """Rows of frame, action and hits.

    A hit is what the game counts as one, so it may have been guarded.
    """
    action = played.player("action")[1:, index]
    last_hit = played.player("last_hit_frame")[:, index]
    starts = np.flatnonzero(np.diff(action, prepend=-1))
    return np.column_stack(
        [
            starts,
            action[starts],
            np.add.reduceat(np.diff(last_hit) > 0, starts, dtype=np.int64),
        ]
    )


def fights_of(rounds: Iterable[Round]) -> Fights:
    """There must be a round. Where a record does not say which side was ours, P1 is."""
    results = []
    changes = []
    for number, played in enumerate(rounds, 1):
        side = played.our_side or 0
        hp = played.player("hp")[-1]
        hp = hp.clip(0) if played.hp_limit else hp
        results.append((number, side, len(played.keys), hp[side], hp[1 - side]))
        changes += [
            np.insert(
                _changes(played, side ^ other), [0, 0], [number, 1 - other], axis=1
            )
            for other in (0, 1)
        ]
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
    return Fights(
        pd.DataFrame(results, columns=columns, dtype=np.int64), pd.DataFrame(actions)
    )


def play_fights(
    player: Player,
    opponent: Player,
    matchup: Matchup,
    rounds: int,
    seed: int = 0,
    pool: Executor | None = None,
) -> Fights:
    """Competition rounds in the simulator, on both sides in turn.

    The same seed gives all players the same chances.
    """
    match = Match(
        (player, opponent), (matchup.character, matchup.opponent), matchup.rules
    )
    return fights_of(
        played
        for group in match.groups(rounds, "both", seed, pool)
        for played in group.rounds()
    )
