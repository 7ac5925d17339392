"""A comparison's figures. The unit of every mean and test is one search."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from catneuro.report.statistics import mean_interval

COOPERATIVE = "stag-hunt"
COMPETITIVE = "weighted-majority"
RANDOM = "random search"
NEAT = "NEAT"
WEAK = "look-ahead"
STRONG = "the teacher"

LOSSES = {"loss": "Validation loss", "test_loss": "Test loss"}
PROPERTIES = {
    "weights": "Weights",
    "nodes": "Nodes",
    "edges": "Edges",
    "depth": "Longest path",
    "discovery": "Generations to discovery",
}

_KEYS = ["arm", "run"]
_RESAMPLES = 1000


@dataclass(frozen=True)
class Study:
    """The results of a comparison. An arm is one way to search.

    Attributes:
        plan: The fields of the comparison's plan.
        tables: By name. Each has the columns `arm` and `run`, and docs/comparison.md
            lists the others.
        loss_name: What the tables' losses measure, if that is known.
    """

    plan: Mapping[str, Any]
    tables: Mapping[str, pd.DataFrame]
    loss_name: str = ""

    @property
    def arms(self) -> list[str]:
        return [arm["name"] for arm in self.plan["arms"]]

    @cached_property
    def searches(self) -> pd.DataFrame:
        """By arm and run: the winner's losses and play, and its models' properties."""
        parts = [
            self.tables["searches"].set_index(_KEYS),
            self.tables["models"].groupby(_KEYS)[list(PROPERTIES)].mean(),
        ]
        if "play" in self.tables:
            play = self.tables["play"].pivot(index=_KEYS, columns="opponent")
            play.columns = [" against ".join(column) for column in play.columns]
            parts.append(play)
        return pd.concat(parts, axis=1).sort_index()

    def of(self, arm: str, measure: str) -> np.ndarray:
        """A figure for each run."""
        return self.searches.loc[arm][measure].to_numpy(float)

    def curves(self, arm: str, loss: str) -> pd.DataFrame:
        """The best so far, by trainings and run.

        A generation counts when it ends, since only then is its race run.
        """
        points = self.tables["curves"][self.tables["curves"].arm == arm]
        by_run = points.pivot_table(loss, "trainings", "run", aggfunc="last")
        trainings = by_run.index.union([self.plan["trainings"]])
        return by_run.reindex(trainings).ffill().dropna()


class Share(NamedTuple):
    """A share of the trainings with its 95% interval. Infinity stands for never."""

    value: float
    low: float
    high: float


def share_to_match(study: Study, arm: str, loss: str = "loss") -> Share:
    """From where on the arm's mean loss is as low as random search's at its end.

    The interval comes from resampling the runs.
    """
    curves = study.curves(arm, loss)
    runs = study.plan["runs"]
    chances = np.full(runs, 1 / runs)
    resamples = np.random.default_rng(0).multinomial(runs, chances, _RESAMPLES)
    # How often each run counts: once in the first row, and then in each resample.
    counts = np.vstack([np.ones(runs), resamples])
    gaps = (curves.to_numpy() - study.of(RANDOM, loss)) @ counts.T
    last_points_level = np.logical_and.accumulate(gaps[::-1] <= 0).sum(axis=0)
    point_shares = np.append(curves.index / study.plan["trainings"], np.inf)
    share, *resampled = point_shares[len(curves) - last_points_level].tolist()
    if runs == 1:
        return Share(share, np.nan, np.nan)
    low, high = np.quantile(resampled, [0.025, 0.975], method="nearest").tolist()
    return Share(share, low, high)


def _summary_row(study: Study, arm: str) -> dict[str, Any]:
    row: dict[str, Any] = {"arm": arm}
    for loss in LOSSES:
        interval = mean_interval(study.of(arm, loss))
        row[loss] = interval.mean
        row[f"{loss}_margin"] = interval.high - interval.mean
    share = share_to_match(study, arm)
    row["share"] = share.value
    row["share_low"] = share.low
    row["share_high"] = share.high
    row["test_share"] = share_to_match(study, arm, "test_loss").value
    for name in ("trainings", "generation", "rows_trained", "cpu_s", *PROPERTIES):
        row[name] = study.of(arm, name).mean()
    return row


def summary(study: Study) -> pd.DataFrame:
    """A row for each arm. A share that is never reached is NaN."""
    table = pd.DataFrame(_summary_row(study, arm) for arm in study.arms)
    return table.rename(columns={"generation": "generations"}).replace(np.inf, np.nan)
