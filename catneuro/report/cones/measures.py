"""The tables of a Cones World study, and the statistics drawn from them.

The run is always the unit of a test.
"""

import itertools
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from catneuro.report.statistics import mean_interval, welch_test

SIGNIFICANCE = 0.05
BASELINE = "weighted-majority"
CONTROL = "weighted-majority-annealed"
CATEGORIES = ("explorative", "neutral", "exploitative")
GENERATIONS = "generations_to_solution"

_SETTLED_FROM = 21
_KEYS = ["distribution", "a"]
_SOCIAL_MEASURES = ("segregation", "diffusion")
_COSTS = (
    GENERATIONS,
    "evaluations_to_solution",
    "strict_generations_to_solution",
    "solved",
)

# Generations to solution are means of the legible cells for landscapes 21 to 50 in
# Waris's Tables 8-1 to 8-4. Segregation is his Table 8-5.
_PUBLISHED_A = (1.0, 3.1, 3.6, 3.9)
_PUBLISHED = {
    BASELINE: ((48, 267, 281, 278), (0.635, 0.637, 0.637, 0.638)),
    "prisoners-dilemma": ((46, 159, 168, 154), (0.677, 0.732, 0.726, 0.741)),
    "stag-hunt": ((8, 112, 102, 100), (0.702, 0.720, 0.719, 0.728)),
    "stackelberg-published": ((470, 1092, 1190, 1091), (0.707, 0.708, 0.703, 0.698)),
}


@dataclass(frozen=True)
class Study:
    """The tables as they are stored.

    Each of the first three has the same rows for every distribution, A and run.
    """

    landscapes: pd.DataFrame
    communities: pd.DataFrame
    flows: pd.DataFrame
    transitions: pd.DataFrame
    snapshots: pd.DataFrame
    terrain: pd.DataFrame
    plan: dict[str, Any]

    @property
    def distributions(self) -> list[str]:
        return list(self.plan["distributions"])

    @property
    def a_values(self) -> list[float]:
        return sorted(self.plan["a_values"])

    @property
    def settled_from(self) -> int:
        """The first landscape that counts towards the cost of a solution.

        A short study counts them all.
        """
        return _SETTLED_FROM if self.plan["landscapes"] >= _SETTLED_FROM else 1

    @cached_property
    def _groups(self) -> dict[str, dict[Any, pd.DataFrame]]:
        tables = ("landscapes", "communities", "flows", "transitions", "snapshots")
        return {name: dict(iter(getattr(self, name).groupby(_KEYS))) for name in tables}

    def part(self, table: str, distribution: str, a: float) -> pd.DataFrame:
        return self._groups[table][distribution, a]

    def by_run(
        self, column: str, distribution: str, a: float, table: str = "landscapes"
    ) -> np.ndarray:
        """A row for each run, and a column for each landscape, community or arc."""
        values = self.part(table, distribution, a)[column].to_numpy(float)
        return values.reshape(self.plan["runs"], -1)

    def run_means(self, column: str, distribution: str, a: float) -> np.ndarray:
        """Each run's mean over all landscapes."""
        return self.by_run(column, distribution, a).mean(1)

    def settled(self, column: str, distribution: str, a: float) -> np.ndarray:
        """Each run's mean over the landscapes that count."""
        return self.by_run(column, distribution, a)[:, self.settled_from - 1 :].mean(1)

    def importance(self, distribution: str, a: float) -> pd.DataFrame:
        """The communities that were seen, by falling mean PageRank."""
        communities = self.part("communities", distribution, a)
        grouped = communities.groupby(["community", "exploration", "category"])
        means = grouped.importance.mean().reset_index().query("importance > 0")
        return means.sort_values("importance", ascending=False, ignore_index=True)

    def _arc_changes(self, distribution: str, low: float, high: float) -> pd.DataFrame:
        before = self.by_run("share", distribution, low, "flows")
        after = self.by_run("share", distribution, high, "flows")
        arcs = self.part("flows", distribution, low).head(before.shape[1])
        p = welch_test(after, before).p_value
        return pd.DataFrame(
            {
                "distribution": distribution,
                "from_a": low,
                "to_a": high,
                "origin": arcs.origin.to_numpy(),
                "destination": arcs.destination.to_numpy(),
                "change": (after - before).mean(0),
                "p": p,
                "significant": p <= SIGNIFICANCE,
            }
        )

    @cached_property
    def flow_changes(self) -> pd.DataFrame:
        """How each arc between categories changes from one A to the next."""
        steps = list(itertools.pairwise(self.a_values))
        if not steps:
            a = self.a_values[0]
            return self._arc_changes(self.distributions[0], a, a).head(0)
        parts = [
            self._arc_changes(name, low, high)
            for name, (low, high) in itertools.product(self.distributions, steps)
        ]
        return pd.concat(parts, ignore_index=True)

    @cached_property
    def net_flow(self) -> pd.DataFrame:
        """The significant changes of the arcs into a category, less those out of it.

        This is Waris's Listing 7-2.
        """
        keys = ["distribution", "from_a", "to_a"]
        rows = []
        for step, arcs in self.flow_changes.groupby(keys, sort=False):
            changes = arcs.change * arcs.significant
            for category in CATEGORIES:
                enters = (arcs.destination == category).astype(int)
                leaves = (arcs.origin == category).astype(int)
                rows.append((*step, category, (changes * (enters - leaves)).sum()))
        return pd.DataFrame(rows, columns=[*keys, "category", "net_flow"])


