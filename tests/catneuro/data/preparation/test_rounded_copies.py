"""Copies stay on one side of a split, however their numbers were rounded."""

from itertools import product

import numpy as np
import pandas as pd
import pytest

from catneuro.data.dataset import prepare
from catneuro.data.roles import Roles
from catneuro.data.splits import Holdout

ROWS = 400


def originals(rng, columns=4):
    numbers = rng.normal(size=(ROWS, columns)) * np.resize([1, 30, 5, 900], columns)
    frame = pd.DataFrame(numbers).add_prefix("x")
    return frame.assign(y=numbers[:, 0] + rng.normal(size=ROWS))


def by_column(frame, rng):
    return frame.round({name: rng.integers(1, 4) for name in frame})


def by_cell(frame, rng):
    return frame.map(lambda number: round(number, rng.integers(1, 5)))


def to_three_digits(frame, rng):
    return frame.map(lambda number: float(f"{number:.3g}"))


def cut_off(frame, rng):
    return np.trunc(frame * [100, 1, 10, 1, 10]) / [100, 1, 10, 1, 10]


def prepared(frame):
    return prepare(frame, Roles(targets=("y",)), Holdout(0.2, 0.2, seed=0))


@pytest.mark.parametrize(
    ("rounded", "with_originals"),
    [*product([by_column, by_cell, to_three_digits], [True, False]), (cut_off, True)],
)
def test_no_copy_of_a_test_row_is_trained_on(rounded, with_originals):
    rng = np.random.default_rng(0)
    frame = originals(rng)
    first = frame if with_originals else by_column(frame, rng)
    both = pd.concat([first, rounded(frame[:150], rng)], ignore_index=True)
    tested = prepared(both).recipe.tested
    assert 0.1 < tested.mean() < 0.3
    assert (tested[:150] != tested[ROWS:]).sum() <= 1


@pytest.mark.parametrize("columns", [1, 2, 8])
def test_different_rows_of_mixed_precision_stay_apart(columns):
    rng = np.random.default_rng(0)
    frame = by_cell(originals(rng, columns), rng)
    assert prepared(frame).groups is None
