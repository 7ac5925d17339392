import pandas as pd
import pytest

from catneuro.runs.errors import RunError
from catneuro.studies.truth_table import measure, run_truth_table
from policy.automata import Settings
from policy.automata.experiments import design, single, treatments
from policy.automata.truth_table import Game


def test_her_best_treatment_is_reproduced_and_owes_its_gain_to_borrowing(tmp_path):
    result = run_truth_table(
        state=1, collection_length=6, thresholds="70,70,70,70", seed=11, out=tmp_path
    )
    assert result["payoff"] == pytest.approx(81.7, abs=3)
    assert result["expense"] == pytest.approx(-26_500, rel=0.2)
    assert 10 < result["control_payoff"] < 25
    assert f"Payoff {result['payoff']:.1f}" in result.text
    table, curves = (
        pd.read_parquet(tmp_path / f"{name}.parquet")
        for name in ("treatments", "curves")
    )
    assert table.attrs == {"format": "catneuro-truth-table", "version": 1, "seed": 11}
    assert table.set_index("learner").payoff["tactic"] == result["payoff"]
    assert (curves.groupby("treatment").score.last() > 99.9).tolist() == [True] * 3
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert (
        "-26,500" in page
        and f"{result['expense']:,}" in page
        and "--collection-length 6" in page
    )


def test_her_best_thresholds_pay_off_in_all_twenty_conditions():
    strong = design(2)._replace(cases=design(2).cases[:1])
    listed = [
        each for each in treatments(strong, Settings()) if each.learner != "control"
    ]
    payoffs = measure(listed, automata=8, seed=12).treatments.payoff.dropna()
    assert len(payoffs) == 20 and payoffs.min() > 10


def test_a_treatment_is_the_same_with_any_workers_and_in_any_company():
    alone = single(Game(2, 1), Settings())
    first = measure(alone, automata=17, workers=1)
    second = measure(
        [*alone, *single(Game(3, 1), Settings())[:1]], automata=17, workers=3
    )
    pd.testing.assert_frame_equal(first.treatments, second.treatments[:3])
    pd.testing.assert_frame_equal(first.curves, second.curves.query("treatment < 3"))
    assert (
        measure(alone[:2], automata=17, seed=1).treatments.payoff[1]
        != first.treatments.payoff[1]
    )


def test_an_experiment_puts_her_conclusions_beside_verdicts(tmp_path, browse):
    result = run_truth_table(experiment=4, automata=2, seed=13, out=tmp_path)
    verdicts = pd.read_parquet(tmp_path / "verdicts.parquet")
    assert verdicts.to_dict("records") == result["verdicts"]
    assert verdicts.conclusion.tolist() == ["5", "5c", "5e", "6", "10"]
    assert verdicts.verdict[0] == "reproduced"
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert all(claim in page for claim in verdicts.claim)
    assert browse(tmp_path / "report.html").locator(".panels").count() == 2 + 3
    assert "Her layout of two targets is lost" in page


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"experiment": 1, "collection_length": 6}, "Leave out --collection-length"),
        ({"automata": 1}, "at least 2"),
    ],
)
def test_options_that_cannot_work_are_refused(tmp_path, options, cause):
    with pytest.raises(RunError, match=cause):
        run_truth_table(**options, out=tmp_path)
