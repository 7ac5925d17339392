"""Armstrong's conclusions, numbered as in her section 5.8, each held against a run's
results.

A conclusion is restated as one or more checks, each of which is true or false in a
number of cases.
"""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import stats

from catneuro.report.truth_table.measures import TILE_COLUMNS

THRESHOLDS = ["support", "withdrawal", "independence", "dependence"]
CONDITION = ["collection_length", "state"]

SIGNIFICANT = 95
GOOD_PAYOFF = 10
NEUTRAL_PAYOFF = 3
RULE = (
    "A conclusion is reproduced if each of its checks holds in nine cases of ten, and"
    " reproduced in part if some check holds in half. Ahead, behind and fewer mean with"
    " 95% confidence. The checks are our reading of her words."
)

Checks = dict[str, ArrayLike]


class Results:
    """The views of a run that the checks share.

    A setting is one choice of the four thresholds.
    """

    def __init__(self, treatments: pd.DataFrame, curves: pd.DataFrame) -> None:
        self.curves = curves
        control = (
            treatments[treatments.learner == "control"]
            .set_index(["thresholds", *CONDITION])
            .payoff
        )
        tactic = treatments[treatments.learner == "tactic"]
        self.all = tactic.join(
            control.rename("control_payoff"), on=["thresholds", *CONDITION]
        )
        self.strong = self.all[self.all.case == "strong"]
        self.has_grid = bool((self.all.case == "").any())

    @cached_property
    def settings(self) -> pd.DataFrame:
        """A row for each setting, ranked as she ranks them: good Payoffs first, and
        then by the worst Expense.
        """
        table = self.all.groupby(["thresholds", *THRESHOLDS], as_index=False).agg(
            least_payoff=("payoff", "min"),
            mean_payoff=("payoff", "mean"),
            greatest_expense=("expense", "max"),
            mean_expense=("expense", "mean"),
        )
        table["is_good"] = table.least_payoff > GOOD_PAYOFF
        order = {"is_good": False, "greatest_expense": True, "mean_payoff": False}
        return table.sort_values(
            list(order), ascending=list(order.values()), ignore_index=True
        )

    @cached_property
    def is_neutral(self) -> pd.Series:
        return (self.all.withdrawal > 90) & (self.all.independence <= 55)


def _thresholds_matter(results: Results) -> Checks:
    payoffs = results.all.pivot(index="thresholds", columns=CONDITION, values="payoff")
    p_value = stats.friedmanchisquare(*payoffs.to_numpy()).pvalue
    low, high = results.settings.mean_payoff.agg(["min", "max"])
    return {
        f"Mean Payoff runs from {low:.1f} to {high:.1f}, and Friedman's test gives p < 0.01": (
            p_value < 0.01
        )
    }


def _equal_and_moderate_is_best(results: Results) -> Checks:
    table = results.settings
    hers = table.eval("support == withdrawal == independence and 70 <= support <= 80")
    return {
        f"Such settings keep Payoff above {GOOD_PAYOFF} in every condition": table.is_good[
            hers
        ],
        f"One of them ranks first (the first is {table.thresholds[0]})": hers[0],
    }


def _high_and_low_is_neutral(results: Results) -> Checks:
    return {
        f"Payoff is within {NEUTRAL_PAYOFF} of 0": (
            results.all.payoff[results.is_neutral].abs() < NEUTRAL_PAYOFF
        )
    }


def _early_gain_is_lost(results: Results) -> Checks:
    is_good = results.all.thresholds.isin(results.settings.query("is_good").thresholds)
    tiles = results.all.loc[~is_good & ~results.is_neutral, TILE_COLUMNS]
    return {
        "Ahead at the first tenth": tiles.iloc[:, 0] >= SIGNIFICANT,
        "Behind at some tenth of the second half": (
            tiles.iloc[:, 5:].min(axis=1) <= -SIGNIFICANT
        ),
    }


def _independence_hurts(results: Results) -> Checks:
    without = results.all.query("independence == support")
    with_role = results.all.query("independence < support")
    pairs = without.merge(
        with_role,
        on=["support", "withdrawal", "dependence", *CONDITION],
        suffixes=("", "_lower"),
    )
    return {
        "Payoff is higher than with a lower independence threshold": (
            pairs.payoff > pairs.payoff_lower
        )
    }


def _advantage_helps(results: Results) -> Checks:
    payoffs = results.all.pivot_table(
        "payoff", ["thresholds", "collection_length"], "advantage"
    )
    rises = payoffs.diff(axis=1).iloc[:, 1:] > 0
    return {
        "Payoff rises at the step to state 1": rises.iloc[:, -1],
        "It rises at the steps among the other states": rises.iloc[:, :-1],
    }


