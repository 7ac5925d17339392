"""How the winner of a comparison's search plays."""

import numpy as np
import pandas as pd
from scipy.stats import entropy

from catneuro.report.compare.measures import STRONG, WEAK
from catneuro.report.fights import action_counts, by_round, combos
from catneuro.runs.task import Tables
from catneuro.tasks.fighter.analysis import play_fights
from fightingice_bridge.arena import BuiltIn, Player
from fightingice_bridge.model import Model
from policy.table import PolicyTable


def _variety(counts: pd.Series) -> float:
    """How many equally common kinds would be as varied as these."""
    return float(np.exp(entropy(counts))) if counts.any() else 0.0


def play_tables(player: Player, table: PolicyTable, rounds: int, seed: int) -> Tables:
    """The player's means a round, and its counts of actions, against two opponents.

    The look-ahead player stands in for Jerry Mizuno. The teacher of the opposing
    character, who is the table's first rival, stands in for Thunder.
    """
    opponents: dict[str, Player] = {
        WEAK: BuiltIn.LOOK_AHEAD,
        STRONG: Model(table.rivals[0]),
    }
    tables: Tables = {"play": [], "actions": []}
    for name, opponent in opponents.items():
        fights = play_fights(player, opponent, table.matchup, rounds, seed)
        counts = action_counts(fights)
        means = by_round(fights)[["hits_landed", "hits_taken", "relative_score"]].mean()
        hits = combos(fights).groupby("combo").hits.mean()
        tables["play"].append(
            {
                "opponent": name,
                **{str(key): float(mean) for key, mean in means.items()},
                "combo_hits": float(hits.sum()),
                "combo_variety": _variety(hits),
                "action_variety": _variety(counts),
            }
        )
        actions = counts.rename("count").reset_index().assign(opponent=name)
        tables["actions"] += actions.to_dict("records")
    return tables
