"""Tests between the arms, and verdicts on the hypotheses of Waris's 9.7 and 10.6."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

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
# Each hypothesis's claim, and the dissertation's verdict on it.
CLAIMS = {
    "9-1": ("Cooperative distribution yields more versatile models", "holds"),
    "9-2": ("Cooperative distribution sustains longer searches", "does not hold"),
    "9-3": ("Longer searches produce larger models", "holds for stag-hunt only"),
    "9-4": ("Cooperative distribution gives a lower loss", "holds"),
    "9-5": ("Cooperative distribution gains more against a stronger opponent", "holds"),
}
UNTESTED = "not tested"


class Finding(NamedTuple):
    """An estimate with its 95% interval, and its two-sided p. NaN is not known."""

    estimate: float = np.nan
    low: float = np.nan
    high: float = np.nan
    effect_size: float = np.nan
    p: float = np.nan


class _Test(NamedTuple):
    """One test of a hypothesis."""

    hypothesis: str
    measure: str
    predicted_sign: int
    finding: Finding


def holm(p_values: pd.Series) -> pd.Series:
    """Holm's adjustment, which bounds the chance of any false finding among them.

    NaN is a test that was not made.
    """
    rising = p_values.dropna().sort_values()
    adjusted = (rising * np.arange(len(rising), 0, -1)).cummax().clip(upper=1)
    return adjusted.reindex(p_values.index)


def _paired(first: np.ndarray, second: np.ndarray) -> Finding:
    """Runs of one number share their seed, so the test is of their differences."""
    differences = first - second
    mean, low, high = mean_interval(differences)
    p = welch_test(differences, np.zeros(len(differences))).p_value
    return Finding(mean, low, high, effect_size(first, second), p)


def _difference(study: Study, first: str, second: str, measure: str) -> Finding:
    return _paired(study.of(first, measure), study.of(second, measure))


def _correlation(first: np.ndarray, second: np.ndarray) -> Finding:
    if len(first) < 4 or not (np.ptp(first) and np.ptp(second)):
        return Finding()
    result = pearsonr(first, second)
    low, high = result.confidence_interval()
    return Finding(result.statistic, low, high, p=result.pvalue)


def tests(study: Study) -> pd.DataFrame:
    """The first arm less each other one.

    The winners' losses are one family of tests, and the properties another.
    """
    first, *others = study.arms
    rows = []
    for measure, other in itertools.product(LOSSES | PROPERTIES, others):
        rows.append(
            {
                "family": "losses" if measure in LOSSES else "properties",
                "measure": (LOSSES | PROPERTIES)[measure],
                "arm": first,
                "against": other,
                **_difference(study, first, other, measure)._asdict(),
            }
        )
    frame = pd.DataFrame(rows)
    return frame.assign(adjusted_p=frame.groupby("family").p.transform(holm))


def clearly_lower(study: Study) -> set[tuple[str, str]]:
    """The pairs of arms of which the first has clearly the lower test loss.

    All pairs are one family of tests, since any arm might have come out on top.
    """
    pairs = list(itertools.combinations(study.arms, 2))
    findings = [_difference(study, *pair, "test_loss") for pair in pairs]
    adjusted = holm(pd.Series([finding.p for finding in findings], dtype=float))
    lower = set()
    for (first, second), finding, p in zip(pairs, findings, adjusted, strict=True):
        if p < LEVEL:
            lower.add((first, second) if finding.estimate < 0 else (second, first))
    return lower


def _hypothesis_tests(
    study: Study, cooperative: str, competitive: str
) -> Iterator[_Test]:
    """The tests of the hypotheses, on the two arms of those names."""

    def difference(measure: str) -> Finding:
        return _difference(study, cooperative, competitive, measure)

    def gain(arm: str) -> np.ndarray:
        on_strong = study.of(arm, f"hits_landed against {STRONG}")
        return on_strong - study.of(arm, f"hits_landed against {WEAK}")

    if "play" in study.tables:
        versatility = {
            "combo_hits": "Hits in combos a round",
            "combo_variety": "Variety of combos",
        }
        for name, title in versatility.items():
            finding = difference(f"{name} against {STRONG}")
            yield _Test("9-1", f"{title}, against {STRONG}", 1, finding)
    yield _Test("9-2", PROPERTIES["discovery"], 1, difference("discovery"))
    for arm, name in ((cooperative, COOPERATIVE), (competitive, COMPETITIVE)):
        title = f"Correlation of generations to discovery with nodes, under {name}"
        finding = _correlation(study.of(arm, "discovery"), study.of(arm, "nodes"))
        yield _Test("9-3", title, 1, finding)
    for name, title in LOSSES.items():
        yield _Test("9-4", title, -1, difference(name))
    if "play" in study.tables:
        title = f"Hits landed on {STRONG} less those on {WEAK}"
        yield _Test("9-5", title, 1, _paired(gain(cooperative), gain(competitive)))


def evidence(study: Study) -> pd.DataFrame:
    """A row for each test, in each variant that has both distributions.

    A variant's tests are one family.
    """
    variants: dict[str, dict[str, str]] = {}
    for arm in study.plan["arms"]:
        variants.setdefault(arm["variant"], {})[arm["distribution"]] = arm["name"]
    rows = []
    for variant, arms in variants.items():
        if COOPERATIVE in arms and COMPETITIVE in arms:
            for *about, finding in _hypothesis_tests(
                study, arms[COOPERATIVE], arms[COMPETITIVE]
            ):
                rows.append((variant, *about, *finding))
    columns = ["variant", "hypothesis", "measure", "predicted_sign", *Finding._fields]
    frame = pd.DataFrame(rows, columns=columns)
    return frame.assign(adjusted_p=frame.groupby("variant").p.transform(holm))


def _verdict(rows: pd.DataFrame) -> str:
    rows = rows.dropna(subset="adjusted_p")
    if rows.empty:
        return UNTESTED
    is_clear = rows.adjusted_p < LEVEL
    agreement = rows.estimate * rows.predicted_sign
    supports = is_clear & (agreement > 0)
    if (is_clear & (agreement < 0)).any():
        return "mixed" if supports.any() else "contradicted"
    if supports.all():
        return "supported"
    return "partly supported" if supports.any() else "not supported"


def verdicts(evidence: pd.DataFrame) -> pd.DataFrame:
    """A row for each hypothesis in each variant."""
    rows = []
    for variant, tested in evidence.groupby("variant", sort=False):
        for number, (claim, published) in CLAIMS.items():
            verdict = _verdict(tested[tested.hypothesis == number])
            rows.append((variant, number, claim, published, verdict))
    columns = ["variant", "hypothesis", "claim", "published", "verdict"]
    return pd.DataFrame(rows, columns=columns)
