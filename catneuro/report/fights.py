"""Waris's measures of play (9.7): hits, score, the mix of actions, and combos."""

import itertools
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

KINDS = ("offence", "defence", "tactical")
COMBO_FRAMES = 30
# A spell without damage is flagged from this length on. It is a sixth of a round.
LONG_LULL_S = 10

# A combo's class spells the initials of its three actions' kinds.
_SPELLINGS = np.array(["".join(each) for each in itertools.product("ODT", repeat=3)])
# Three actions of one kind are no combo.
COMBO_CLASSES = tuple(name for name in _SPELLINGS.tolist() if len(set(name)) > 1)


class Fights(NamedTuple):
    """Some rounds of one player, ours, against another.

    Attributes:
        rounds: A row for each, with `round`, `side` (0 if ours is P1), `frames`,
            `own_hp`, `opponent_hp`, `timed_out` if the clock ended it, and `lull_s`,
            its longest spell in which neither player lost HP.
        actions: A row for each time that a player's action changes, in order of round,
            player and frame. It has `round`, `ours`, `frame`, the categorical `action`
            and `kind`, and the `hits` that the player lands before its next row.
    """

    rounds: pd.DataFrame
    actions: pd.DataFrame


def by_round(fights: Fights) -> pd.DataFrame:
    """The rounds, with `hits_landed`, `hits_taken` and `relative_score`.

    The relative score is our HP less the opponent's.
    """
    rounds, actions = fights

    def hits(ours: bool) -> np.ndarray:
        totals = actions[actions.ours == ours].groupby("round").hits.sum()
        return totals.reindex(rounds["round"], fill_value=0).to_numpy()

    return rounds.assign(
        hits_landed=hits(ours=True),
        hits_taken=hits(ours=False),
        relative_score=rounds.own_hp - rounds.opponent_hp,
    )


def _lull_sentence(opponent: str, rounds: pd.DataFrame) -> str:
    count = (rounds.lull_s >= LONG_LULL_S).sum()
    longest = rounds.loc[rounds.lull_s.idxmax()]
    return (
        f"Against {opponent}, {count:,} of {len(rounds):,} rounds had a spell of"
        f" {LONG_LULL_S} s or more without damage. The longest lasted"
        f" {longest.lull_s:.0f} s, in round {longest['round']:.0f}."
    )


def stalling_warnings(fights: Mapping[str, Fights]) -> list[str]:
    """A warning for each opponent against which no damage was done for long, or the
    clock ended most rounds.
    """
    warnings = []
    for opponent, (rounds, _) in fights.items():
        time_outs = rounds.timed_out.sum()
        clock = f"clock ended {time_outs:,} of {len(rounds):,} rounds."
        if rounds.lull_s.max() >= LONG_LULL_S:
            warnings.append(f"{_lull_sentence(opponent, rounds)} The {clock}")
        elif time_outs > len(rounds) / 2:
            warnings.append(f"Against {opponent}, the {clock}")
    return warnings


def action_counts(fights: Fights, ours: bool = True) -> pd.Series:
    """How often in a round each action that is used is begun, by kind and action."""
    actions = fights.actions[fights.actions.ours == ours]
    totals = actions.groupby(["kind", "action"], observed=True).size()
    return totals / len(fights.rounds)


def relative_distribution(first: pd.Series, second: pd.Series) -> pd.DataFrame:
    """Two `action_counts` head to head.

    The columns are `kind`, `action`, `first`, `second`, and the first's `share`.
    """
    both = pd.concat({"first": first, "second": second}, axis=1)
    both = both.fillna(0.0).sort_index().reset_index()
    return both.assign(share=both["first"] / (both["first"] + both["second"]))


def higher_action_count(relative: pd.DataFrame) -> tuple[int, int]:
    """How many actions the first player begins more often, and how many the second."""
    lead = relative["first"] - relative["second"]
    return int((lead > 0).sum()), int((lead < 0).sum())


def combos(fights: Fights, ours: bool = True) -> pd.DataFrame:
    """For every `round` and `combo` class, the `combos` and the `hits` during them.

    A combo is three different actions in a row, each begun within 30 frames of the one
    before. Combos may overlap.
    """
    actions = fights.actions[fights.actions.ours == ours]
    rounds = actions["round"].to_numpy(np.int64)
    frames = actions.frame.to_numpy(np.int64)
    hits = actions.hits.to_numpy(np.int64)
    codes = actions.action.cat.codes.to_numpy()
    kinds = actions.kind.cat.codes.to_numpy(np.int64)

    follows = (np.diff(rounds) == 0) & (np.diff(frames) <= COMBO_FRAMES)
    starts = np.flatnonzero(follows[:-1] & follows[1:] & (codes[:-2] != codes[2:]))
    triples = starts[:, None] + np.arange(3)
    found = pd.DataFrame(
        {
            "round": rounds[starts],
            "combo": _SPELLINGS[kinds[triples] @ (9, 3, 1)],
            "combos": 1,
            "hits": hits[triples].sum(axis=1),
        }
    )
    keys = ["round", "combo"]
    every = pd.MultiIndex.from_product(
        [fights.rounds["round"], COMBO_CLASSES], names=keys
    )
    return found.groupby(keys).sum().reindex(every, fill_value=0).reset_index()
