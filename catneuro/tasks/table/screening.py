"""Leaving out the columns of a wide table that say nothing about the target.

A network fits the noise in every column that it reads, and with few rows that costs
more than weak columns bring. Columns are tested on the training rows. They are left out
only if that helps a quick linear model or forest on the validation rows.
"""

from dataclasses import replace

import numpy as np
from scipy import stats
from sklearn.ensemble import ExtraTreesRegressor
from threadpoolctl import threadpool_limits

from catneuro.assessment.linear import Features, LinearModel
from catneuro.assessment.truth import Truth, at_most
from catneuro.data.dataset import Dataset
from catneuro.data.encoding import LARGEST

_FEWEST_COLUMNS = 30
# With more rows than this for each column, a network learns to ignore the useless.
_MOST_ROWS_PER_COLUMN = 100
_FEWEST_ROWS = 100
_MOST_CELLS = 5_000_000
_MOST_HELD_ROWS = 2000
_BINS = 8
_FALSE_DISCOVERIES = 0.1
_ROUNDS = 3
# Unless it leaves out more than this share of the columns, the table is not sparse.
_LEAST_LEFT_OUT = 0.5
_FARTHEST_TARGET = 5.0
_TREES = 20
_TREE_ROWS = 1500
_MOST_SPLIT_COLUMNS = 40
_LINEAR_S = 0.3


def useful_columns(dataset: Dataset) -> tuple[str, ...] | None:
    """The table's columns to keep, or None for all. `dataset` is not yet encoded."""
    columns = dataset.schema.encoding.columns
    split = dataset.splits[0]
    is_wide = _FEWEST_ROWS <= len(split.train) <= _MOST_ROWS_PER_COLUMN * len(columns)
    if len(columns) < _FEWEST_COLUMNS or not is_wide:
        return None
    train = at_most(split.train, _MOST_CELLS / len(columns))
    rows = np.concatenate([train, at_most(split.validation, _MOST_HELD_ROWS)])
    matrix = np.nan_to_num(dataset.rows.dense[rows], nan=LARGEST)
    targets = np.nan_to_num(dataset.rows.targets[rows])
    targets = targets.clip(-_FARTHEST_TARGET, _FARTHEST_TARGET)
    shares = (stats.rankdata(matrix, axis=0) / (len(rows) + 1)).astype(np.float32)
    bins = (_BINS * shares).astype(np.int8)
    is_category = np.array([bool(each.codes) for each in columns])
    bins[:, is_category] = np.minimum(matrix[:, is_category], _BINS - 1)
    scores = (shares - 0.5) / np.maximum(shares.std(0), 1e-6)
    known = slice(len(train))
    with threadpool_limits(1):
        kept = _significant(scores[known], bins[known], targets[known])
        if not kept.any():
            return None
        # A column that begins to vary after the training rows cannot be tested.
        kept |= np.ptp(dataset.rows.dense[split.train], axis=0) == 0
        if kept.mean() > 1 - _LEAST_LEFT_OUT:
            return None
        screened = _quick_loss(scores[:, kept], targets, len(train))
        if screened >= _quick_loss(scores, targets, len(train)):
            return None
    sources = (columns[place].source for place in np.flatnonzero(kept))
    return tuple(dict.fromkeys(sources))


def _significant(
    scores: np.ndarray, bins: np.ndarray, targets: np.ndarray
) -> np.ndarray:
    """Which columns go with the targets, or with what the others leave unexplained."""
    kept = np.zeros(scores.shape[1], bool)
    centred = targets - targets.mean(0)
    residuals = centred
    for _ in range(_ROUNDS):
        chances = stats.false_discovery_control(_p_values(scores, bins, residuals))
        found = ~kept & (chances < _FALSE_DISCOVERIES)
        kept |= found
        if not found.any() or kept.sum() > len(scores) / 4:
            break
        explaining = scores[:, kept] - scores[:, kept].mean(0)
        errors = centred - explaining @ np.linalg.lstsq(explaining, centred)[0]
        # A column that acts only in a product with another shows in the errors' sizes.
        residuals = np.hstack([errors, np.abs(errors) - np.abs(errors).mean(0)])
    return kept


def _p_values(scores: np.ndarray, bins: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """For each column, the chance of so clear a trend or so unequal bins by luck."""
    targets = targets / np.maximum(targets.std(0), 1e-6)
    centred = scores - scores.mean(0)
    squares = np.maximum((centred**2).sum(0), 1e-6)
    trends = (centred.T @ targets) ** 2 / squares[:, None]
    spreads = np.zeros_like(trends)
    filled = np.zeros(scores.shape[1])
    for number in range(_BINS):
        members = (bins == number).astype(np.float32)
        counts = members.sum(0)
        spreads += (members.T @ targets) ** 2 / np.maximum(counts, 1)[:, None]
        filled += counts > 0
    by_trend = stats.chi2.sf(trends.max(1), 1)
    by_bins = stats.chi2.sf(spreads.max(1), np.maximum(filled - 1, 1))
    tests = 2 * np.linalg.matrix_rank(targets)
    return np.minimum(max(tests, 2) * np.minimum(by_trend, by_bins), 1)


def _quick_loss(scores: np.ndarray, targets: np.ndarray, training_rows: int) -> float:
    """The lower squared error of a ridge regression and a forest, on the later rows."""
    train, held = np.split(np.arange(len(scores)), [training_rows])
    features = Features(scores)
    truth = Truth(targets, ("",) * targets.shape[1], classifies=False)
    _, (fit,) = LinearModel(features, truth, _LINEAR_S).tune([(train, held)])
    forest = ExtraTreesRegressor(
        _TREES,
        min_samples_leaf=3,
        max_features=min(scores.shape[1], _MOST_SPLIT_COLUMNS),
        random_state=0,
    )
    sample = at_most(train, _TREE_ROWS)
    forest.fit(scores[sample], targets[sample].squeeze())
    by_forest = forest.predict(scores[held]).reshape(len(held), -1)
    by_ridge = fit.outputs(features.one_hot(held))
    return min(np.mean((each - targets[held]) ** 2) for each in (by_forest, by_ridge))


def with_only(dataset: Dataset, sources: tuple[str, ...]) -> Dataset:
    """The dataset, not yet encoded, with only those of the table's columns."""
    encoding = dataset.schema.encoding
    places = [at for at, each in enumerate(encoding.columns) if each.source in sources]
    columns = tuple(encoding.columns[place] for place in places)
    schema = replace(dataset.schema, encoding=replace(encoding, columns=columns))
    dense = np.ascontiguousarray(dataset.rows.dense[:, places])
    left_out = len(dataset.schema.kinds) - len(schema.kinds)
    note = (
        f"Left out {left_out:,} columns that say nothing about the target. To keep"
        " them, set screen_columns to false."
    )
    return replace(
        dataset,
        schema=schema,
        rows=dataset.rows._replace(dense=dense),
        notes=[*dataset.notes, note],
    )
