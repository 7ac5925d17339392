import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from catneuro.genome.graph import Edge, Graph, Slot
from catneuro.genome.lowering import Assembly
from catneuro.ops.dense import Dense
from catneuro.report.compare import verdicts
from catneuro.report.compare.measures import (
    COMPETITIVE,
    COOPERATIVE,
    RANDOM,
    STRONG,
    WEAK,
    Study,
    share_to_match,
)
from catneuro.report.compare.properties import shape_of
from catneuro.report.compare.text import conclusion

ARMS = (COOPERATIVE, COMPETITIVE, RANDOM)
RUNS = 10


def study(seed=0, **shifts):
    """Made-up searches that differ by chance, and in which stag-hunt's figures are
    shifted by so many deviations.
    """
    rng = np.random.default_rng(seed)
    keys = pd.DataFrame(
        [(arm, run) for arm in ARMS for run in range(RUNS)], columns=["arm", "run"]
    )

    def table(*names):
        luck = {
            name: rng.normal(20, 1, len(keys)) + rng.normal(0, 3, RUNS)[keys.run]
            for name in names
        }
        return keys.assign(
            **{
                name: luck[name] + shifts.get(name, 0) * (keys.arm == COOPERATIVE)
                for name in names
            }
        )

    models = table("weights", "nodes", "edges", "depth", "discovery")
    strong, weak = (
        table("hits_landed", "combo_hits", "combo_variety") for _ in range(2)
    )
    tables = {
        "searches": table("loss", "test_loss"),
        "models": pd.concat([models] * 20),
        "play": pd.concat([strong.assign(opponent=STRONG), weak.assign(opponent=WEAK)]),
    }
    arms = [
        {"name": arm, "variant": "", "distribution": None if arm == RANDOM else arm}
        for arm in ARMS
    ]
    return Study({"arms": arms, "runs": RUNS, "trainings": 100}, tables)


def verdicts_of(made):
    return (
        verdicts.verdicts(verdicts.evidence(made))
        .set_index("hypothesis")
        .verdict.to_dict()
    )


@pytest.mark.parametrize(
    ("shifts", "hypothesis", "verdict"),
    [
        ({"loss": -4, "test_loss": -4}, "9-4", "supported"),
        ({"loss": -4}, "9-4", "partly supported"),
        ({"loss": -4, "test_loss": 4}, "9-4", "mixed"),
        ({"discovery": -4}, "9-2", "contradicted"),
        ({"combo_hits": 4, "combo_variety": 4}, "9-1", "supported"),
        # as much better against the weak as against the strong
        ({"hits_landed": 9}, "9-5", "not supported"),
    ],
)
def test_verdicts_follow_the_figures(shifts, hypothesis, verdict):
    assert verdicts_of(study(**shifts))[hypothesis] == verdict


def test_chance_alone_seldom_gives_any_finding():
    found = [
        set(verdicts_of(study(seed)).values()) != {"not supported"}
        for seed in range(40)
    ]
    assert sum(found) <= 4


def test_the_tests_are_paired_by_run_however_many_models_a_search_kept():
    made = study(nodes=0.5)
    row = verdicts.tests(made).set_index(["measure", "against"]).loc["Nodes", RANDOM]
    expected = stats.ttest_rel(made.of(COOPERATIVE, "nodes"), made.of(RANDOM, "nodes"))
    assert expected.df == RUNS - 1
    assert [row.p, row.low, row.high] == pytest.approx(
        [expected.pvalue, *expected.confidence_interval()]
    )


def test_holm_on_a_worked_example():
    adjusted = verdicts.holm(pd.Series([0.01, 0.04, np.nan, 0.03, 0.005]))
    np.testing.assert_allclose(adjusted, [0.03, 0.06, np.nan, 0.06, 0.02])


@given(st.lists(st.floats(0, 1), min_size=1, max_size=12))
def test_holm_lies_between_the_plain_p_and_bonferroni(values):
    p = pd.Series(values)
    assert verdicts.holm(p).between(p, (p * len(p)).clip(upper=1)).all()


@pytest.mark.parametrize(
    ("losses", "share"),
    [
        ((9, 5, 4, 3), 0.4),
        ((9, 8, 7, 6), np.inf),
        ((4, 6, 4, 4), 0.7),
        ((5, 5, 5, 5), 0.2),
    ],
)
def test_the_share_is_that_from_which_the_mean_stays_at_random_searchs_end(
    losses, share
):
    points = [
        (run, at, loss + run)
        for run in range(RUNS)
        for at, loss in zip((20, 40, 70, 100), losses, strict=True)
    ]
    made = study()
    searches = study().tables["searches"]
    curves = pd.DataFrame(points, columns=["run", "trainings", "loss"]).assign(
        arm=COOPERATIVE
    )
    made = Study(
        made.plan,
        made.tables
        | {"curves": curves, "searches": searches.assign(loss=5 + searches.run)},
    )
    assert share_to_match(made, COOPERATIVE) == (share, share, share)


def test_a_shape_counts_modules_in_full_and_nothing_that_is_cut_off():
    def graph(inputs, cells, *pairs):
        return Graph(
            inputs, cells, tuple(Edge(at, *pair) for at, pair in enumerate(pairs))
        )

    module = graph(1, {2: Dense(3), 3: Dense(3)}, (0, 2), (2, 3), (3, 1), (0, 3))
    blueprint = graph(
        3,
        {4: Slot(0), 5: Slot(0), 6: Slot(1)},
        (0, 4),
        (4, 5),
        (1, 5),
        (5, 3),
        (2, 6),
        (6, 3, False),
    )
    assert shape_of(Assembly(blueprint, {0: module})) == (
        2 + 1 + 2 * 4,
        4 + 2 * 4,
        3 + 2 * 3,
    )


@pytest.mark.parametrize(
    ("shift", "opening"),
    [
        (-6, "The best method is stag-hunt."),
        (0, "No method is clearly the best."),
        (6, "Here "),
    ],
)
def test_the_conclusion_names_a_winner_only_if_it_clearly_wins(shift, opening):
    text = conclusion(study(test_loss=shift))
    assert text.startswith(opening)
    assert ("clearly better than stag-hunt" in text) == (shift > 0)


def test_chance_alone_seldom_gives_a_clear_lead():
    assert sum(bool(verdicts.clearly_lower(study(seed))) for seed in range(40)) <= 4
