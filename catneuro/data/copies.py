"""Rows known by their content: hashes of them, and the copies among them.

A copy on the other side of a split would be remembered, not predicted. But in a table
of few values, different examples are alike by nature, and must stay apart.
"""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pandas as pd

from catneuro.data.cells import Values
from catneuro.data.cells.forms import Texts
from catneuro.data.spelling import trimmed

_MULTIPLIER = np.uint64(1_000_003)
# Programs differ in a number's last digits, so 40 of its 52 bits are compared.
_IGNORED_BITS = np.uint64(12)
_FEWEST_EXAMPLES = 5
FEWEST_ORIGINALS = 10
MOST_STACKED = 10
_MOST_LEVELS = 100
_HARDLY_REPEATS = 0.9
# Where chance alone gives a row this many twins, its twins are no sign of copying.
TWINS_BY_CHANCE = 0.5
# Copies share their target. If this share of the twins do not, they are examples.
_DISAGREEING = 0.25
_HARDLY_BY_CHANCE = 0.05
_MOST_DECIMALS = 6
_SAMPLE_ROWS = 2000


def cell_keys(values: Values) -> np.ndarray:
    """A hash of each cell, which does not depend on the kind of file that held it."""
    if isinstance(values, pd.Categorical):
        spellings = np.array([trimmed(each) for each in values.categories], object)
        return pd.util.hash_array(spellings, categorize=False)[values.codes]
    if values.dtype == object:
        return pd.util.hash_array(values.astype(str).astype(object))
    numbers = np.where(np.isnan(values), np.nan, values.astype(float) + 0.0)
    half = np.uint64(1) << (_IGNORED_BITS - np.uint64(1))
    return pd.util.hash_array((numbers.view(np.uint64) + half) >> _IGNORED_BITS)


def row_keys(columns: Iterable[Values], rows: np.ndarray) -> np.ndarray:
    """A hash of each of those rows. Equal rows have equal ones."""
    keys = np.zeros(len(rows), np.uint64)
    for column in columns:
        keys = keys * _MULTIPLIER + cell_keys(column[rows])
    return keys


def numbered(keys: np.ndarray) -> np.ndarray:
    """Keys that all differ: each is mixed with how often it has come before."""
    earlier = pd.Series(keys).groupby(keys, sort=False).cumcount().to_numpy(np.uint64)
    return pd.util.hash_array(keys + earlier)


def example_keys(
    inputs: Sequence[Values], targets: Sequence[Values], rows: np.ndarray
) -> np.ndarray:
    """A hash of each of those rows, which it shares with its copies and no other."""
    target_keys = row_keys(targets, rows)
    inputs = _rounded_alike(inputs, rows, target_keys)
    input_keys = row_keys(inputs, rows)
    keys = input_keys * _MULTIPLIER + target_keys
    copied = _copied(inputs, rows, input_keys, target_keys)
    return np.where(copied, pd.util.hash_array(keys), numbered(keys))


def _copied(
    inputs: Sequence[Values],
    rows: np.ndarray,
    input_keys: np.ndarray,
    target_keys: np.ndarray,
) -> np.ndarray | bool:
    """Whether a row's exact twins are copies of it: for each row, or for them all."""
    sizes = np.bincount(pd.factorize(input_keys * _MULTIPLIER + target_keys)[0])
    if len(sizes) == len(rows) or len(sizes) < _FEWEST_EXAMPLES:
        return False
    _, first, pattern_of_row, counts = np.unique(
        input_keys, return_index=True, return_inverse=True, return_counts=True
    )
    patterns = [column[rows[first]] for column in inputs]
    if _is_lookup(patterns):
        return False
    measured = sum(map(is_measured, patterns))
    is_often = np.median(counts) > MOST_STACKED
    if len(counts) < FEWEST_ORIGINALS:
        return measured > 1 and not is_often and len(counts) == len(sizes)
    if (
        is_often
        and len(counts) <= _MOST_LEVELS
        and measured < 2
        and one_decides(patterns)
    ):
        return False  # such as the levels of an experiment
    if 1 < np.gcd.reduce(sizes) <= MOST_STACKED and len(inputs) > 1:
        return True  # the whole table is there several times
    if len(sizes) - len(counts) > _DISAGREEING * (counts > 1).sum():
        # Only a measured target can tell a copy from another example of those inputs.
        return len(pd.unique(target_keys)) > _HARDLY_REPEATS * len(sizes)
    if measured:
        return True
    unlikely = twins_by_chance(patterns) < TWINS_BY_CHANCE
    if unlikely.sum() >= FEWEST_ORIGINALS and np.median(counts[unlikely]) > 1:
        return True  # most rows that chance would not repeat are repeated
    return unlikely[pattern_of_row]


