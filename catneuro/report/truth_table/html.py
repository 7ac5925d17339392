"""The page of a TruthTable run: one treatment, or one of Armstrong's experiments."""

from typing import Any

import pandas as pd

from catneuro.report.page import Page
from catneuro.report.truth_table.measures import TILE_COLUMNS, TILES
from catneuro.report.truth_table.pictures import (
    LEARNER_NAMES,
    close_look,
    footprints,
    tile_footprint,
)
from catneuro.report.truth_table.results import (
    CONDITION,
    GOOD_PAYOFF,
    Results,
    published,
)
from catneuro.report.truth_table.verdicts import RULE

_RANKED_SETTINGS = 12
_MEASURES = (
    "The measures are from Alice Armstrong's Tactic-Based Learning for Collective"
    " Learning Systems (2008). Payoff is the mean lead in score over the Standard"
    " automaton, in points, until the first one finishes; each test's lead is weighted"
    " by the confidence in it. Expense is how many contests later it finishes, so below"
    " 0 is better. Thresholds are support, withdrawal, independence and dependence."
)


def _game(row: Any) -> str:
    targets = "two targets" if row.targets == 2 else "one target"
    kind = "Task switching" if row.switching else "Stationary game"
    return f"{kind}, {targets} per input"


def _condition(row: Any) -> str:
    state = f"state {row.state}"
    if row.switching:
        state += f" to {row.final_state}"
    return (
        f"Thresholds {row.thresholds}, {state}, collection length"
        f" {row.collection_length}"
    )


def _published(page: Page, results: Results) -> None:
    table = published(results)
    if table.empty:
        return
    page.heading("Her figures and ours")
    columns = {
        "state": ("State", ""),
        "collection_length": ("Length", ""),
        "her_payoff": ("Her Payoff", ".1f"),
        "payoff": ("Ours", ".1f"),
        "payoff_agrees": ("Within 3", ""),
        "her_expense": ("Her Expense", "+,.0f"),
        "expense": ("Our Expense", "+,.0f"),
        "expense_agrees": ("Within 20%", ""),
    }
    page.columns(
        table,
        columns,
        "Thresholds 70,70,70,70. Her text gives figures for only two treatments.",
    )


def _close_look(
    page: Page, treatments: pd.DataFrame, curves: pd.DataFrame, row: Any
) -> None:
    """The curves and results of one treatment, its baseline and its control."""
    same_game = treatments[(treatments[CONDITION] == row[CONDITION]).all(axis=1)]
    same_setting = same_game.thresholds == row.thresholds
    trio = same_game[same_setting | (same_game.learner == "standard")]
    lines = {
        each.learner: curves[curves.treatment == each.treatment]
        for each in trio.itertuples()
    }
    figure = close_look(lines, trio.termination[trio.learner != "control"].min())
    page.figure(
        figure,
        f"Means of {row.automata} automata, with 95% intervals. The dotted line is the"
        " first termination.",
    )
    columns = {
        "learner": ("Learner", ""),
        "payoff": ("Payoff", ".1f"),
        "expense": ("Expense", "+,.0f"),
        "termination": ("Contests", ""),
        "mastered": ("Automata that finished", ""),
        "final_score": ("Final score", ".1f"),
    }
    page.columns(trio.assign(learner=trio.learner.map(LEARNER_NAMES)), columns)


def _reading(page: Page, treatments: pd.DataFrame, command: str) -> None:
    row = treatments[treatments.learner == "tactic"].iloc[0]
    notes = [
        (
            "The dissertation gives no formulas for its confidences, and its program"
            " was not available. These results come from a reading fitted to her"
            " published figures, so a verdict is on that reading, not on her program."
        ),
        (
            "A supporter always plays the respondent it supports, so it makes no random"
            " responses. She counts one that is not yet confident as random."
        ),
    ]
    if row.targets == 2:
        notes.append(
            "Her layout of two targets is lost. Ours adds to each input the output"
            " three further on (one further on in state 6), which keeps the pairs as"
            " far apart as six outputs allow."
        )
    if row.switching:
        notes.append(
            f"The compensation threshold is {row.compensation_threshold:g}. Hers for"
            " task switching was 96."
        )
    if row.adaptive or row.anticipation != "counted":
        notes.append(
            "Adaptive thresholds and learned anticipation are our extensions, and not"
            " in her experiments."
        )
    unfinished = int((treatments.mastered < treatments.automata).sum())
    if unfinished:
        notes.append(
            f"In {unfinished:,} of {len(treatments):,} treatments some automaton ran"
            " out of contests. It counts as finishing at the limit, so the Expense"
            " there is not the true difference."
        )
    page.heading("How to read this")
    page.bullets(notes)
    page.code(command)


