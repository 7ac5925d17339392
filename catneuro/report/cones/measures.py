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

# Generations to solution are means of the legible cells for landscapes 21 to 50 in
# Waris's Tables 8-1 to 8-4.
# Segregation is his Table 8-5.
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
        return (
            self.part(table, distribution, a)[column]
            .to_numpy(float)
            .reshape(self.plan["runs"], -1)
        )

    def settled(self, column: str, distribution: str, a: float) -> np.ndarray:
        """Each run's mean over the landscapes that count."""
        return self.by_run(column, distribution, a)[:, self.settled_from - 1 :].mean(1)

    def importance(self, distribution: str, a: float) -> pd.DataFrame:
        """The communities that were seen, by falling mean PageRank."""
        grouped = self.part("communities", distribution, a).groupby(
            ["community", "exploration", "category"]
        )
        means = grouped.importance.mean().reset_index().query("importance > 0")
        return means.sort_values("importance", ascending=False, ignore_index=True)

    @cached_property
    def flow_changes(self) -> pd.DataFrame:
        """How each of the nine arcs between categories changes from one A to the next."""
        rows = []
        for name, (low, high) in itertools.product(
            self.distributions, itertools.pairwise(self.a_values)
        ):
            before, after = (
                self.by_run("share", name, a, "flows") for a in (low, high)
            )
            arcs = self.part("flows", name, low).itertuples()
            for arc, change, p in zip(
                arcs,
                (after - before).mean(0),
                welch_test(after, before).p_value,
                strict=False,
            ):
                rows.append(
                    (
                        name,
                        low,
                        high,
                        arc.origin,
                        arc.destination,
                        change,
                        p,
                        p <= SIGNIFICANCE,
                    )
                )
        columns = [
            "distribution",
            "from_a",
            "to_a",
            "origin",
            "destination",
            "change",
            "p",
            "significant",
        ]
        return pd.DataFrame(rows, columns=columns)

    @cached_property
    def net_flow(self) -> pd.DataFrame:
        """Listing 7-2: the significant changes of the arcs into a category, less those
        of the arcs out of it.
        """
        rows = []
        for key, arcs in self.flow_changes.groupby(
            ["distribution", "from_a", "to_a"], sort=False
        ):
            for category in CATEGORIES:
                direction = (arcs.destination == category).astype(int) - (
                    arcs.origin == category
                )
                rows.append(
                    (*key, category, (arcs.change * arcs.significant * direction).sum())
                )
        return pd.DataFrame(
            rows, columns=["distribution", "from_a", "to_a", "category", "net_flow"]
        )


def summary(study: Study) -> pd.DataFrame:
    """A row for each A and distribution.

    `margin` is half the 95% interval of generations to solution.
    """
    rows = []
    costs = (
        GENERATIONS,
        "evaluations_to_solution",
        "strict_generations_to_solution",
        "solved",
    )
    for a, name in itertools.product(study.a_values, study.distributions):
        interval = mean_interval(study.settled(GENERATIONS, name, a))
        balance = study.importance(name, a).groupby("category").importance.sum()
        rows.append(
            {"distribution": name, "a": a}
            | {column: study.settled(column, name, a).mean() for column in costs}
            | {"margin": interval.high - interval.mean}
            | {
                column: study.by_run(column, name, a).mean()
                for column in ("segregation", "diffusion")
            }
            | {category: balance.get(category, 0.0) for category in CATEGORIES}
        )
    return pd.DataFrame(rows)


def published() -> pd.DataFrame:
    rows = [
        (name, *row)
        for name, columns in _PUBLISHED.items()
        for row in zip(_PUBLISHED_A, *columns, strict=True)
    ]
    return pd.DataFrame(
        rows, columns=[*_KEYS, "published_generations", "published_segregation"]
    )


def t_tests(study: Study, baseline: str) -> pd.DataFrame:
    """Every other distribution against `baseline`: one-tailed for fewer generations,
    two-tailed for the rest.
    """
    rows = []
    for a, name in itertools.product(
        study.a_values, [name for name in study.distributions if name != baseline]
    ):
        ours, theirs = (
            study.settled(GENERATIONS, which, a) for which in (name, baseline)
        )
        each = welch_test(
            study.by_run(GENERATIONS, name, a),
            study.by_run(GENERATIONS, baseline, a),
            "less",
        )
        row = {"distribution": name, "a": a, "difference": ours.mean() - theirs.mean()}
        row |= {
            "p": welch_test(ours, theirs, "less").p_value,
            "landscapes": (each.p_value <= SIGNIFICANCE).sum(),
        }
        for column in ("segregation", "diffusion"):
            ours, theirs = (
                study.by_run(column, which, a).mean(1) for which in (name, baseline)
            )
            row |= {
                column: ours.mean() - theirs.mean(),
                f"{column}_p": welch_test(ours, theirs).p_value,
            }
        rows.append(row)
    return pd.DataFrame(rows)
