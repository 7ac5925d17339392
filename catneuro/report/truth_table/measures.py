"""Armstrong's measures of a Tactic-Based automaton against a Standard one (3.6).

A confidence is that of a two-sided Welch test, in percent. It is positive where the
Tactic-Based mean is the higher.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from catneuro.report.statistics import mean_interval, welch_test

TILES = tuple(range(10, 101, 10))
TILE_COLUMNS = [f"advantage_{tile}" for tile in TILES]


class Runs(NamedTuple):
    """One treatment's automata."""

    tests: Mapping[str, NDArray[np.float64]]  # each measure, as automata by test points
    terminations: NDArray[np.int64]  # the contests that each took
    interval: int  # contests between test points

    @property
    def last_point(self) -> int:
        """The test point nearest to the mean termination."""
        return round(self.terminations.mean() / self.interval)


def _signed_confidence(first: ArrayLike, second: ArrayLike) -> Any:
    statistic, p_value = welch_test(first, second)
    return 100 * np.sign(statistic) * (1 - p_value)


def compare(tactic: Runs, standard: Runs) -> dict[str, float]:
    """Payoff, Expense, n-tile advantage and confidences, to the first termination."""
    first = min(tactic.last_point, standard.last_point)
    points = slice(first + 1)
    score = tactic.tests["score"][:, points]
    standard_score = standard.tests["score"][:, points]
    random = tactic.tests["random"][:, points].mean(axis=1)
    standard_random = standard.tests["random"][:, points].mean(axis=1)
    confidence = _signed_confidence(score, standard_score)
    lead = score.mean(axis=0) - standard_score.mean(axis=0)
    benefit = np.abs(confidence) / 100 * lead
    return {
        "payoff": float(benefit.mean()),
        "expense": (tactic.last_point - standard.last_point) * tactic.interval,
        "score_confidence": float(
            _signed_confidence(score.mean(axis=1), standard_score.mean(axis=1))
        ),
        "expense_confidence": float(
            _signed_confidence(tactic.terminations, standard.terminations)
        ),
        "random": float(random.mean()),
        "standard_random": float(standard_random.mean()),
        "random_confidence": float(_signed_confidence(random, standard_random)),
        "followers": float(tactic.tests["follower"][:, points].mean()),
        **{
            name: float(confidence[round(first * tile / 100)])
            for name, tile in zip(TILE_COLUMNS, TILES, strict=True)
        },
    }


def curves(runs: Runs) -> dict[str, NDArray[Any]]:
    """Each measure's mean until the slowest automaton has finished.

    The score and the share of random responses also get 95% intervals.
    """
    points = runs.terminations.max() // runs.interval + 1
    columns = {
        name: values[:, :points].mean(axis=0) for name, values in runs.tests.items()
    }
    for name in "score", "random":
        interval = mean_interval(runs.tests[name][:, :points])
        columns[f"{name}_low"] = interval.low
        columns[f"{name}_high"] = interval.high
    contest = np.arange(points, dtype=np.int32) * runs.interval
    return {
        "contest": contest,
        **{name: values.astype(np.float32) for name, values in columns.items()},
    }
