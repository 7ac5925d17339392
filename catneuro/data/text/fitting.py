"""Fitting a text's scorer, and scoring each example without its own target.

A network that was trained on scores which had seen their targets would trust them far
too much. So the examples are dealt into folds, and each fold is scored by a model of
the others. The scorer that is handed over is fitted to all of them in the same way.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from catneuro.data.outputs import as_targets
from catneuro.data.text.descent import Descent, Goal, Linear
from catneuro.data.text.features import Features
from catneuro.data.text.scorer import TextScorer

_RATES = (0.1, 0.3, 1.0, 3.0, 10.0)
_SQUARED_RATES = (0.01, 0.03, 0.1, 0.3, 1.0)
_MOST_CELLS = 10_000_000
# Pruning keeps one weight in so many at each step.
_PRUNING = 4
_FEWEST_WEIGHTS = 200
# A smaller scorer must surely lose less than this share of the loss without any text.
_NEAR = 0.005
_TELLING_DEVIATIONS = 2.0


@dataclass(frozen=True)
class Fold:
    """Examples to learn from and others to score, with what is left to learn."""

    train: np.ndarray
    held: np.ndarray
    goal: Goal


@dataclass(frozen=True)
class FittedText:
    """A scorer, with the scores that a network can be trained on.

    Attributes:
        scorer: Fitted to all of the examples.
        scores: Each example's, from a scorer that had not seen it.
        is_telling: Whether those say something that the other columns do not.
    """

    scorer: TextScorer
    scores: np.ndarray
    is_telling: bool


def best_rate(matrix: sparse.csr_array, fold: Fold) -> tuple[float, Linear]:
    """The rate whose model does best on the fold's held examples, and that model."""
    rates = _SQUARED_RATES if fold.goal.loss == "squared" else _RATES
    held = matrix[fold.held]
    lowest = math.inf
    for rate in reversed(rates):
        model = Descent(matrix, fold.goal, fold.train, rate).fit()
        loss = fold.goal.losses(fold.held, model.outputs(held)).mean()
        if loss > lowest:
            break
        lowest = loss
        best = (rate, model)
    return best


def _sizes(
    descent: Descent, model: Linear, held: np.ndarray, most_weights: int
) -> list[int]:
    """The sizes that pruning goes through, down to the smallest that costs nothing."""

    def losses(model: Linear) -> np.ndarray:
        return descent.goal.losses(held, model.outputs(descent.matrix[held]))

    sizes = [_PRUNING * most_weights, most_weights]
    for size in sizes:
        model = descent.pruned(model, size)
    largest = losses(model)
    tolerance = _NEAR * descent.goal.losses(held, 0.0).mean()
    while (size := sizes[-1] // _PRUNING) >= _FEWEST_WEIGHTS:
        model = descent.pruned(model, size)
        rises = losses(model) - largest
        if rises.mean() + rises.std() / math.sqrt(len(held)) > tolerance:
            break
        sizes.append(size)
    return sizes


def _is_telling(folds: Sequence[Fold], sums: np.ndarray) -> bool:
    """Whether the scores go with what is left to learn, by a score test."""
    products = []
    for fold in folds:
        goal = fold.goal
        expected = as_targets(goal.loss, goal.offsets[fold.held])
        errors = np.nan_to_num(goal.targets[fold.held] - expected)
        centred = sums[fold.held] - sums[fold.held].mean(0)
        products.append((errors * centred).sum(1))
    terms = np.concatenate(products, dtype=float)
    return bool(terms.sum() > _TELLING_DEVIATIONS * np.linalg.norm(terms))


def fit_text(
    texts: Sequence[str], folds: Sequence[Fold], whole: Goal, most_weights: int
) -> FittedText:
    """Fit a scorer to one column.

    Args:
        texts: Each example's, `prepared`.
        folds: Their held parts cover the examples.
        whole: What is left to learn, if all the examples are learned from.
        most_weights: The scorer's.
    """
    outputs = whole.targets.shape[1]
    places, distinct = pd.factorize(np.array(texts, object))
    features = Features.of(distinct.tolist(), _MOST_CELLS // outputs)
    matrix = features.matrix[places]
    first = folds[0]
    rate, unpruned = best_rate(matrix, first)
    descent = Descent(matrix, first.goal, first.train, rate)
    sizes = _sizes(descent, unpruned, first.held, max(most_weights - outputs, 1))

    def fit(goal: Goal, rows: np.ndarray) -> Linear:
        descent = Descent(matrix, goal, rows, rate)
        model = unpruned if rows is first.train else descent.fit()
        for size in sizes:
            model = descent.pruned(model, size)
        return model

    sums = np.zeros((len(texts), outputs), np.float32)
    for fold in folds:
        sums[fold.held] = fit(fold.goal, fold.train).outputs(matrix[fold.held])
    final = fit(whole, np.arange(len(texts)))
    scores = np.column_stack([np.log1p(features.lengths[places]), sums])
    scorer = features.scorer(final.slopes, final.bias)
    return FittedText(scorer, scores, _is_telling(folds, sums))
