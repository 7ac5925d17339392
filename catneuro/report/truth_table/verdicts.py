"""Armstrong's conclusions, numbered as in her section 5.8, and the verdict on each."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

from catneuro.report.truth_table import checks
from catneuro.report.truth_table.checks import Checks
from catneuro.report.truth_table.results import Results

RULE = (
    "A conclusion is reproduced if each of its checks holds in nine cases of ten, and"
    " reproduced in part if some check holds in half. Ahead, behind and fewer mean with"
    " 95% confidence. The checks are our reading of her words."
)


class Conclusion(NamedTuple):
    """One conclusion. If it `needs_grid`, only a run of many settings can test it."""

    number: str
    claim: str
    checks: Callable[[Results], Checks]
    needs_grid: bool = True


_MATTER = "The thresholds change how it learns."
_ADVANTAGE = "The more inputs share a target, the better it does."
_LESS_RANDOM = Conclusion(
    "10",
    "Fewer random responses bring better scores.",
    checks.less_random_is_better,
    needs_grid=False,
)

_ONE_TARGET = (
    Conclusion("1", _MATTER, checks.thresholds_matter, needs_grid=False),
    Conclusion(
        "1a",
        "Support, withdrawal and independence are best equal, at 70 to 80.",
        checks.equal_and_moderate_is_best,
    ),
    Conclusion(
        "1b",
        "With support and withdrawal above 90 and the others at most 55, it acts as"
        " Standard.",
        checks.high_and_low_is_neutral,
        needs_grid=False,
    ),
    Conclusion(
        "1c",
        "The remaining settings lead early and fall behind later.",
        checks.early_gain_is_lost,
    ),
    Conclusion(
        "1d", "It does better without the independent role.", checks.independence_hurts
    ),
    Conclusion("2", _ADVANTAGE, checks.advantage_helps, needs_grid=False),
    Conclusion(
        "3",
        "Good thresholds cut the random responses.",
        checks.fewer_random,
        needs_grid=False,
    ),
    Conclusion(
        "4",
        "A few followers are enough for a clear gain.",
        checks.few_followers_suffice,
        needs_grid=False,
    ),
    _LESS_RANDOM,
)
_TWO_TARGETS = (
    Conclusion("5", _MATTER, checks.thresholds_matter, needs_grid=False),
    Conclusion("5a", "Support is best at 70.", checks.support_70_is_best),
    Conclusion("5b", "Support at 90 is strong too.", checks.support_90_is_strong),
    Conclusion(
        "5c",
        "At its worst it cannot be told from Standard.",
        checks.worst_is_standard,
        needs_grid=False,
    ),
    Conclusion(
        "5d",
        "It is worst with support at 99.99 and independence at 50.",
        checks.high_support_low_independence_is_worst,
    ),
    Conclusion(
        "5e",
        "With all four at 99.99, learning stalls for a while.",
        checks.highest_thresholds_plateau,
        needs_grid=False,
    ),
    Conclusion("6", _ADVANTAGE, checks.advantage_helps, needs_grid=False),
    _LESS_RANDOM,
)
_SWITCHING = (
    Conclusion("7", _MATTER, checks.thresholds_matter, needs_grid=False),
    Conclusion(
        "7a",
        "It is best with withdrawal at 90, and support and independence equal at 90"
        " to 98.",
        lambda results: checks.in_quarter(
            results,
            "withdrawal == 90 and 90 <= support == independence <= 98",
            is_top=True,
        ),
    ),
    Conclusion(
        "7b",
        "It is worst with support at 99.99 and withdrawal at 50.",
        lambda results: checks.in_quarter(
            results, "support == 99.99 and withdrawal == 50", is_top=False
        ),
    ),
    Conclusion(
        "8",
        "At its best it recovers better in every condition, at no Expense.",
        checks.ahead_at_no_expense,
        needs_grid=False,
    ),
    Conclusion(
        "9",
        "Recovery depends most on how many inputs can use a known tactic.",
        checks.known_tactics_matter_most,
        needs_grid=False,
    ),
    _LESS_RANDOM,
)


def _evidence(check: str, holds: np.ndarray) -> str:
    if holds.ndim:
        return f"{check}: {holds.sum():,} of {holds.size:,}."
    return f"{check}: {'yes' if holds else 'no'}."


def judge(outcomes: Checks) -> tuple[str, str]:
    """The verdict by `RULE`, and the evidence in words."""
    cases = {check: np.asarray(holds, bool) for check, holds in outcomes.items()}
    shares = [holds.mean() for holds in cases.values() if holds.size]
    evidence = " ".join(_evidence(check, holds) for check, holds in cases.items())
    if len(shares) < len(cases):
        return "no cases", evidence
    if min(shares) >= 0.9:
        return "reproduced", evidence
    if max(shares) >= 0.5:
        return "in part", evidence
    return "not reproduced", evidence


def _conclusions_about(game: pd.Series) -> tuple[Conclusion, ...]:
    if game.switching:
        return _SWITCHING
    return _TWO_TARGETS if game.targets == 2 else _ONE_TARGET


def verdicts(results: Results) -> pd.DataFrame:
    """A row for each conclusion that this experiment can test."""
    rows = []
    for conclusion in _conclusions_about(results.all.iloc[0]):
        if results.has_grid or not conclusion.needs_grid:
            verdict, evidence = judge(conclusion.checks(results))
            rows.append((conclusion.number, conclusion.claim, verdict, evidence))
    return pd.DataFrame(rows, columns=["conclusion", "claim", "verdict", "evidence"])