def _fewer_random(results: Results) -> Checks:
    return {
        "Her strong setting makes fewer random responses": (
            results.strong.random_confidence <= -SIGNIFICANT
        )
    }


def _few_followers_suffice(results: Results) -> Checks:
    few = results.strong[results.strong.followers < 0.1 * results.strong.inputs]
    return {
        "Her strong setting is ahead where under a tenth are followers": (
            few.score_confidence >= SIGNIFICANT
        ),
        "Its Payoff there is a point or more above the control's, which has none": (
            few.payoff >= few.control_payoff + 1
        ),
    }


def _support_70_is_best(results: Results) -> Checks:
    best = results.settings.groupby("support").least_payoff.mean().idxmax()
    return {
        f"Its settings have the highest least Payoff on average (support {best:g} does)": (
            best == 70
        )
    }


def _support_90_is_strong(results: Results) -> Checks:
    return {
        f"Payoff is above {GOOD_PAYOFF}": (
            results.all.query("support == 90").payoff > GOOD_PAYOFF
        )
    }


def _worst_is_standard(results: Results) -> Checks:
    worst = results.settings.thresholds[results.settings.mean_payoff.idxmin()]
    confidence = results.all.score_confidence[results.all.thresholds == worst]
    return {
        f"The setting of least mean Payoff, {worst}, is neither ahead nor behind": (
            confidence.abs() < SIGNIFICANT
        )
    }


def _high_support_low_independence_is_worst(results: Results) -> Checks:
    hers = results.settings.eval("support == 99.99 and independence == 50")
    return {
        "Such settings are in the bottom quarter by mean Payoff": (
            results.settings.mean_payoff.rank(pct=True)[hers] <= 0.25
        )
    }


def _highest_thresholds_plateau(results: Results) -> Checks:
    treatment = results.all.query("featured and dependence == 99.99").treatment.item()
    score = results.curves.score[results.curves.treatment == treatment].to_numpy()
    # Every automaton's curve is flat at first, so only a lull after the first quarter
    # of the rise counts.
    gains = np.diff(score[np.argmax(score >= score[0] + (score[-1] - score[0]) / 4) :])
    before = np.maximum.accumulate(gains)
    after = np.maximum.accumulate(gains[::-1])[::-1]
    is_lull = (gains < np.minimum(before, after) / 2) & (after > 0.5)
    return {
        "Midway through her example the score's rise halves, then doubles to over half a point a test": is_lull.any()
    }


def _in_quarter(results: Results, which: str, is_top: bool) -> Checks:
    table = results.settings
    name = "top" if is_top else "bottom"
    hers = table.eval(which)
    return {
        f"Such settings are in the {name} quarter by mean Payoff": (
            table.mean_payoff.rank(pct=True, ascending=not is_top)[hers] <= 0.25
        ),
        "They are by greatest Expense": (
            table.greatest_expense.rank(pct=True, ascending=is_top)[hers] <= 0.25
        ),
    }


def _ahead_at_no_expense(results: Results) -> Checks:
    return {
        "Her strong setting is ahead": results.strong.score_confidence >= SIGNIFICANT,
        "It does not finish later": results.strong.expense_confidence < SIGNIFICANT,
    }


def _known_tactics_matter_most(results: Results) -> Checks:
    causes = ["moved_to_tactic", "moved", "new_tactics"]
    links = [
        group[causes].corrwith(group.payoff)
        for _, group in results.strong.groupby("collection_length")
    ]
    return {
        "At a given length, her strong setting's Payoff correlates most with the targets moved to a known tactic": [
            link.moved_to_tactic > max(abs(link.moved), abs(link.new_tactics))
            for link in links
        ]
    }


def _less_random_is_better(results: Results) -> Checks:
    fewer = results.all[results.all.random_confidence <= -SIGNIFICANT]
    return {
        "A treatment with fewer random responses is ahead": (
            fewer.score_confidence >= SIGNIFICANT
        )
    }


class Conclusion(NamedTuple):
    number: str
    claim: str
    checks: Callable[[Results], Checks]
    needs_grid: bool = True


_MATTER = "The thresholds change how it learns."
_ADVANTAGE = "The more inputs share a target, the better it does."
_LESS_RANDOM = Conclusion(
    "10", "Fewer random responses bring better scores.", _less_random_is_better, False
)

