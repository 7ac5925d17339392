"""Armstrong's conclusions, restated as checks on a run's results.

Each function maps the wording of a check to whether it holds: once, or in each of
several cases.
"""

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

from catneuro.report.truth_table.measures import TILE_COLUMNS
from catneuro.report.truth_table.results import CONDITION, GOOD_PAYOFF, Results

SIGNIFICANT = 95
NEUTRAL_PAYOFF = 3

Checks = dict[str, ArrayLike]


def thresholds_matter(results: Results) -> Checks:
    payoffs = results.all.pivot(index="thresholds", columns=CONDITION, values="payoff")
    p_value = stats.friedmanchisquare(*payoffs.to_numpy()).pvalue
    low, high = results.settings.mean_payoff.agg(["min", "max"])
    check = (
        f"Mean Payoff runs from {low:.1f} to {high:.1f}, and Friedman's test gives"
        " p < 0.01"
    )
    return {check: p_value < 0.01}


def equal_and_moderate_is_best(results: Results) -> Checks:
    table = results.settings
    hers = table.eval("support == withdrawal == independence and 70 <= support <= 80")
    always_good = f"Such settings keep Payoff above {GOOD_PAYOFF} in every condition"
    return {
        always_good: table.is_good[hers],
        f"One of them ranks first (the first is {table.thresholds[0]})": hers[0],
    }


def high_and_low_is_neutral(results: Results) -> Checks:
    return {
        f"Payoff is within {NEUTRAL_PAYOFF} of 0": (
            results.all.payoff[results.is_neutral].abs() < NEUTRAL_PAYOFF
        )
    }


def early_gain_is_lost(results: Results) -> Checks:
    is_good = results.all.thresholds.isin(results.settings.query("is_good").thresholds)
    tiles = results.all.loc[~is_good & ~results.is_neutral, TILE_COLUMNS]
    return {
        "Ahead at the first tenth": tiles.iloc[:, 0] >= SIGNIFICANT,
        "Behind at some tenth of the second half": (
            tiles.iloc[:, 5:].min(axis=1) <= -SIGNIFICANT
        ),
    }


def independence_hurts(results: Results) -> Checks:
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


def advantage_helps(results: Results) -> Checks:
    payoffs = results.all.pivot_table(
        "payoff", ["thresholds", "collection_length"], "advantage"
    )
    rises = payoffs.diff(axis=1).iloc[:, 1:] > 0
    return {
        "Payoff rises at the step to state 1": rises.iloc[:, -1],
        "It rises at the steps among the other states": rises.iloc[:, :-1],
    }


def fewer_random(results: Results) -> Checks:
    return {
        "Her strong setting makes fewer random responses": (
            results.strong.random_confidence <= -SIGNIFICANT
        )
    }


def few_followers_suffice(results: Results) -> Checks:
    few = results.strong[results.strong.followers < 0.1 * results.strong.inputs]
    return {
        "Her strong setting is ahead where under a tenth are followers": (
            few.score_confidence >= SIGNIFICANT
        ),
        "Its Payoff there is a point or more above the control's, which has none": (
            few.payoff >= few.control_payoff + 1
        ),
    }


def support_70_is_best(results: Results) -> Checks:
    best = results.settings.groupby("support").least_payoff.mean().idxmax()
    check = (
        f"Its settings have the highest least Payoff on average (support {best:g} does)"
    )
    return {check: best == 70}


def support_90_is_strong(results: Results) -> Checks:
    return {
        f"Payoff is above {GOOD_PAYOFF}": (
            results.all.query("support == 90").payoff > GOOD_PAYOFF
        )
    }


def worst_is_standard(results: Results) -> Checks:
    worst = results.settings.thresholds[results.settings.mean_payoff.idxmin()]
    confidence = results.all.score_confidence[results.all.thresholds == worst]
    return {
        f"The setting of least mean Payoff, {worst}, is neither ahead nor behind": (
            confidence.abs() < SIGNIFICANT
        )
    }


def high_support_low_independence_is_worst(results: Results) -> Checks:
    hers = results.settings.eval("support == 99.99 and independence == 50")
    return {
        "Such settings are in the bottom quarter by mean Payoff": (
            results.settings.mean_payoff.rank(pct=True)[hers] <= 0.25
        )
    }


def highest_thresholds_plateau(results: Results) -> Checks:
    treatment = results.all.query("featured and dependence == 99.99").treatment.item()
    score = results.curves.score[results.curves.treatment == treatment].to_numpy()
    # Every automaton's curve is flat at first, so only a lull after the first quarter
    # of the rise counts.
    quarter = score[0] + (score[-1] - score[0]) / 4
    gains = np.diff(score[np.argmax(score >= quarter) :])
    before = np.maximum.accumulate(gains)
    after = np.maximum.accumulate(gains[::-1])[::-1]
    is_lull = (gains < np.minimum(before, after) / 2) & (after > 0.5)
    check = (
        "Midway through her example the score's rise halves, then doubles to over half"
        " a point a test"
    )
    return {check: is_lull.any()}


def in_quarter(results: Results, which: str, is_top: bool) -> Checks:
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


def ahead_at_no_expense(results: Results) -> Checks:
    return {
        "Her strong setting is ahead": results.strong.score_confidence >= SIGNIFICANT,
        "It does not finish later": results.strong.expense_confidence < SIGNIFICANT,
    }


def known_tactics_matter_most(results: Results) -> Checks:
    causes = ["moved_to_tactic", "moved", "new_tactics"]
    holds = []
    for _, group in results.strong.groupby("collection_length"):
        link = group[causes].corrwith(group.payoff)
        holds.append(link.moved_to_tactic > max(abs(link.moved), abs(link.new_tactics)))
    check = (
        "At a given length, her strong setting's Payoff correlates most with the"
        " targets moved to a known tactic"
    )
    return {check: holds}


def less_random_is_better(results: Results) -> Checks:
    fewer = results.all[results.all.random_confidence <= -SIGNIFICANT]
    return {
        "A treatment with fewer random responses is ahead": (
            fewer.score_confidence >= SIGNIFICANT
        )
    }
