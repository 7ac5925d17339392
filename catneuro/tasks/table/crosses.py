"""Pairs of columns whose combinations say more than a quick model has learned.

A network or a tree learns slowly what each shop charges for each product. Given the
pair as one category, it needs one weight for each combination.
"""

import itertools
from typing import NamedTuple

import numpy as np
from scipy import stats
from sklearn.ensemble import HistGradientBoostingRegressor
from threadpoolctl import threadpool_limits

from catneuro.assessment.truth import at_most
from catneuro.data.dataset import Dataset
from catneuro.data.encoding import Column, Cross

_FEWEST_ROWS = 500
_MOST_ROWS = 15_000
_MOST_COLUMNS = 40
_MOST_CROSSES = 3
_MOST_SIDE_CELLS = 31
_QUANTILES = 8
# Smaller crosses are soon learned without help.
_FEWEST_CELLS = 24
_LEAST_ROWS_PER_CELL = 8
_ROUNDS = 40
_FARTHEST_RESIDUAL = 3.0
# A cross must explain this share of the residuals' variance, beyond what luck would.
_LEAST_GAIN = 0.03
_FALSE_ALARMS = 0.001


class _Side(NamedTuple):
    """One column of a possible cross, and the cell that each row has in it."""

    column: Column
    edges: tuple[float, ...]
    cells: np.ndarray

    @property
    def levels(self) -> int:
        return len(self.edges) + 1


def proposed_crosses(dataset: Dataset, max_weights: int | None) -> tuple[Cross, ...]:
    """The pairs that best explain a quick model's residuals on the training rows.

    `dataset` is not yet encoded. The search decides whether a network reads them.
    """
    columns = dataset.schema.encoding.columns
    train = at_most(dataset.splits[0].train, _MOST_ROWS)
    if len(train) < _FEWEST_ROWS or len(columns) > _MOST_COLUMNS:
        return ()
    matrix = dataset.rows.dense[train]
    sides = list(map(_side, columns, matrix.T))
    most_cells = min(len(train) / _LEAST_ROWS_PER_CELL, (max_weights or np.inf) / 4)
    pairs = [
        (first, second)
        for first, second in itertools.combinations(sides, 2)
        if _may_cross(first.column, second.column)
        and _FEWEST_CELLS <= first.levels * second.levels <= most_cells
    ]
    if not pairs:
        return ()
    residuals = _residuals(matrix, sides, dataset.rows.targets[train])
    crosses: list[Cross] = []
    while pairs and len(crosses) < _MOST_CROSSES:
        gains = [_gain(_codes(*pair), residuals, len(pairs)) for pair in pairs]
        if max(gains) < _LEAST_GAIN:
            break
        first, second = pairs.pop(int(np.argmax(gains)))
        names = (first.column.name, second.column.name)
        crosses.append(Cross(names, (first.edges, second.edges)))
        codes = _codes(first, second)
        means = np.bincount(codes, residuals) / np.maximum(np.bincount(codes), 1)
        residuals = residuals - means[codes]
    return tuple(crosses)


def _may_cross(first: Column, second: Column) -> bool:
    """Two numbers mostly act together smoothly, which a network learns well."""
    has_text = first.score_of is not None or second.score_of is not None
    return bool(first.codes or second.codes) and not has_text


def _side(column: Column, values: np.ndarray) -> _Side:
    """Each common category or each of few values is a cell, or else each quantile."""
    known = values[~np.isnan(values)]
    if column.codes:
        edges = np.arange(min(column.levels, _MOST_SIDE_CELLS) - 1) + 0.5
    else:
        distinct = np.unique(known)
        if len(distinct) > _MOST_SIDE_CELLS:
            shares = np.linspace(0, 1, _QUANTILES + 1)[1:]
            distinct = np.unique(np.quantile(known, shares, method="lower"))
        edges = distinct[:-1]
    cells = (values[:, None] > edges).sum(1)
    return _Side(column, tuple(edges.tolist()), cells)


def _codes(first: _Side, second: _Side) -> np.ndarray:
    return first.cells * second.levels + second.cells


def _residuals(
    matrix: np.ndarray, sides: list[_Side], targets: np.ndarray
) -> np.ndarray:
    """What small boosted trees leave unexplained of the target that varies most."""
    targets = np.nan_to_num(targets)
    target = targets[:, targets.var(0).argmax()]
    is_category = [bool(each.column.codes) for each in sides]
    cells = np.column_stack([each.cells for each in sides])
    inputs = np.where(is_category, cells, matrix)
    model = HistGradientBoostingRegressor(
        learning_rate=0.3,
        max_iter=_ROUNDS,
        max_depth=3,
        categorical_features=is_category,
        early_stopping=False,
        random_state=0,
    )
    with threadpool_limits(1):
        residuals = target - model.fit(inputs, target).predict(inputs)
    farthest = _FARTHEST_RESIDUAL * residuals.std()
    return residuals.clip(-farthest, farthest)


def _gain(codes: np.ndarray, residuals: np.ndarray, tests: int) -> float:
    """The share of the variance that the cells' means explain, or 0 if luck could."""
    counts = np.bincount(codes)
    sums = np.bincount(codes, residuals - residuals.mean())
    freedom = np.count_nonzero(counts) - 1
    explained = (sums**2 / np.maximum(counts, 1)).sum() / (residuals.var() + 1e-12)
    if not freedom or stats.chi2.sf(explained, freedom) > _FALSE_ALARMS / tests:
        return 0.0
    # Fitting a cell's mean costs as much on new rows as luck adds on these.
    return float(explained - 2 * freedom) / len(codes)
