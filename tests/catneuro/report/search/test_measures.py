import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from catneuro.report.search import measures

TRIALS = pd.DataFrame(
    [
        (0, 0, "domain", None, 0, 50, 1.0),
        (1, 0, "history", None, 1, 90, 0.9),
        (2, 1, "domain", 0, 2, 60, 0.6),
        (3, 1, "history", 1, 3, 70, np.nan),
        (4, 2, "domain", 1, 2, 60, 0.6),  # a repeat of number 2
        (5, 2, "history", 2, 5, 80, 0.5),
    ],
    columns=["number", "generation", "source", "donor", "trained_as", "size", "loss"],
).astype({"donor": "Int64"})


def test_sources_get_credit_for_what_they_bred_and_not_for_founders_or_repeats():
    credits = measures.contributions(TRIALS, winner=5).set_index("source")
    assert credits.drop(columns="gain").to_dict("list") == {
        "candidates": [2, 2],
        "better": [0.5, 0.5],
        "records": [1, 1],
        "front": [1, 1],
        "ancestry": [1, 1],
    }
    assert credits.gain.to_dict() == pytest.approx({"domain": 0.75, "history": 0.25})
    assert measures.ancestry(TRIALS, 5) == [5, 2, 0]


def test_progress_follows_the_best_so_far_and_counts_trainings():
    progress = measures.progress(TRIALS)[
        ["generation", "best_loss", "best_size", "trainings"]
    ]
    assert progress.to_numpy().tolist() == [
        [1, 0.9, 90, 2],
        [2, 0.6, 60, 3],
        [3, 0.5, 80, 4],
    ]


@given(
    st.lists(st.tuples(st.integers(1, 6), st.integers(1, 6)), min_size=1, max_size=15)
)
def test_the_front_is_what_nothing_beats(points):
    trials = pd.DataFrame(points, columns=["size", "loss"]).astype(float)
    front = measures.front(trials.assign(number=trials.index, trained_as=trials.index))
    unbeaten = {
        p
        for p in points
        if not any(q != p and q[0] <= p[0] and q[1] <= p[1] for q in points)
    }
    assert list(zip(front["size"], front.loss, strict=True)) == sorted(unbeaten)


def test_a_long_search_s_shares_are_averaged_into_few_rows():
    trials = pd.DataFrame(
        {"generation": np.arange(1002) // 2, "source": ["a", "b"] * 251 + ["b"] * 500}
    )
    shares = measures.shares(trials, 40)
    assert (len(shares), shares.a.iloc[0], shares.a.iloc[-1]) == (40, 0.5, 0)
    assert np.allclose(shares.sum(axis=1), 1)