def _rounded_alike(
    inputs: Sequence[Values], rows: np.ndarray, target_keys: np.ndarray
) -> Sequence[Values]:
    """The inputs, with each row rounded if a copy of it has fewer decimals."""
    fine = [at for at, each in enumerate(inputs) if has_fractions(each, rows)]
    if len(fine) < 2:
        return inputs
    for decimals in range(_MOST_DECIMALS + 1):
        coarse = np.arange(len(rows))
        for place in fine:
            numbers = np.nan_to_num(inputs[place][rows[coarse]], posinf=0, neginf=0)
            coarse = coarse[numbers == _rounded(numbers, decimals)]
            if not len(coarse):
                break
        if len(coarse) == len(rows):
            break
        if len(coarse) < FEWEST_ORIGINALS:
            continue
        rounded = list(inputs)
        for place in fine:
            rounded[place] = _rounded(inputs[place], decimals)
        keys = row_keys(rounded, rows) * _MULTIPLIER + target_keys
        originals = np.isin(keys, keys[coarse])
        originals[coarse] = False
        if 2 * np.isin(keys[coarse], keys[originals]).sum() < len(coarse):
            continue  # most short rows are no copies, and merely end in zeros
        _, first, pattern_of_row = np.unique(
            keys, return_index=True, return_inverse=True
        )
        by_chance = twins_by_chance([each[rows[first]] for each in rounded])
        originals &= by_chance[pattern_of_row] < _HARDLY_BY_CHANCE
        inputs = list(inputs)
        for place in fine:
            inputs[place] = inputs[place].copy()
            inputs[place][rows[originals]] = rounded[place][rows[originals]]
    return inputs


def _rounded(numbers: np.ndarray, decimals: int) -> np.ndarray:
    with np.errstate(over="ignore"):
        return numbers.round(decimals)


def has_fractions(values: Values, rows: np.ndarray) -> bool:
    """Whether a sample of those rows shows numbers that are not whole."""
    if not isinstance(values, np.ndarray) or values.dtype == object:
        return False
    sample = values[rows[:: 1 + len(rows) // _SAMPLE_ROWS]]
    return bool((np.nan_to_num(sample) % 1 > 0).any())


def is_measured(values: Values) -> bool:
    """Whether these are texts, or numbers with fractions, that hardly ever repeat."""
    if isinstance(values, Texts):
        return len(np.unique(values.codes)) > _HARDLY_REPEATS * len(values)
    if not isinstance(values, np.ndarray):
        return False
    numbers = np.nan_to_num(values)
    is_fine = bool((numbers % 1 > 0).any())
    return is_fine and len(np.unique(numbers)) > _HARDLY_REPEATS * len(numbers)


def _is_lookup(patterns: Sequence[Values]) -> bool:
    """Whether all are categories, and one decides the rest, as a town does a region."""
    return all(map(is_category, patterns)) and one_decides(patterns)


def is_category(values: Values) -> bool:
    return isinstance(values, pd.Categorical) and not isinstance(values, Texts)


def one_decides(patterns: Sequence[Values]) -> bool:
    """Whether one column tells all of these distinct rows apart."""
    return any(len(pd.unique(column)) == len(column) for column in patterns)


def twins_by_chance(patterns: Sequence[Values]) -> np.ndarray:
    """How often each of these distinct rows would come if columns were independent."""
    count = len(patterns[0]) if patterns else 1
    log_twins = np.full(count, np.log(count))
    columns: Iterable[np.ndarray] = (
        pd.factorize(cell_keys(each))[0] for each in patterns
    )
    if count <= _MOST_LEVELS:
        columns = _without_derived(columns)
    for codes in _joined_dummies(columns):
        log_twins += np.log(np.bincount(codes)[codes] / count)
    return np.exp(log_twins)


def _joined_dummies(columns: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    """Flags that are never set together become the one category that they stand for."""
    joined = None
    for codes in columns:
        if codes.max() != 1:
            yield codes
            continue
        is_set = codes == np.bincount(codes).argmin()
        if joined is not None and joined[is_set].any():
            yield joined
            joined = None
        if joined is None:
            joined = np.zeros(len(codes), int)
        joined[is_set] = joined.max() + 1
    if joined is not None:
        yield joined


def _without_derived(columns: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    """Leave out a flag that the others decide, such as a dummy of a category."""
    groups = np.zeros(1, int)
    for codes in sorted(columns, key=np.max, reverse=True):
        finer = pd.factorize(groups * len(codes) + codes)[0]
        if finer.max() > groups.max() or codes.max() > 1:
            yield codes
        groups = finer
