import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from catneuro.data.rows import DataError
from catneuro.data.signals.examples import TEST, TRAIN, Examples
from catneuro.data.signals.holdout import divide
from catneuro.data.signals.overlap import window_starts
from catneuro.data.signals.schema import SignalForm
from catneuro.data.splits import Holdout

LENGTH = 24


def examples_of(values, **known):
    return Examples(values, SignalForm("series", values.shape[1:]), **known)


@settings(max_examples=15)
@given(st.integers(0, 99), st.integers(1, 16), st.integers(1, 4), st.booleans())
def test_no_reading_is_in_two_parts(seed, stride, recordings, knows_starts):
    """Every reading is its own number, and the windows come in any order."""
    rng = np.random.default_rng(seed)
    own_starts = np.arange(0, 600, stride)
    starts = np.concatenate([own_starts + 1000 * each for each in range(recordings)])
    starts = rng.permutation(starts)
    values = (starts[:, None] + np.arange(LENGTH))[:, None]
    examples = examples_of(values, starts=starts if knows_starts else None)
    division = divide(examples, starts // 1000, Holdout(0.2, 0.15, seed, folds=3))
    for split in division.folds:
        assert len(split.train) > 0.25 * len(values)
        for first, second in itertools.combinations(split, 2):
            assert len(second)
            assert not np.intersect1d(values[first], values[second]).size
    tested = values[division.folds[0].test]
    assert not np.intersect1d(values[division.trainable], tested).size


def test_silence_is_no_overlap():
    values = np.random.default_rng(0).integers(50, size=(40, 1, LENGTH))
    values[:, :, :10] = values[:, :, -10:] = 0
    assert window_starts(values) is None


@pytest.mark.parametrize("grouped", [False, True])
def test_copies_do_not_straddle_a_split(grouped):
    originals = np.arange(120) % 40
    values = np.random.default_rng(0).random((40, 1, LENGTH))[originals]
    examples = examples_of(values, groups=np.arange(120) // 6 if grouped else None)
    division = divide(examples, originals % 2, Holdout(0.1, 0.1, 0))
    for first, second in itertools.combinations(division.folds[0], 2):
        assert not set(originals[first]) & set(originals[second])


def test_copies_of_given_test_examples_are_not_trained_on():
    values = np.random.default_rng(0).random((30, 1, LENGTH))
    values[29] = values[0]
    examples = examples_of(values, parts=np.repeat([TRAIN, TEST], [25, 5]))
    division = divide(examples, np.arange(30) % 2, Holdout(0.2, 0.1, 0))
    assert division.trainable.tolist() == list(range(1, 25))
    assert "Left out 1 " in division.notes[0]


def test_the_test_examples_do_not_depend_on_the_seed():
    examples = examples_of(np.random.default_rng(0).random((99, 1, LENGTH)))
    first, second = (
        divide(examples, np.arange(99) % 3, Holdout(0.2, 0.1, seed)).folds[0]
        for seed in (0, 1)
    )
    assert first.test.tolist() == second.test.tolist()
    assert first.validation.tolist() != second.validation.tolist()


def test_too_few_groups_are_refused():
    values = np.random.default_rng(0).random((20, 1, LENGTH))
    examples = examples_of(values, groups=np.arange(20) % 2)
    with pytest.raises(DataError, match="only 2 groups"):
        divide(examples, np.zeros(20, int), Holdout(0.2, 0.1, 0))
