"""A regularised linear model, whose penalty is chosen on held-out rows."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import sklearn
from scipy import sparse
from scipy.special import expit, softmax
from sklearn.linear_model import HuberRegressor, LogisticRegression, Ridge

from catneuro.assessment.figures import row_losses
from catneuro.assessment.truth import Truth, at_most

Fold = tuple[np.ndarray, np.ndarray]
"""The row numbers to train on, and those to score."""

# The first leaves next to a constant.
_PENALTIES = (1e5, 1000.0, 100.0, 30.0, 10.0, 3.0, 1.0, 0.1, 0.01)
# A path ends when the loss has risen by this factor.
_RISEN = 1.002
_ITERATIONS = 100
_FEWEST_ROWS = 2000
_DENSE_UP_TO = 200
# A class that no training row has gets a logit this far below the others'.
_ABSENT_LOGIT = 8.0
# Beyond this many scales, a target's distance changes no median.
_FARTHEST_TARGET = 100.0
# What one row costs in a whole path of fits: for each output, and for each input.
_OUTPUT_S = 6e-6
_INPUT_S = 3e-7


@dataclass(frozen=True)
class Features:
    """The inputs of a baseline.

    Args:
        numbers: A matrix of finite numbers, each column with a deviation of about 1.
        codes: A matrix of categories' codes, if there are any. Common ones are low.
        levels: For each of its columns, a number above all its codes.

    Example:
        >>> Features(StandardScaler().fit_transform(matrix))
    """

    numbers: np.ndarray
    codes: np.ndarray | None = None
    levels: tuple[int, ...] = ()

    @property
    def columns(self) -> int:
        return self.numbers.shape[1] + len(self.levels)

    def one_hot(self, rows: np.ndarray) -> Any:
        """Those rows' numbers, and then a column for each level of each category."""
        numbers = self.numbers[rows].astype(float)
        if self.codes is None:
            return numbers
        places = self.codes[rows].astype(int) + np.cumsum([0, *self.levels[:-1]])
        starts = np.arange(len(rows) + 1) * len(self.levels)
        flags = sparse.csr_matrix(
            (np.ones(places.size), places.ravel(), starts),
            shape=(len(rows), sum(self.levels)),
        )
        if sum(self.levels) <= max(_DENSE_UP_TO, numbers.shape[1]):
            return np.hstack([numbers, flags.toarray()])
        return sparse.hstack([sparse.csr_matrix(numbers), flags], format="csr")


@dataclass(frozen=True)
class Coefficients:
    """A linear map from `Features.one_hot` to logits or values."""

    slopes: np.ndarray
    intercepts: np.ndarray

    def outputs(self, matrix: Any) -> np.ndarray:
        return matrix @ self.slopes + self.intercepts


@dataclass(frozen=True)
class LinearModel:
    """Logistic, ridge or robust regression on some rows.

    Args:
        features: The inputs of all rows.
        truth: Their targets. Numeric ones should have a scale of about 1.
        seconds: About how long choosing a penalty may take on one core. It limits the
            rows by a fixed rule, so the result does not depend on the clock.
        absolute: Whether to minimise absolute errors rather than squared ones.

    Example:
        >>> linear = LinearModel(features, truth, seconds=1.0)
        >>> penalty, _ = linear.tune([(train, validation)])
        >>> logits = linear.fit(train, penalty).outputs(features.one_hot(test))
    """

    features: Features
    truth: Truth
    seconds: float
    absolute: bool = False

    def affordable(self, rows: np.ndarray, paths: float) -> np.ndarray:
        """As many of those rows as so many paths of fits have time for."""
        outputs = len(self.truth.names)
        row_s = _OUTPUT_S * outputs + _INPUT_S * self.features.columns * outputs**0.5
        return at_most(rows, max(self.seconds / paths / row_s, _FEWEST_ROWS))

    def training_rows(self, rows: np.ndarray) -> np.ndarray:
        """Those that `fit` uses. One fit costs about a third of a path."""
        return self.affordable(rows, paths=1 / 3)

    def fit(self, rows: np.ndarray, penalty: float) -> Coefficients:
        return _Solver(self, self.training_rows(rows)).solve(penalty)

    def tune(self, folds: Sequence[Fold]) -> tuple[float, list[Coefficients]]:
        """The penalty with the lowest held-out loss, and each fold's fit with it."""
        solvers = [
            _Solver(self, self.affordable(train, len(folds))) for train, _ in folds
        ]
        matrices = [self.features.one_hot(held) for _, held in folds]
        truth = self.truth.take(np.concatenate([held for _, held in folds]))
        lowest = math.inf
        best: tuple[float, list[Coefficients]] | None = None
        for penalty in _PENALTIES:
            fits = [solver.solve(penalty) for solver in solvers]
            pairs = zip(fits, matrices, strict=True)
            outputs = np.concatenate([fit.outputs(matrix) for fit, matrix in pairs])
            loss = self._loss(truth, outputs)
            if best is None or loss < lowest:
                lowest = loss
                best = (penalty, fits)
            elif loss > _RISEN * lowest:
                break
        assert best is not None
        return best

    def _loss(self, truth: Truth, outputs: np.ndarray) -> float:
        if truth.multi_label:
            losses = np.nansum(row_losses(truth, expit(outputs)), 1)
        elif truth.classifies:
            losses = row_losses(truth, softmax(outputs, 1))
        elif self.absolute:
            losses = np.nansum(np.abs(truth.values - outputs), 1)
        else:
            losses = np.nansum(row_losses(truth, outputs), 1)
        return float(np.average(losses, weights=truth.row_weights))