def treatment_page(treatments: pd.DataFrame, curves: pd.DataFrame, command: str) -> str:
    results = Results(treatments, curves)
    row = results.all.iloc[0]
    page = Page(
        "Tactic-Based Learning on the TruthTable game",
        f"{_game(row)}. {_condition(row)}.",
    )
    page.facts(
        {
            "Payoff": f"{row.payoff:.1f}",
            "Expense, contests": f"{row.expense:+,.0f}",
            "Payoff without borrowing": f"{row.control_payoff:.1f}",
            "TBL advantage": row.advantage,
        }
    )
    page.paragraph(_MEASURES)
    page.heading("Learning")
    _close_look(page, treatments, curves, row)
    page.heading("n-tile advantage", level=3)
    columns = {
        name: (f"{tile}%", "+.0f")
        for name, tile in zip(TILE_COLUMNS, TILES, strict=True)
    }
    page.columns(
        results.all,
        columns,
        "Confidence that the Tactic-Based score is the higher, at each tenth of the way"
        " to the first termination.",
    )
    _published(page, results)
    _reading(page, treatments, command)
    return page.html()


def _footprints(page: Page, results: Results) -> None:
    page.heading("Footprints")
    order = "Rows are in order of support, withdrawal, independence and dependence."
    page.figure(
        footprints(results.all),
        f"Blue favours the Tactic-Based automaton, and red the Standard. {order}",
    )
    page.figure(
        tile_footprint(results.all),
        "The n-tile advantage at each tenth of the way to the first termination. Each"
        " block has the columns above.",
    )
    columns = {
        "thresholds": ("Thresholds", ""),
        "least_payoff": ("Least Payoff", ".1f"),
        "mean_payoff": ("Mean Payoff", ".1f"),
        "greatest_expense": ("Greatest Expense", "+,.0f"),
        "mean_expense": ("Mean Expense", "+,.0f"),
    }
    caption = (
        f"The leading settings: those whose Payoff is always above {GOOD_PAYOFF} first,"
        " then by greatest Expense."
    )
    page.columns(results.settings.head(_RANKED_SETTINGS), columns, caption)


def _control(page: Page, results: Results) -> None:
    page.heading("Without borrowing")
    page.paragraph(
        "The control keeps the supporters, which commit early to their own best"
        " respondent, but lets no stimulant follow another's tactic. What it loses is"
        " what borrowing is worth."
    )
    strong = results.strong
    texts = [
        f"{row.payoff:.1f} / {row.control_payoff:.1f}" for row in strong.itertuples()
    ]
    pairs = strong.assign(pair=texts)
    table = pairs.pivot(index="collection_length", columns="state", values="pair")
    table = table.add_prefix("State ")
    caption = (
        f"Payoff with / without borrowing, at thresholds {strong.thresholds.iloc[0]}."
    )
    page.table(table.rename_axis("Collection length").reset_index(), caption)


def experiment_page(
    number: int,
    treatments: pd.DataFrame,
    curves: pd.DataFrame,
    verdicts: pd.DataFrame,
    command: str,
) -> str:
    results = Results(treatments, curves)
    row = results.all.iloc[0]
    controls = int((treatments.learner == "control").sum())
    size = (
        f"{len(treatments) - controls:,} treatments and {controls} controls, each of"
        f" {row.automata} automata"
    )
    page = Page(f"Tactic-Based Learning: Experiment {number}", f"{_game(row)}. {size}.")
    counts = verdicts.verdict.value_counts()
    labels = {
        "reproduced": "Conclusions reproduced",
        "in part": "In part",
        "not reproduced": "Not reproduced",
    }
    facts = {label: int(counts.get(verdict, 0)) for verdict, label in labels.items()}
    page.facts(facts | {"Mean Payoff": f"{results.all.payoff.mean():.1f}"})
    page.paragraph(_MEASURES)
    page.heading("Her conclusions and our verdicts")
    page.table(
        verdicts.set_axis(
            ["No.", "Armstrong's conclusion", "Verdict", "Evidence"], axis=1
        ),
        RULE,
    )
    _published(page, results)
    _footprints(page, results)
    _control(page, results)
    page.heading("Close looks")
    featured = results.all[results.all.featured]
    for case in "strong", "average", "weak":
        examples = featured[featured.case == case].sort_values("state", kind="stable")
        for _, example in examples.iterrows():
            page.heading(f"{_condition(example)} (her {case} setting)", level=3)
            _close_look(page, treatments, curves, example)
    _reading(page, treatments, command)
    return page.html()
