"""The views of a run's treatments that its checks, pictures and page share."""

from functools import cached_property

import pandas as pd

THRESHOLDS = ["support", "withdrawal", "independence", "dependence"]
CONDITION = ["collection_length", "state"]
GOOD_PAYOFF = 10


class Results:
    """The Tactic-Based treatments of a run, each with its control's Payoff.

    A setting is one choice of the four thresholds. `strong` has the treatments at
    Armstrong's strong setting, and `has_grid` says whether the run tried settings
    beyond her named ones.
    """

    def __init__(self, treatments: pd.DataFrame, curves: pd.DataFrame) -> None:
        self.curves = curves
        keys = ["thresholds", *CONDITION]
        control = treatments[treatments.learner == "control"].set_index(keys)
        tactic = treatments[treatments.learner == "tactic"]
        self.all = tactic.join(control.payoff.rename("control_payoff"), on=keys)
        self.strong = self.all[self.all.case == "strong"]
        self.has_grid = bool((self.all.case == "").any())

    @cached_property
    def settings(self) -> pd.DataFrame:
        """A row for each setting: good Payoffs first, then by the worst Expense."""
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


def published(results: Results) -> pd.DataFrame:
    """The two Payoffs and Expenses in her text (5.3.2.1, 5.3.2.3), beside ours.

    There is a row for each that this run has.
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
