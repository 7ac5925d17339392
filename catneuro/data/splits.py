"""Holding rows out: within each class, by whole groups, or the latest in time.

The test rows depend on the data alone, so that two searches on one table, or on a table
that has grown, have rows that neither trained on. The seed draws the validation folds.
"""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from catneuro.data.rows import DataError, Split

# With fewer test rows than this to expect of a class, chance would decide too much.
_FEWEST_BY_CHANCE = 10


@dataclass(frozen=True)
class Holdout:
    """How much is held out. A share above zero gets at least one row, group or time."""

    validation_share: float
    test_share: float
    seed: int
    folds: int = 1  # at most; only a small table gets several

    def sizes(self, total: int, what: str) -> tuple[int, int]:
        """How many of `total` rows, groups or times are for validation and for test."""
        validation = _part_of(total, self.validation_share)
        test = _part_of(total, self.test_share)
        if validation + test >= total:
            raise DataError(
                f"The table has only {total} {what}, too few to hold out"
                f" {validation + test} of them."
            )
        return validation, test


def _part_of(total: int, share: float) -> int:
    return max(1, round(share * total)) if share else 0


def split_rows(
    keys: np.ndarray, strata: np.ndarray, holdout: Holdout, what: str = "rows"
) -> list[Split]:
    """Folds that share their test rows, each with its share of every stratum.

    `keys` are 64-bit hashes of the rows' content. One row of each stratum is never held
    out, as far as that leaves enough to hold out.
    """
    from sklearn.utils import resample  # slow, and reading a config needs this module

    validation, test = holdout.sizes(len(keys), what)
    protected = _protected(keys, strata)[: len(keys) - validation - test]
    free = np.ones(len(keys), bool)
    free[protected] = False
    tested = _test_rows(keys, strata, free, holdout.test_share)
    tested = tested[: free.sum() - validation]
    free[tested] = False
    trainable = np.ones(len(keys), bool)
    trainable[tested] = False

    random = np.random.RandomState(np.random.MT19937(holdout.seed))
    count = min(holdout.folds, (len(keys) - test) // validation) if validation else 1
    splits: list[Split] = []
    while len(splits) < count and (free.any() or not splits):
        held = np.zeros(len(keys), bool)
        if validation:
            pool = np.flatnonzero(free)
            size = min(validation, len(pool))
            drawn = resample(
                pool,
                replace=False,
                n_samples=size,
                stratify=strata[pool],
                random_state=random,
            )
            held[drawn] = True
        free &= ~held
        train = np.flatnonzero(trainable & ~held)
        splits.append(Split(train, np.flatnonzero(held), np.sort(tested)))
    return splits


def _protected(keys: np.ndarray, strata: np.ndarray) -> np.ndarray:
    """The row with the highest key in each stratum."""
    return pd.Series(keys).groupby(strata).idxmax().to_numpy()


def _test_rows(
    keys: np.ndarray, strata: np.ndarray, free: np.ndarray, share: float
) -> np.ndarray:
    """The rows whose key is in the lowest `share` of all possible keys, lowest first.

    A small stratum gives exactly its share, rounded up or down, by its lowest keys.
    """
    if not share:
        return np.empty(0, int)
    order = np.argsort(keys, kind="stable")
    by_stratum = pd.Series(order).groupby(strata[order])
    chosen = np.zeros(len(keys), bool)
    for _, members in by_stratum:
        rows = members.to_numpy()
        count = int((keys[rows] < share * 2.0**64).sum())
        expected = share * len(rows)
        if expected < _FEWEST_BY_CHANCE:
            count = min(max(count, math.floor(expected)), math.ceil(expected))
        chosen[rows[:count]] = True
    candidates = order[free[order]]
    tested = candidates[chosen[candidates]]
    return tested if len(tested) else candidates[:1]


def split_families(
    keys: np.ndarray, strata: np.ndarray, holdout: Holdout
) -> list[Split]:
    """As `split_rows`, but rows that share a key go to one part.

    Such a family counts towards the rarest stratum among its rows.
    """
    rarest_first = np.argsort(np.bincount(strata)[strata], kind="stable")
    distinct, first = np.unique(keys[rarest_first], return_index=True)
    splits = split_rows(distinct, strata[rarest_first[first]], holdout)
    family_of_row = np.searchsorted(distinct, keys)
    return [_of_rows(split, family_of_row) for split in splits]


def split_groups(
    groups: np.ndarray, holdout: Holdout, what: str = "groups"
) -> list[Split]:
    """Each group goes whole to one part, and its name decides whether it is tested."""
    group_of_row, names = pd.factorize(groups, sort=True)
    keys = pd.util.hash_array(names.astype(str).astype(object))
    splits = split_rows(keys, np.zeros(len(keys), int), holdout, what)
    return [_of_rows(split, group_of_row) for split in splits]


def split_times(times: np.ndarray, holdout: Holdout) -> list[Split]:
    """One fold: the latest times are for test, and those before them for validation."""
    time_of_row, distinct = pd.factorize(times, sort=True)
    validation, test = holdout.sizes(len(distinct), "different times")
    first_held = len(distinct) - validation - test
    parts = np.split(np.arange(len(distinct)), [first_held, first_held + validation])
    return [_of_rows(Split(*parts), time_of_row)]


def _of_rows(split: Split, unit_of_row: np.ndarray) -> Split:
    """A split of families, groups or times as a split of their rows."""
    return Split(*(np.flatnonzero(np.isin(unit_of_row, part)) for part in split))
