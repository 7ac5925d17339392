"""A linear model of sparse rows, by stochastic gradient descent.

Scikit-learn's solvers cannot keep to a pattern of pruned weights or start from another
model's outputs, and with many classes they take ten times as long.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from catneuro.data.outputs import row_losses
from catneuro.data.rows import Loss
from catneuro_base.jit import compiler

_EPOCHS = 4
_EPOCHS_AFTER_PRUNING = 2
_FEWEST_UPDATES = 3000
_MOST_EPOCHS = 12
_BIAS_RATE = 0.02  # as a share of the slopes' rate
_FACTORS = (0.0, 0.25, 0.35, 0.5, 0.7, 1.0, 1.4, 2.0, 2.8, 4.0)
_SMALLEST_SHARE = 1e-6


@dataclass(frozen=True)
class Goal:
    """What a linear model should add to.

    Attributes:
        targets: A row of float32 for each example, with NaN where one is missing.
        weights: How much each example counts, with a mean of 1.
        loss: "divergence", "logistic" or "squared".
        offsets: The outputs that each example has already.
    """

    targets: np.ndarray
    weights: np.ndarray
    loss: Loss
    offsets: np.ndarray

    @staticmethod
    def of(targets: np.ndarray, weights: np.ndarray, loss: Loss) -> "Goal":
        """With the best constant as its offsets."""
        known = weights @ ~np.isnan(targets)
        constant = (weights @ np.nan_to_num(targets)) / np.maximum(known, 1e-9)
        if loss != "squared":
            shares = constant.clip(_SMALLEST_SHARE, 1 - _SMALLEST_SHARE)
            constant = np.log(shares / (1 - shares) if loss == "logistic" else shares)
        offsets = np.tile(constant.astype(np.float32), (len(targets), 1))
        return Goal(targets, weights.astype(np.float32), loss, offsets)

    def after(self, outputs: np.ndarray) -> "Goal":
        """What is left to learn beyond those further outputs."""
        return replace(self, offsets=self.offsets + outputs)

    def losses(self, rows: np.ndarray, outputs: np.ndarray | float) -> np.ndarray:
        """Those rows' weighted losses, once their further outputs are calibrated."""
        offsets = self.offsets[rows]
        targets = self.targets[rows]
        by_factor = (
            self.weights[rows]
            * row_losses(self.loss, offsets + each * outputs, targets)
            for each in _FACTORS
        )
        return min(by_factor, key=np.sum)


@dataclass(frozen=True)
class Linear:
    """A linear model. Slopes that are not `kept` have been pruned to zero."""

    slopes: np.ndarray
    bias: np.ndarray
    kept: np.ndarray

    def outputs(self, matrix: sparse.csr_array) -> np.ndarray:
        return matrix @ self.slopes + self.bias


@compiler(fastmath={"reassoc", "contract"})
def _descend(
    matrix: tuple[np.ndarray, np.ndarray, np.ndarray],
    goal: tuple[np.ndarray, np.ndarray, np.ndarray],
    model: tuple[np.ndarray, np.ndarray, np.ndarray],
    order: np.ndarray,
    rate: float,
    softmax: bool,
    sigmoid: bool,
) -> None:
    """One update for each row in `order`, at a rate that falls to zero."""
    starts, columns, values = matrix
    targets, weights, offsets = goal
    slopes, bias, kept = model
    width = len(bias)
    outputs = np.empty(width, np.float32)
    for update in range(len(order)):
        row = order[update]
        for place in range(width):
            outputs[place] = offsets[row, place] + bias[place]
        square = 0.0
        for entry in range(starts[row], starts[row + 1]):
            value = values[entry]
            own = slopes[columns[entry]]
            square += value * value
            for place in range(width):
                outputs[place] += value * own[place]

        if softmax:
            top = outputs[0]
            for place in range(width):
                top = max(top, outputs[place])
            total = 0.0
            for place in range(width):
                outputs[place] = math.exp(max(outputs[place] - top, -30.0))
                total += outputs[place]
            for place in range(width):
                outputs[place] /= total
        elif sigmoid:
            for place in range(width):
                outputs[place] = 1 / (1 + math.exp(min(-outputs[place], 30.0)))

        # A long or heavy row takes no longer a step than the rate allows.
        step = (
            rate * (1 - update / len(order)) * min(weights[row], 1 / max(square, 0.5))
        )
        for place in range(width):
            error = targets[row, place] - outputs[place]
            outputs[place] = 0.0 if math.isnan(error) else step * error
            bias[place] += _BIAS_RATE * outputs[place]
        for entry in range(starts[row], starts[row + 1]):
            value = values[entry]
            own = slopes[columns[entry]]
            is_kept = kept[columns[entry]]
            for place in range(width):
                own[place] += value * outputs[place] * is_kept[place]


@dataclass(frozen=True)
class Descent:
    """Fits linear models to some rows.

    Args:
        matrix: The inputs of all examples. Its rows have a length of about 1.
        goal: Their targets.
        rows: The examples to learn from.
        rate: The first step's size. A lower one regularises more.
    """

    matrix: sparse.csr_array
    goal: Goal
    rows: np.ndarray
    rate: float

    def fit(self) -> Linear:
        shape = (self.matrix.shape[1], self.goal.targets.shape[1])
        slopes = np.zeros(shape, np.float32)
        model = Linear(slopes, np.zeros(shape[1], np.float32), np.ones(shape, np.uint8))
        epochs = math.ceil(_FEWEST_UPDATES / max(len(self.rows), 1))
        self._train(model, min(max(epochs, _EPOCHS), _MOST_EPOCHS), self.rate)
        return model

    @cached_property
    def _commonness(self) -> np.ndarray:
        """For each input, the root of its column's length."""
        squares = np.bincount(self.matrix.indices, self.matrix.data**2)
        return squares[:, None].astype(np.float32) ** 0.25

    def pruned(self, model: Linear, size: int) -> Linear:
        """With only the slopes that matter most, which then make up for the others."""
        if np.count_nonzero(model.slopes) <= size:
            return model
        merits = np.abs(model.slopes) * self._commonness
        alive = np.flatnonzero(merits)
        kept = np.zeros(merits.shape, np.uint8)
        kept.flat[alive[np.argpartition(-merits.flat[alive], size)[:size]]] = 1
        smaller = Linear(model.slopes * kept, model.bias.copy(), kept)
        self._train(smaller, _EPOCHS_AFTER_PRUNING, self.rate / 2)
        return smaller

    def _train(self, model: Linear, epochs: int, rate: float) -> None:
        rng = np.random.default_rng(0)
        matrix = self.matrix
        goal = self.goal
        _descend(
            (
                np.asarray(matrix.indptr, np.int64),
                np.asarray(matrix.indices, np.int32),
                matrix.data,
            ),
            (goal.targets, goal.weights, goal.offsets),
            (model.slopes, model.bias, model.kept),
            np.concatenate([rng.permutation(self.rows) for _ in range(epochs)]),
            rate,
            goal.loss == "divergence",
            goal.loss == "logistic",
        )
