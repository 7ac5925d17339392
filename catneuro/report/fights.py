"""Waris's measures of play (9.7): hits, relative score, the relative action
distribution, and combos.
"""

import itertools
from typing import NamedTuple

import numpy as np
import pandas as pd

KINDS = ("offence", "defence", "tactical")
COMBO_FRAMES = 30

# By the initials of their three actions' kinds. One kind alone is no combo.
COMBO_CLASSES = tuple(
    "".join(each) for each in itertools.product("ODT", repeat=3) if len(set(each)) > 1
)


class Fights(NamedTuple):
    """Some rounds of one player, `ours`, against another.

    `rounds` has a row for each: `round`, `side` (ours: 0 for P1), `frames`, `own_hp`
    and `opponent_hp`. `actions` has a row each time that a player's action changes, in
    order of round, player and frame: `round`, `ours`, `frame`, `action` (categorical),
    `kind` (categorical, of KINDS), and the `hits` that it lands before its next row.
    """

    rounds: pd.DataFrame
    actions: pd.DataFrame


def by_round(fights: Fights) -> pd.DataFrame:
    """The rounds, with `hits_landed`, `hits_taken` and `relative_score`, which is our
    HP less the opponent's.
    """
    rounds, actions = fights

    def hits(ours: bool) -> np.ndarray:
        totals = actions[actions.ours == ours].groupby("round").hits.sum()
        return totals.reindex(rounds["round"], fill_value=0).to_numpy()

    score = rounds.own_hp - rounds.opponent_hp
    return rounds.assign(
        hits_landed=hits(True), hits_taken=hits(False), relative_score=score
    )


def action_counts(fights: Fights, ours: bool = True) -> pd.Series:
    """How often a round each action is begun, by `kind` and `action`.

    One that never is has no row.
    """
    actions = fights.actions[fights.actions.ours == ours]
    return actions.groupby(["kind", "action"], observed=True).size() / len(
        fights.rounds
    )


def relative_distribution(first: pd.Series, second: pd.Series) -> pd.DataFrame:
    """Two `action_counts` head to head: `kind`, `action`, `first`, `second`, and the
    first's `share` of both.
    """
    both = (
        pd.concat({"first": first, "second": second}, axis=1)
        .fillna(0.0)
        .sort_index()
        .reset_index()
    )
    return both.assign(share=both["first"] / (both["first"] + both["second"]))


def higher_action_count(relative: pd.DataFrame) -> tuple[int, int]:
    """Of the rows of a `relative_distribution`, how many the first plays more often,
    and how many the second.
    """
    return int((relative["first"] > relative["second"]).sum()), int(
        (relative["first"] < relative["second"]).sum()
    )


def combos(fights: Fights, ours: bool = True) -> pd.DataFrame:
    """For every `round` and `combo` class: how many `combos`, and the `hits` landed
    during them.

    A combo is three different actions in a row, each begun within 30 frames of the one
    before. Combos may overlap.
    """
    actions = fights.actions[fights.actions.ours == ours]
    number, frame, hits = (
        actions[name].to_numpy(np.int64) for name in ("round", "frame", "hits")
    )
    action = actions.action.cat.codes.to_numpy()
    kind = actions.kind.cat.codes.to_numpy(np.int64)
    follows = (np.diff(number) == 0) & (np.diff(frame) <= COMBO_FRAMES)
    at = np.flatnonzero(follows[:-1] & follows[1:] & (action[:-2] != action[2:]))
    names = np.array(["".join(each) for each in itertools.product("ODT", repeat=3)])
    found = pd.DataFrame(
        {
            "round": number[at],
            "combo": names[9 * kind[at] + 3 * kind[at + 1] + kind[at + 2]],
            "combos": 1,
            "hits": hits[at] + hits[at + 1] + hits[at + 2],
        }
    )
    every = pd.MultiIndex.from_product(
        [fights.rounds["round"], COMBO_CLASSES], names=["round", "combo"]
    )
    return (
        found.groupby(["round", "combo"])
        .sum()
        .reindex(every, fill_value=0)
        .reset_index()
    )