_ONE_TARGET = (
    Conclusion("1", _MATTER, _thresholds_matter, False),
    Conclusion(
        "1a",
        "Support, withdrawal and independence are best equal, at 70 to 80.",
        _equal_and_moderate_is_best,
    ),
    Conclusion(
        "1b",
        "With support and withdrawal above 90 and the others at most 55, it acts as"
        " Standard.",
        _high_and_low_is_neutral,
        False,
    ),
    Conclusion(
        "1c",
        "The remaining settings lead early and fall behind later.",
        _early_gain_is_lost,
    ),
    Conclusion(
        "1d", "It does better without the independent role.", _independence_hurts
    ),
    Conclusion("2", _ADVANTAGE, _advantage_helps, False),
    Conclusion("3", "Good thresholds cut the random responses.", _fewer_random, False),
    Conclusion(
        "4",
        "A few followers are enough for a clear gain.",
        _few_followers_suffice,
        False,
    ),
    _LESS_RANDOM,
)
_TWO_TARGETS = (
    Conclusion("5", _MATTER, _thresholds_matter, False),
    Conclusion("5a", "Support is best at 70.", _support_70_is_best),
    Conclusion("5b", "Support at 90 is strong too.", _support_90_is_strong),
    Conclusion(
        "5c", "At its worst it cannot be told from Standard.", _worst_is_standard, False
    ),
    Conclusion(
        "5d",
        "It is worst with support at 99.99 and independence at 50.",
        _high_support_low_independence_is_worst,
    ),
    Conclusion(
        "5e",
        "With all four at 99.99, learning stalls for a while.",
        _highest_thresholds_plateau,
        False,
    ),
    Conclusion("6", _ADVANTAGE, _advantage_helps, False),
    _LESS_RANDOM,
)
_SWITCHING = (
    Conclusion("7", _MATTER, _thresholds_matter, False),
    Conclusion(
        "7a",
        "It is best with withdrawal at 90, and support and independence equal at 90"
        " to 98.",
        lambda results: _in_quarter(
            results,
            "withdrawal == 90 and 90 <= support == independence <= 98",
            is_top=True,
        ),
    ),
    Conclusion(
        "7b",
        "It is worst with support at 99.99 and withdrawal at 50.",
        lambda results: _in_quarter(
            results, "support == 99.99 and withdrawal == 50", is_top=False
        ),
    ),
    Conclusion(
        "8",
        "At its best it recovers better in every condition, at no Expense.",
        _ahead_at_no_expense,
        False,
    ),
    Conclusion(
        "9",
        "Recovery depends most on how many inputs can use a known tactic.",
        _known_tactics_matter_most,
        False,
    ),
    _LESS_RANDOM,
)


def judge(checks: Checks) -> tuple[str, str]:
    """The verdict by RULE, and the evidence in words."""
    cases = {text: np.asarray(holds, bool) for text, holds in checks.items()}
    shares = [holds.mean() for holds in cases.values() if holds.size]
    evidence = " ".join(
        (
            f"{text}: {holds.sum():,} of {holds.size:,}."
            if holds.ndim
            else f"{text}: {'yes' if holds else 'no'}."
        )
        for text, holds in cases.items()
    )
    if len(shares) < len(cases):
        return "no cases", evidence
    return (
        "reproduced"
        if min(shares) >= 0.9
        else "in part"
        if max(shares) >= 0.5
        else "not reproduced"
    ), evidence


def verdicts(results: Results) -> pd.DataFrame:
    """A row for each conclusion that this experiment can speak to."""
    game = results.all.iloc[0]
    conclusions = (
        _SWITCHING
        if game.switching
        else _TWO_TARGETS
        if game.targets == 2
        else _ONE_TARGET
    )
    rows = [
        (number, claim, *judge(checks(results)))
        for number, claim, checks, needs_grid in conclusions
        if results.has_grid or not needs_grid
    ]
    return pd.DataFrame(rows, columns=["conclusion", "claim", "verdict", "evidence"])


def published(results: Results) -> pd.DataFrame:
    """The only two Payoffs and Expenses in her text (5.3.2.1, 5.3.2.3) beside ours,
    where this run has them.
    """
    hers = pd.DataFrame(
        {
            "state": [1, 3],
            "collection_length": [6, 12],
            "her_payoff": [81.7, 11.6],
            "her_expense": [-26_500, 5_500],
        }
    )
    as_published = (
        "thresholds == '70,70,70,70' and targets == 1 and not switching and not"
        " adaptive and anticipation == 'counted' and compensation_threshold == 50"
    )
    table = hers.merge(results.all.query(as_published), on=CONDITION)
    table["payoff_agrees"] = (table.payoff - table.her_payoff).abs() <= 3
    table["expense_agrees"] = (table.expense / table.her_expense - 1).abs() <= 0.2
    return table
