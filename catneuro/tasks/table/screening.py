"""Finding the columns that say nothing about the target.

A network fits the noise in every column that it reads, and with few rows that costs
more than weak columns bring. Each fold tests the columns on its training rows, and its
validation rows tell whether a quick linear model or forest is better without those that
failed. If so, a wide table loses them. In another they are spare: a candidate's genes
say whether it reads them.
"""

import numpy as np
from scipy import sparse, stats
from sklearn.ensemble import ExtraTreesRegressor
from threadpoolctl import threadpool_limits

from catneuro.assessment.linear import Features, LinearModel
from catneuro.assessment.truth import Truth, at_most
from catneuro.data.dataset import Dataset
from catneuro.data.encoding import LARGEST
from catneuro.data.rows import Split

_FEWEST_WIDE_COLUMNS = 30
# With more rows than this for each column, a network learns to ignore the useless.
_MOST_ROWS_PER_COLUMN = 100
# Unless more than this share of the columns fail, the table is not sparse.
_LEAST_LEFT_OUT = 0.5
_FEWEST_ROWS = 100
_CELLS_PER_S = 80_000
_ENOUGH_ROWS = 1500
_MOST_HELD_ROWS = 2000
_MOST_FOLDS = 3
_BINS = 8
_FALSE_DISCOVERIES = 0.1
_ROUNDS = 3
_FARTHEST_TARGET = 5.0
_TREES = 20
_MOST_SPLIT_COLUMNS = 40
_LINEAR_S = 0.3


def useful_columns(dataset: Dataset, planned_s: float) -> tuple[str, ...] | None:
    """The table's columns that pass, or None for all. `dataset` is not yet encoded."""
    columns = dataset.schema.encoding.columns
    rows = len(dataset.splits[0].train)
    if rows < _FEWEST_ROWS:
        return None
    affordable_rows = max(_CELLS_PER_S * planned_s / len(columns), _ENOUGH_ROWS)
    count = int(np.clip(affordable_rows // rows, 1, _MOST_FOLDS))
    with threadpool_limits(1):
        folds = [
            _Fold(dataset, split, affordable_rows) for split in dataset.splits[:count]
        ]
        passed = np.mean([fold.passed for fold in folds], axis=0) >= 0.5
        if passed.all() or not all(fold.passed.any() for fold in folds):
            return None
        if sum(fold.gain() for fold in folds) <= 0:
            return None
    sources = (columns[place].source for place in np.flatnonzero(passed))
    return tuple(dict.fromkeys(sources)) or None


def is_sparse(dataset: Dataset, useful: tuple[str, ...]) -> bool:
    """Whether the table is wide, and most of its columns are not among those."""
    columns = dataset.schema.encoding.columns
    has_few_rows = len(dataset.splits[0].train) <= _MOST_ROWS_PER_COLUMN * len(columns)
    is_wide = len(columns) >= _FEWEST_WIDE_COLUMNS and has_few_rows
    failed = np.mean([each.source not in useful for each in columns])
    return is_wide and bool(failed > _LEAST_LEFT_OUT)


class _Fold:
    """The tests of one fold.

    Attributes:
        passed: For each column, whether it goes with the target on the training rows.
    """

    def __init__(self, dataset: Dataset, split: Split, most_rows: float) -> None:
        train = at_most(split.train, most_rows)
        rows = np.concatenate([train, at_most(split.validation, _MOST_HELD_ROWS)])
        matrix = np.nan_to_num(dataset.rows.dense[rows], nan=LARGEST)
        targets = np.nan_to_num(dataset.rows.targets[rows])
        self._targets = targets.clip(-_FARTHEST_TARGET, _FARTHEST_TARGET)
        self._count = len(train)
        shares = (stats.rankdata(matrix, axis=0) / (len(rows) + 1)).astype(np.float32)
        self._scores = (shares - 0.5) / np.maximum(shares.std(0), 1e-6)
        bins = (_BINS * shares).astype(np.int32)
        is_category = [bool(each.codes) for each in dataset.schema.encoding.columns]
        bins[:, is_category] = matrix[:, is_category]
        known = slice(len(train))
        self.passed = _significant(
            self._scores[known], bins[known], self._targets[known]
        )
        if self.passed.any():
            # A column that begins to vary after the training rows cannot be tested.
            self.passed |= np.ptp(matrix[known], axis=0) == 0

    def gain(self) -> float:
        """How much lower a quick model's loss is with only the columns that passed."""
        every = _quick_loss(self._scores, self._targets, self._count)
        screened = self._scores[:, self.passed]
        return every - _quick_loss(screened, self._targets, self._count)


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
    # The bins of all columns, end to end.
    sizes = bins.max(0) + 1
    firsts = sizes.cumsum() - sizes
    places = (bins + firsts).ravel()
    starts = np.arange(0, bins.size + 1, bins.shape[1])
    members = sparse.csr_matrix((np.ones(bins.size, np.float32), places, starts))
    counts = np.bincount(places)
    by_bin = (members.T @ targets) ** 2 / np.maximum(counts, 1)[:, None]
    spreads = np.add.reduceat(by_bin, firsts)
    filled = np.add.reduceat(counts > 0, firsts, dtype=int)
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
    sample = at_most(train, _ENOUGH_ROWS)
    forest.fit(scores[sample], targets[sample].squeeze())
    by_forest = forest.predict(scores[held]).reshape(len(held), -1)
    by_ridge = fit.outputs(features.one_hot(held))
    return min(np.mean((each - targets[held]) ** 2) for each in (by_forest, by_ridge))