def summary(study: Study) -> pd.DataFrame:
    """A row for each A and distribution.

    `margin` is half the 95% interval of generations to solution.
    """
    rows = []
    for a, name in itertools.product(study.a_values, study.distributions):
        row = {"distribution": name, "a": a}
        for column in _COSTS:
            row[column] = study.settled(column, name, a).mean()
        interval = mean_interval(study.settled(GENERATIONS, name, a))
        row["margin"] = interval.high - interval.mean
        for column in _SOCIAL_MEASURES:
            row[column] = study.by_run(column, name, a).mean()
        balance = study.importance(name, a).groupby("category").importance.sum()
        for category in CATEGORIES:
            row[category] = balance.get(category, 0.0)
        rows.append(row)
    return pd.DataFrame(rows)


def published() -> pd.DataFrame:
    """The dissertation's figures, in a row for each distribution and A."""
    rows = []
    for name, (generations, segregation) in _PUBLISHED.items():
        for figures in zip(_PUBLISHED_A, generations, segregation, strict=True):
            rows.append((name, *figures))
    columns = [*_KEYS, "published_generations", "published_segregation"]
    return pd.DataFrame(rows, columns=columns)


def _t_test_row(study: Study, name: str, baseline: str, a: float) -> dict[str, Any]:
    ours = study.settled(GENERATIONS, name, a)
    theirs = study.settled(GENERATIONS, baseline, a)
    by_landscape = welch_test(
        study.by_run(GENERATIONS, name, a),
        study.by_run(GENERATIONS, baseline, a),
        "less",
    )
    row = {
        "distribution": name,
        "a": a,
        "difference": ours.mean() - theirs.mean(),
        "p": welch_test(ours, theirs, "less").p_value,
        "landscapes": (by_landscape.p_value <= SIGNIFICANCE).sum(),
    }
    for column in _SOCIAL_MEASURES:
        ours = study.run_means(column, name, a)
        theirs = study.run_means(column, baseline, a)
        row[column] = ours.mean() - theirs.mean()
        row[f"{column}_p"] = welch_test(ours, theirs).p_value
    return row


def t_tests(study: Study, baseline: str) -> pd.DataFrame:
    """Every other distribution against `baseline`.

    The tests are one-tailed for fewer generations, and two-tailed for the rest.
    """
    others = [name for name in study.distributions if name != baseline]
    cases = itertools.product(study.a_values, others)
    return pd.DataFrame(_t_test_row(study, name, baseline, a) for a, name in cases)
