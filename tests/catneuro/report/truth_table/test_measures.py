import numpy as np
import pytest
from scipy import stats

from catneuro.report.truth_table.measures import TILE_COLUMNS, Runs, compare, curves


def runs(score, terminations):
    score = np.array(score, float)
    return Runs(
        {"score": score, "random": 100 - score, "follower": 0 * score},
        np.array(terminations),
        500,
    )


def test_payoff_is_the_mean_confident_lead_until_the_first_termination():
    tactic = runs(
        [[20, 50, 100, 100], [20, 60, 100, 100], [20, 70, 100, 100]], [1000, 1000, 1000]
    )
    standard = runs(
        [[20, 45, 70, 0], [20, 50, 70, 0], [20, 58, 70, 0]], [1000, 1500, 1500]
    )
    confidence = 1 - stats.ttest_ind([50, 60, 70], [45, 50, 58], equal_var=False).pvalue
    measures = compare(tactic, standard)
    assert measures["payoff"] == pytest.approx((0 + confidence * 9 + 30) / 3)
    assert measures["expense"] == -500
    assert [measures[name] for name in TILE_COLUMNS] == pytest.approx(
        [0] * 2 + [100 * confidence] * 5 + [100] * 3
    )
    reverse = compare(standard, tactic)
    for name in (
        "payoff",
        "expense",
        "score_confidence",
        "random_confidence",
        *TILE_COLUMNS,
    ):
        assert reverse[name] == pytest.approx(-measures[name])


def test_curves_end_with_the_slowest_automaton():
    lines = curves(runs([[10, 100, 100, 100], [30, 80, 100, 100]], [500, 1000]))
    assert lines["contest"].tolist() == [0, 500, 1000]
    assert lines["score"].tolist() == [20, 90, 100]
    assert lines["score_high"] - lines["score"] == pytest.approx(
        [127.06, 127.06, 0], abs=0.01
    )
