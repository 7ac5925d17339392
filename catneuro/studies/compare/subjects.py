"""What a comparison searches on: a user's table, or a policy table, whose students also
play.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import entropy

from catneuro.data.dataset import Dataset
from catneuro.export.table_graph import table_onnx
from catneuro.report.compare.measures import STRONG, WEAK
from catneuro.report.fights import action_counts, by_round, combos
from catneuro.runs.evolve import Trained
from catneuro.studies.compare.search import Row
from catneuro.tasks.fighter import job as fighter
from catneuro.tasks.fighter.analysis import play_fights
from catneuro.tasks.fighter.config import FighterConfig
from catneuro.tasks.fighter.players import NetworkPlayer
from catneuro.tasks.table import search as table_search
from catneuro.tasks.table.config import TableConfig
from catneuro.training.problem import Problem
from fightingice_bridge.arena import BuiltIn, Player
from fightingice_bridge.model import METADATA_KEY, Model
from policy.table import PolicyTable


@dataclass(frozen=True)
class TableSubject:
    dataset: Dataset

    def task(self, config: TableConfig) -> Problem:
        return table_search.task_of(self.dataset, config)

    def export(self, trained: Trained) -> bytes:
        return table_onnx(self.dataset.schema, trained.network, trained.weights)

    def play(self, trained: Trained, seed: int) -> dict[str, list[Row]]:
        return {}


@dataclass(frozen=True)
class FighterSubject:
    table: PolicyTable
    config: FighterConfig
    rounds: int
    began_in_format: int

    def task(self, config: FighterConfig) -> Problem:
        return fighter.task_of(
            self.table,
            config.model_copy(update={"seed": self.config.seed}),
            self.began_in_format,
        )

    def _player(self, trained: Trained) -> NetworkPlayer:
        player = NetworkPlayer(
            self.table.matchup.layout, trained.network, trained.weights, "divergence"
        )
        return player.sharpened(self.config.finalists.sharpening)

    def export(self, trained: Trained) -> bytes:
        return self._player(trained).to_onnx(
            {METADATA_KEY: self.table.matchup.to_json()}
        )

    def play(self, trained: Trained, seed: int) -> dict[str, list[Row]]:
        """Means a round, against a look-ahead player in place of Jerry Mizuno and the
        teacher in place of Thunder.

        The first rival is the teacher of the opposing character, which in a mirror
        match is the table's own.
        """
        opponents: dict[str, Player] = {
            WEAK: BuiltIn.LOOK_AHEAD,
            STRONG: Model(self.table.rivals[0]),
        }
        tables: dict[str, list[Any]] = {"play": [], "actions": []}
        for name, opponent in opponents.items():
            fights = play_fights(
                self._player(trained), opponent, self.table.matchup, self.rounds, seed
            )
            counts = action_counts(fights)
            means = by_round(fights)[["hits_landed", "hits_taken", "relative_score"]]
            hits = combos(fights).groupby("combo").hits.mean()
            figures = {
                "combo_hits": hits.sum(),
                "combo_variety": _variety(hits),
                "action_variety": _variety(counts),
            }
            tables["play"].append(
                {"opponent": name}
                | pd.concat([means.mean(), pd.Series(figures)]).to_dict()
            )
            tables["actions"] += (
                counts.rename("count")
                .reset_index()
                .assign(opponent=name)
                .to_dict("records")
            )
        return tables


def _variety(counts: pd.Series) -> float:
    """How many equally common kinds would be as varied."""
    return float(np.exp(entropy(counts))) if counts.any() else 0.0
