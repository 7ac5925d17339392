"""Each verdict must be able to go either way, so the results here are made up: once as
she says, and once not.
"""

import base64
import io

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from catneuro.report.truth_table.measures import TILE_COLUMNS
from catneuro.report.truth_table.pictures import footprints
from catneuro.report.truth_table.results import Results, published
from catneuro.report.truth_table.verdicts import judge, verdicts
from catneuro.studies.truth_table import factors
from policy.automata import Settings
from policy.automata.experiments import design, treatments

EARLY = TILE_COLUMNS[:5]
LATE = TILE_COLUMNS[5:]


@pytest.fixture(scope="module")
def tables():
    return {
        number: pd.DataFrame(
            map(factors, treatments(design(number), Settings()))
        ).reset_index(names="treatment")
        for number in (1, 3, 5)
    }


def as_she_says(number, table):
    if number == 1:
        best = table.eval(
            "support == withdrawal == independence and 70 <= support <= 80"
        )
        neutral = table.eval("withdrawal > 90 and independence <= 55")
        merit = 20 * best + 4 * (table.support == table.independence) + 4 * ~neutral
    elif number == 3:
        merit = table.support.map({50: 5, 70: 30, 90: 20, 95: 10, 99.99: 5}) - 5 * (
            table.independence == 50
        )
    else:
        best = table.eval("withdrawal == 90 and 90 <= support == independence <= 98")
        merit = 10 * best - 10 * table.eval("support == 99.99 and withdrawal == 50")
    payoff = merit + table.advantage * 1e-6 * (number != 5) + table.moved_to_tactic
    is_level = (number == 3) & (merit == 0)
    return table.assign(
        payoff=payoff.where(table.learner == "tactic", 0),
        expense=-500 * merit,
        score_confidence=np.where(is_level, 0, 99),
        random_confidence=np.where(is_level, 0, -99),
        expense_confidence=0,
        followers=5,
        **dict.fromkeys(EARLY, 99),
        **dict.fromkeys(LATE, -99),
    )


def score_curve(table, scores):
    treatment = table.query("featured and case == 'average'").treatment.item()
    return pd.DataFrame({"treatment": treatment, "score": scores})


@pytest.mark.parametrize(("number", "conclusions"), [(1, 9), (3, 8), (5, 6)])
def test_results_as_she_describes_them_reproduce_every_conclusion(
    tables, number, conclusions
):
    table = as_she_says(number, tables[number])
    judged = verdicts(
        Results(table, score_curve(table, [50, 50, 60, 70, 80, 80, 90, 100]))
    )
    assert judged[judged.verdict != "reproduced"].evidence.tolist() == []
    assert len(judged) == conclusions


@pytest.mark.parametrize(("number", "unmoved"), [(1, {"1"}), (3, {"5"}), (5, {"7"})])
def test_the_opposite_results_reproduce_only_that_thresholds_matter(
    tables, number, unmoved
):
    table = as_she_says(number, tables[number])
    table[["payoff", "expense", *TILE_COLUMNS]] *= -1
    table = table.assign(
        payoff=table.payoff - 5 * (table.learner == "tactic"), score_confidence=-99
    )
    table = table.assign(
        expense_confidence=99,
        random_confidence=np.where(table.case == "strong", 0, -99),
    )
    judged = verdicts(
        Results(table, score_curve(table, [50, 55, 55, 55, 70, 90, 98, 100]))
    )
    assert set(judged.conclusion[judged.verdict != "not reproduced"]) == unmoved


def test_thresholds_do_not_matter_if_payoffs_are_noise(tables):
    table = as_she_says(5, tables[5]).assign(
        payoff=np.random.default_rng(0).normal(size=len(tables[5]))
    )
    assert verdicts(Results(table, pd.DataFrame())).verdict[0] == "not reproduced"


def test_a_verdict_weighs_every_check():
    assert judge({"A": [True] * 9 + [False], "B": True}) == (
        "reproduced",
        "A: 9 of 10. B: yes.",
    )
    assert judge({"A": [True, False], "B": False})[0] == "in part"
    assert judge({"A": [True, False, False]})[0] == "not reproduced"
    assert judge({"A": [], "B": True})[0] == "no cases"


def test_her_figures_are_set_only_beside_her_own_treatments(tables):
    table = as_she_says(1, tables[1]).assign(payoff=80, expense=5000)
    agreement = published(Results(table, pd.DataFrame()))[
        ["payoff_agrees", "expense_agrees"]
    ]
    assert agreement.to_numpy().tolist() == [[True, False], [False, True]]
    assert published(Results(table.assign(adaptive=True), pd.DataFrame())).empty


def test_a_footprint_has_a_cell_for_each_treatment_and_white_for_zero(tables):
    results = Results(as_she_says(1, tables[1]), pd.DataFrame())
    is_zero = results.all.eval(
        "thresholds == '50,50,50,50' and collection_length == 1 and state == 2"
    )
    payoffs = results.all.assign(payoff=np.where(is_zero, 0, 10))
    (bitmap,) = footprints(payoffs).panels[0].content.iter("image")
    content = base64.b64decode(bitmap.get("href").partition(",")[2])
    cells = np.array(Image.open(io.BytesIO(content)))
    assert cells.shape == (266, 20, 3)
    assert np.argwhere((cells == 255).all(axis=2)).tolist() == [[0, 1]]
