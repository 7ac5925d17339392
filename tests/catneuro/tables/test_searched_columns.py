"""Screening, spare columns and crosses."""

from unittest import mock

import numpy as np
import pandas as pd
import pytest

from catneuro import CATNeuroRegressor
from catneuro.data.dataset import prepare
from catneuro.data.roles import Roles
from catneuro.data.splits import Holdout
from catneuro.runs.evolve import Search
from catneuro.tasks.table import students, task
from catneuro.tasks.table.crosses import proposed_crosses
from catneuro.tasks.table.screening import useful_columns

SETTINGS = {
    "search": {"population": 6, "space": {"widths": (16, 32)}},
    "training": {"epochs": 12},
    "finalists": {"count": 1, "trials": 1, "folds": 1},
    "tracking": {"enabled": False},
}


def searcher(settings=None, **options):
    settings = SETTINGS | (settings or {})
    return CATNeuroRegressor(
        generations=1, random_state=0, settings=settings, **options
    )


def dataset_of(frame, values):
    holdout = Holdout(0.2, 0, seed=0, folds=3)
    return prepare(frame.assign(y=values), Roles(targets=("y",)), holdout)


def shops(seed, rows=4000):
    """Some numbers and categories, and a generator."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(rows, 8))).add_prefix("x")
    for name in ("shop", "product", "clerk"):
        frame[name] = pd.Series(rng.integers(14, size=rows)).map(f"{name} {{}}".format)
    return frame, rng


def effect(rng, *columns):
    """A random number for each combination of those columns."""
    codes, combinations = pd.MultiIndex.from_arrays(columns).factorize()
    return rng.normal(size=len(combinations))[codes]


@pytest.mark.parametrize("seed", range(3))
def test_screening_keeps_a_category_that_matters_only_in_a_rare_level(seed):
    frame, rng = shops(seed, rows=900)
    rarest = frame["shop"].value_counts().index[-1]
    values = frame["x0"] + 2 * (frame["shop"] == rarest) + rng.normal(0, 0.5, 900)
    useful = useful_columns(dataset_of(frame, values), planned_s=60)
    assert {"x0", "shop"} <= set(useful)
    assert len(useful) <= 4


@pytest.mark.parametrize("seed", range(3))
def test_a_pair_is_crossed_only_if_its_combinations_matter(seed):
    frame, rng = shops(seed)
    noise = rng.normal(size=len(frame))
    apart = effect(rng, frame["shop"]) + effect(rng, frame["product"]) + frame["x0"]
    together = effect(rng, frame["shop"], frame["product"])
    assert proposed_crosses(dataset_of(frame, apart + noise), None) == ()
    (cross,) = proposed_crosses(dataset_of(frame, apart + together + noise), None)
    assert cross.names == ("shop", "product")


def test_useless_columns_are_not_needed_at_prediction():
    frame, rng = shops(0, rows=1400)
    values = frame["x0"].abs() + effect(rng, frame["shop"]) + rng.normal(0, 0.3, 1400)
    model = searcher().fit(frame[:600], values[:600])
    read = model.model_.columns
    assert {"x0", "shop"} <= set(read)
    assert len(read) <= 4
    assert model.score(frame[600:][read], values[600:]) > 0.8


def test_columns_that_matter_only_together_survive_the_screening():
    frame, rng = shops(1, rows=2500)
    both = np.sign(frame["x1"] * frame["x2"])
    values = frame["x0"] + both + rng.normal(0, 0.3, 2500)
    model = searcher().fit(frame[:1500], values[:1500])
    assert model.score(frame[1500:], values[1500:]) > 0.75


def test_a_resumed_run_keeps_its_cross_and_a_student_can_read_it(tmp_path, monkeypatch):
    frame, rng = shops(0)
    frame = frame[["x0", "shop", "product"]]
    signal = frame["x0"] + effect(rng, frame["shop"], frame["product"])
    values = signal + rng.normal(size=len(frame))
    model = searcher({"training": {"epochs": 6}}, out=tmp_path)
    with monkeypatch.context() as patch:
        patch.setattr(Search, "generation", mock.Mock(side_effect=KeyboardInterrupt))
        with pytest.raises(KeyboardInterrupt):
            model.fit(frame[:3000], values[:3000])
    monkeypatch.delattr(task, "with_columns_searched")
    # So small a table is learned as well without the cross, which is then left out.
    monkeypatch.setattr(students, "_PRICE_OF_INPUTS", -1)
    model.fit(frame[:3000], values[:3000])
    assert len(model.model_.schema.encoding.crosses) == 1
    assert model.score(frame[3000:], signal[3000:]) > 0.9
