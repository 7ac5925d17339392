"""A comparison's figures, with the search as the unit."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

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
    "loss": "Validation loss",
    "weights": "Weights",
    "nodes": "Nodes",
    "edges": "Edges",
    "depth": "Longest path",
    "discovery": "Generations to discovery",
}

_RESAMPLES = 1000


@dataclass(frozen=True)
class Study:
    """Every table has the columns `arm` and `run`. docs/comparison.md lists the rest."""

    plan: Mapping[str, Any]
    tables: Mapping[str, pd.DataFrame]

    @property
    def arms(self) -> list[str]:
        return [arm["name"] for arm in self.plan["arms"]]

    @cached_property
    def searches(self) -> pd.DataFrame:
        """By arm and run: the winner's losses and play, and the mean properties of the
        models that were kept.
        """
        keys = ["arm", "run"]
        parts = [
            self.tables["searches"].set_index(keys),
            self.tables["models"].groupby(keys)[[*PROPERTIES][1:]].mean(),
        ]
        if "play" in self.tables:
            play = self.tables["play"].pivot(index=keys, columns="opponent")
            parts.append(
                play.set_axis(
                    [
                        f"{measure} against {opponent}"
                        for measure, opponent in play.columns
                    ],
                    axis=1,
                )
            )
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
        return (
            by_run.reindex(by_run.index.union([self.plan["trainings"]]))
            .ffill()
            .dropna()
        )


def share_to_match(
    study: Study, arm: str, loss: str = "loss"
) -> tuple[float, float, float]:
    """The share of the trainings from which the arm's mean loss is no worse than random
    search's at its end.

    With a 95% interval from resampling the runs. Infinity is never.
    """
    curves = study.curves(arm, loss)
    runs = study.plan["runs"]
    counts = np.random.default_rng(0).multinomial(
        runs, np.full(runs, 1 / runs), _RESAMPLES
    )
    gaps = (curves.to_numpy() - study.of(RANDOM, loss)) @ np.vstack(
        [np.ones(runs), counts]
    ).T
    ahead = np.logical_and.accumulate(gaps[::-1] <= 0).sum(0)
    shares = np.append(curves.index / study.plan["trainings"], np.inf)[
        len(curves) - ahead
    ]
    low, high = (
        np.quantile(shares[1:], [0.025, 0.975], method="nearest")
        if runs > 1
        else (np.nan, np.nan)
    )
    return float(shares[0]), float(low), float(high)


def summary(study: Study) -> pd.DataFrame:
    """A row for each arm. A share that is never reached is NaN."""
    rows = []
    for arm in study.arms:
        row: dict[str, Any] = {"arm": arm}
        for loss in LOSSES:
            mean, _, high = mean_interval(study.of(arm, loss))
            row |= {loss: mean, f"{loss}_margin": high - mean}
        row |= zip(
            ("share", "share_low", "share_high"),
            share_to_match(study, arm),
            strict=True,
        )
        row["test_share"] = share_to_match(study, arm, "test_loss")[0]
        costs = ("trainings", "generation", "rows_trained", "cpu_s")
        rows.append(
            row
            | {
                name: study.of(arm, name).mean()
                for name in (*costs, *[*PROPERTIES][1:])
            }
        )
    return (
        pd.DataFrame(rows)
        .rename(columns={"generation": "generations"})
        .replace(np.inf, np.nan)
    )