def hard_labels(truth: Truth) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Rows, labels and weights for scikit-learn, which takes no soft labels.

    A row comes once for each class that it may have, weighted by that probability.
    """
    rows, labels = np.nonzero(truth.values)
    return rows, labels, truth.values[rows, labels] * truth.row_weights[rows]


class _Solver:
    """Fits the same rows with one penalty after another."""

    def __init__(self, model: LinearModel, rows: np.ndarray) -> None:
        self._absolute = model.absolute
        self._truth = model.truth.take(rows)
        self._matrix = model.features.one_hot(rows)
        self._logistics = [
            LogisticRegression(max_iter=_ITERATIONS, warm_start=True)
            for _ in range(len(model.truth.names) if model.truth.multi_label else 1)
        ]

    def _zeros(self, outputs: int) -> Coefficients:
        slopes = np.zeros((self._matrix.shape[1], outputs))
        return Coefficients(slopes, np.zeros(outputs))

    def solve(self, penalty: float) -> Coefficients:
        fit = self._zeros(len(self._truth.names))
        with (
            sklearn.config_context(assume_finite=True, skip_parameter_validation=True),
            # A fit that has not converged is judged on held-out rows all the same.
            warnings.catch_warnings(action="ignore"),
        ):
            if self._truth.multi_label:
                self._fill_log_odds(fit, penalty)
            elif self._truth.classifies:
                self._fill_logits(fit, penalty, self._truth, self._logistics[0])
            else:
                self._fill_values(fit, penalty)
        return fit

    def _fill_log_odds(self, fit: Coefficients, penalty: float) -> None:
        for place in np.flatnonzero(~np.isnan(self._truth.values).all(0)).tolist():
            pair = self._zeros(2)
            truth = self._truth.yes_or_no(place)
            self._fill_logits(pair, penalty, truth, self._logistics[place])
            fit.slopes[:, place] = pair.slopes[:, 1]
            fit.intercepts[place] = pair.intercepts[1] - pair.intercepts[0]

    def _fill_logits(
        self, fit: Coefficients, penalty: float, truth: Truth, model: LogisticRegression
    ) -> None:
        rows, labels, weights = hard_labels(truth)
        present = np.unique(labels)
        if len(present) > 1:
            model.set_params(C=1 / penalty)
            model.fit(self._matrix[rows], labels, sample_weight=weights)
            fitted = present[1:] if len(present) == 2 else present
            fit.slopes[:, fitted] = model.coef_.T
            fit.intercepts[fitted] = model.intercept_
        absent = np.setdiff1d(np.arange(len(fit.intercepts)), present)
        fit.intercepts[absent] = fit.intercepts[present].max() - _ABSENT_LOGIT

    def _fill_values(self, fit: Coefficients, penalty: float) -> None:
        values = self._truth.values
        if not self._absolute and not np.isnan(values).any():
            model = Ridge(alpha=penalty)
            model.fit(self._matrix, values, sample_weight=self._truth.row_weights)
            fit.slopes[:] = np.atleast_2d(model.coef_).T
            fit.intercepts[:] = model.intercept_
        else:
            self._fill_each_target(fit, penalty)

    def _fill_each_target(self, fit: Coefficients, penalty: float) -> None:
        for place, values in enumerate(self._truth.values.T):
            known = np.flatnonzero(~np.isnan(values))
            if not len(known):
                continue
            values = values[known].astype(float)
            if self._absolute:
                model = HuberRegressor(alpha=penalty, epsilon=1.1)
                values = values.clip(-_FARTHEST_TARGET, _FARTHEST_TARGET)
            else:
                model = Ridge(alpha=penalty)
            weights = self._truth.row_weights[known]
            model.fit(self._matrix[known], values, sample_weight=weights)
            fit.slopes[:, place] = model.coef_
            fit.intercepts[place] = model.intercept_
