"""Tests between the arms, and the verdicts on hypotheses 9-1 to 9-5 (Waris 9.7 and
10.6).
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import pearsonr

from catneuro.report.compare.measures import (
    COMPETITIVE,
    COOPERATIVE,
    LOSSES,
    PROPERTIES,
    STRONG,
    WEAK,
    Study,
)
from catneuro.report.statistics import effect_size, mean_interval, welch_test

LEVEL = 0.05
CLAIMS = {
    "9-1": ("Cooperative distribution yields more versatile models", "holds"),
    "9-2": ("Cooperative distribution sustains longer searches", "does not hold"),
    "9-3": ("Longer searches produce larger models", "holds for stag-hunt only"),
    "9-4": ("Cooperative distribution gives a lower loss", "holds"),
    "9-5": ("Cooperative distribution gains more against a stronger opponent", "holds"),
}
UNTESTED = "not tested"

_FIGURES = ["estimate", "low", "high", "effect_size", "p"]


def holm(p_values: pd.Series) -> pd.Series:
    """Holm's adjustment, which bounds the chance of any false finding among them.

    NaN is a test that was not made.
    """
    rising = p_values.dropna().sort_values()
    return (
        (rising * np.arange(len(rising), 0, -1))
        .cummax()
        .clip(upper=1)
        .reindex(p_values.index)
    )


def _paired(first: np.ndarray, second: np.ndarray) -> dict[str, float]:
    """Runs of one number share their seed, so the test is of their differences."""
    p = welch_test(first - second, np.zeros(len(first))).p_value
    return dict(
        zip(
            _FIGURES,
            (*mean_interval(first - second), effect_size(first, second), p),
            strict=True,
        )
    )


def _correlation(first: np.ndarray, second: np.ndarray) -> dict[str, float]:
    if len(first) < 4 or not (np.ptp(first) and np.ptp(second)):
        return dict.fromkeys(_FIGURES, np.nan)
    result = pearsonr(first, second)
    return dict(
        zip(
            _FIGURES,
            (result.statistic, *result.confidence_interval(), np.nan, result.pvalue),
            strict=True,
        )
    )


def tests(study: Study) -> pd.DataFrame:
    """The first arm less each other one.

    The winners' losses are one family of tests, and the properties another.
    """
    first, *others = study.arms
    rows = [
        {
            "family": "losses" if name in LOSSES else "properties",
            "measure": label,
            "arm": first,
            "against": other,
        }
        | _paired(study.of(first, name), study.of(other, name))
        for name, label in (LOSSES | PROPERTIES).items()
        for other in others
    ]
    frame = pd.DataFrame(rows)
    return frame.assign(adjusted_p=frame.groupby("family").p.transform(holm))


def _measures(
    study: Study, ours: str, theirs: str
) -> Iterator[tuple[str, str, int, dict[str, float]]]:
    """Each test's hypothesis, its measure, the sign that the hypothesis predicts, and
    its figures.
    """

    def difference(measure: str) -> dict[str, float]:
        return _paired(study.of(ours, measure), study.of(theirs, measure))

    def gain(arm: str) -> np.ndarray:
        return study.of(arm, f"hits_landed against {STRONG}") - study.of(
            arm, f"hits_landed against {WEAK}"
        )

    if played := "play" in study.tables:
        yield (
            "9-1",
            f"Hits in combos a round, against {STRONG}",
            1,
            difference(f"combo_hits against {STRONG}"),
        )
        yield (
            "9-1",
            f"Variety of combos, against {STRONG}",
            1,
            difference(f"combo_variety against {STRONG}"),
        )
    yield "9-2", PROPERTIES["discovery"], 1, difference("discovery")
    for arm, name in ((ours, COOPERATIVE), (theirs, COMPETITIVE)):
        figures = _correlation(study.of(arm, "discovery"), study.of(arm, "nodes"))
        yield (
            "9-3",
            f"Correlation of generations to discovery with nodes, under {name}",
            1,
            figures,
        )
    for name, label in LOSSES.items():
        yield "9-4", label, -1, difference(name)
    if played:
        yield (
            "9-5",
            f"Hits landed on {STRONG} less those on {WEAK}",
            1,
            _paired(gain(ours), gain(theirs)),
        )


def evidence(study: Study) -> pd.DataFrame:
    """A row for each test, in each variant that has both distributions.

    A variant's tests are one family.
    """
    arms = {
        (arm["variant"], arm["distribution"]): arm["name"] for arm in study.plan["arms"]
    }
    rows: list[dict[str, Any]] = [
        {
            "variant": variant,
            "hypothesis": hypothesis,
            "measure": measure,
            "predicted_sign": sign,
        }
        | figures
        for (variant, distribution), ours in arms.items()
        if distribution == COOPERATIVE and (variant, COMPETITIVE) in arms
        for hypothesis, measure, sign, figures in _measures(
            study, ours, arms[variant, COMPETITIVE]
        )
    ]
    frame = pd.DataFrame(
        rows, columns=["variant", "hypothesis", "measure", "predicted_sign", *_FIGURES]
    )
    return frame.assign(adjusted_p=frame.groupby("variant").p.transform(holm))


def _verdict(rows: pd.DataFrame) -> str:
    rows = rows.dropna(subset="adjusted_p")
    signs = set(
        np.sign(rows.estimate) * rows.predicted_sign * (rows.adjusted_p < LEVEL)
    )
    if -1 in signs:
        return "mixed" if 1 in signs else "contradicted"
    if 1 in signs:
        return "partly supported" if 0 in signs else "supported"
    return "not supported" if signs else UNTESTED


def verdicts(evidence: pd.DataFrame) -> pd.DataFrame:
    rows = [
        (
            variant,
            number,
            claim,
            published,
            _verdict(tested[tested.hypothesis == number]),
        )
        for variant, tested in evidence.groupby("variant", sort=False)
        for number, (claim, published) in CLAIMS.items()
    ]
    return pd.DataFrame(
        rows, columns=["variant", "hypothesis", "claim", "published", "verdict"]
    )
