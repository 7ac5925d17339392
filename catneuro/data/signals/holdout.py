"""Holding examples out, so that nothing which is scored was in any part trained on."""

import math
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from catneuro.data.rows import DataError, Split
from catneuro.data.signals.examples import TEST, TRAIN, VALIDATION, Examples
from catneuro.data.signals.overlap import example_keys, window_starts
from catneuro.data.splits import Holdout, split_rows

_BLOCKS_PER_CLASS = 20
_SHORTEST_BLOCK_WINDOWS = 3
_FEW_GROUPS = 8
_FOLDS_FOR_FEW_GROUPS = 3
_ENOUGH_VALIDATION_ROWS = 600
_ENOUGH_OF_A_CLASS = 40


@dataclass(frozen=True)
class Division:
    """Which examples train, choose and test.

    Attributes:
        folds: Splits that share their test examples.
        trainable: All that the last training may use: those that are not tested, and
            have nothing in common with any that is.
        units: An integer for each example, equal for those that are not independent.
        notes: Sentences on what was decided.
    """

    folds: list[Split]
    trainable: np.ndarray
    units: np.ndarray
    notes: list[str]


class _Relatives:
    """Knows which examples are copies of one another, or overlap."""

    def __init__(self, examples: Examples) -> None:
        self.keys = example_keys(examples.values)
        self.length = examples.form.shape[1]
        self.starts = examples.starts
        if self.starts is None:
            self.starts = window_starts(examples.values)

    def apart(self, rows: np.ndarray, held: np.ndarray) -> np.ndarray:
        """Those of the rows that have nothing in common with any that is held."""
        related = np.isin(self.keys[rows], self.keys[held])
        if self.starts is not None and len(held):
            taken = np.sort(self.starts[held])
            own = self.starts[rows]
            before = np.searchsorted(taken, own - self.length, "right")
            related |= np.searchsorted(taken, own + self.length) > before
        return rows[~related]

    def blocks(self, rows: np.ndarray, count: int) -> np.ndarray:
        """A number for each row: its stretch of a recording, or else its content."""
        if self.starts is None:
            return self.keys[rows]
        order = np.argsort(self.starts[rows], kind="stable")
        starts = self.starts[rows][order]
        steps = np.diff(starts, prepend=-self.length)
        begins = steps >= self.length
        covered = np.minimum(steps, self.length).sum()
        longest = max(_SHORTEST_BLOCK_WINDOWS * self.length, covered // count)
        first = np.maximum.accumulate(np.where(begins, starts, 0))
        begins |= np.diff((starts - first) // longest, prepend=0) != 0
        blocks = np.empty(len(rows), int)
        blocks[order] = np.cumsum(begins)
        return blocks


def _split_units(
    units: np.ndarray, keys: np.ndarray, strata: np.ndarray, holdout: Holdout, what: str
) -> list[Split]:
    """Splits of rows, with each unit whole. Units of one class are stratified."""
    by_unit = pd.DataFrame({"key": keys, "stratum": strata}).groupby(units)
    unit_strata = by_unit["stratum"].first().to_numpy()
    if (by_unit["stratum"].nunique() > 1).mean() > 0.5:
        unit_strata = np.zeros_like(unit_strata)
    unit_keys = pd.util.hash_array(by_unit["key"].min().to_numpy())
    held = max(1, round(holdout.validation_share * len(unit_keys)))
    if len(unit_keys) <= bool(holdout.validation_share) + bool(holdout.test_share):
        raise DataError(
            f"There are only {len(unit_keys)} {what}, too few to hold some out. Add"
            " more, or give the test examples apart."
        )
    are_few = what == "groups" and held < _FEW_GROUPS
    wanted = _FOLDS_FOR_FEW_GROUPS if are_few else 1
    held_rows = held * len(units) / len(unit_keys)
    wanted = max(wanted, math.ceil(_ENOUGH_VALIDATION_ROWS / held_rows))
    rarest_held = np.bincount(strata).min() * held / len(unit_keys)
    wanted = max(wanted, math.ceil(_ENOUGH_OF_A_CLASS / max(rarest_held, 1)))
    holdout = replace(holdout, folds=min(holdout.folds, wanted))
    return [
        Split(*(np.flatnonzero(np.isin(units, part)) for part in split))
        for split in split_rows(unit_keys, unit_strata, holdout, what)
    ]


def _units(
    examples: Examples, relatives: _Relatives, own: np.ndarray, classes: int
) -> tuple[np.ndarray, np.ndarray, str]:
    """For each of the `own` rows a unit and a key for it, and what the units are."""
    if examples.groups is not None:
        names = examples.groups[own].astype(str).astype(object)
        units, distinct = pd.factorize(names)
        if len(distinct) > 1:
            return units, pd.util.hash_array(names), "groups"
    blocks = relatives.blocks(own, _BLOCKS_PER_CLASS * classes)
    what = "different examples" if relatives.starts is None else "separate stretches"
    return pd.factorize(blocks)[0], relatives.keys[own], what


def divide(examples: Examples, strata: np.ndarray, holdout: Holdout) -> Division:
    """The data's own parts are kept, and the others are drawn from its training part.

    Whole groups are held out; or else whole stretches of a recording, or all copies of
    an example. A training example that overlaps or copies a held one is left out.
    `holdout.folds` is the most folds, which only a small validation set gets.
    """
    parts = np.full(len(examples), TRAIN) if examples.parts is None else examples.parts
    own, given_validation, given_test = (
        np.flatnonzero(parts == part) for part in (TRAIN, VALIDATION, TEST)
    )
    if not len(own):
        raise DataError("The data has no examples for training.")
    if len(given_validation):
        holdout = replace(holdout, validation_share=0.0, folds=1)
    if len(given_test):
        holdout = replace(holdout, test_share=0.0)
    relatives = _Relatives(examples)
    own_units, keys, what = _units(examples, relatives, own, len(np.unique(strata)))
    drawn = _split_units(own_units, keys, strata[own], holdout, what)
    test = np.concatenate([own[drawn[0].test], given_test])
    folds = []
    for split in drawn:
        validation = np.concatenate([own[split.validation], given_validation])
        validation = relatives.apart(validation, test)
        train = relatives.apart(own[split.train], np.concatenate([validation, test]))
        if len(train) and len(validation):
            folds.append(Split(train, validation, test))
    if not folds:
        raise DataError(
            "Every training example overlaps or copies one that is held out. Give more"
            " data, or hold out whole recordings."
        )
    untested = np.setdiff1d(own, test)
    trainable = relatives.apart(untested, test)
    notes = []
    if examples.starts is None and relatives.starts is not None and what != "groups":
        notes.append("The examples overlap, so whole stretches are held out together.")
    if dropped := len(untested) - len(trainable):
        notes.append(
            f"Left out {dropped:,} examples that overlap or copy test examples."
        )
    units = np.arange(len(examples)) + len(own)
    units[own] = own_units
    if examples.groups is not None and what == "groups":
        units = pd.factorize(examples.groups)[0]
    return Division(folds, trainable, units, notes)
