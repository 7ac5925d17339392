"""Growing oblivious trees by gradient boosting, and choosing how many."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from catneuro.assessment.linear import Features
from catneuro.assessment.truth import at_most
from catneuro.data.outputs import as_targets, row_losses
from catneuro.data.rows import Rows, Split
from catneuro.training.flat_features import features_of
from catneuro.training.problem import Problem
from catneuro.training.trees.binning import Binning
from catneuro.training.trees.levels import add_from_leaves, best_cut, descend
from catneuro_base import clock

_DEPTHS = (3, 6, 4, 7, 6)
_CUT_PENALTY = 3.0
_LEAF_PENALTY = 1.0
_COLUMN_SHARE = 0.6
_FEWEST_COLUMNS = 3
_MOST_COLUMNS = 20
_ROW_SHARE = 0.8
# Cuts are chosen on at most so many rows and random mixtures of the outputs.
_MOST_CUT_ROWS = 20_000
_MOST_CUT_OUTPUTS = 3
# Absolute errors count as squared ones below this many scales of the target.
_SMOOTH_BELOW = 0.05
_LEAST_CHANCE = 1e-4

_MOST_ROUNDS = 1000
_FEWEST_ROUNDS = 150
_LOWEST_RATE = 0.05
# More rows bear more fitting. For each fourth root of the rows, these are the highest
# rate, and the rate times the rounds.
_HIGHEST_RATE = 0.022
_DISTANCE = 12
_ROUNDS_PER_CHECK = 10
_PATIENCE_CHECKS = 6
_MOST_CHECKED_ROWS = 10_000
_FEWEST_ROWS = 5000
# What a tree costs on one core: in itself, for each column that a level tries, for
# each cell of those, and for each output of each row.
_TREE_S = 5e-5
_COLUMN_S = 2e-5
_CELL_S = 7e-9
_OUTPUT_S = 1e-8
_BINNING_S = 1e-7  # for each cell, once


@dataclass(frozen=True)
class Tree:
    """A column and a cut for each level, and a value for each output and leaf."""

    cuts: Sequence[tuple[int, int]]
    values: np.ndarray

    def add_to(self, totals: np.ndarray, bins: np.ndarray) -> None:
        add_from_leaves(self.values, _leaves(self.cuts, bins), totals)


def _leaves(cuts: Sequence[tuple[int, int]], bins: np.ndarray) -> np.ndarray:
    leaves = np.zeros(bins.shape[1], np.uint8)
    for column, cut in cuts:
        descend(bins[column], cut, leaves)
    return leaves


@dataclass(frozen=True)
class Trees:
    """A boosted model, which gives logits or values as a network does."""

    binning: Binning
    start: np.ndarray
    trees: Sequence[Tree]

    def predict(self, features: Features) -> np.ndarray:
        bins = self.binning(features)
        totals = np.repeat(self.start[:, None], bins.shape[1], axis=1)
        for tree in self.trees:
            tree.add_to(totals, bins)
        return totals.T


def _columns_tried(columns: int) -> int:
    wanted = np.clip(_COLUMN_SHARE * columns, _FEWEST_COLUMNS, _MOST_COLUMNS)
    return min(int(wanted), columns)


class Booster:
    """Grows one tree after another on some rows.

    Args:
        problem: The encoded rows and the loss.
        rows: The numbers of the rows to learn from.
        rate: The factor on each tree's values.
        seed: Draws the rows and columns that each cut is chosen on.

    Example:
        >>> booster = Booster(problem, train, rate=0.1, seed=0)  # doctest: +SKIP
        >>> booster.grow()  # doctest: +SKIP
        >>> booster.model.predict(features)  # doctest: +SKIP
    """

    def __init__(
        self, problem: Problem, rows: np.ndarray, rate: float, seed: int
    ) -> None:
        data = problem.data.take(rows)
        features = features_of(problem.lowering.inputs, data.dense)
        self._loss = problem.loss
        self._rng = np.random.default_rng(seed)
        self._targets = np.ascontiguousarray(np.nan_to_num(data.targets).T)
        is_known = np.ascontiguousarray(~np.isnan(data.targets).T)
        self._row_weights = data.sample_weight.prod(1)
        self._weights = is_known * self._row_weights
        outputs = len(self._targets)
        self._rate = rate
        self._independent = outputs
        if self._loss == "divergence":  # the logits matter only up to a constant
            self._rate *= (outputs - 1) / outputs
            self._independent = 1 if outputs == 2 else outputs
        binning = Binning(features, data.targets[:, : self._independent])
        self._bins = binning(features)
        self._trees: list[Tree] = []
        self.model = Trees(binning, self._start(), self._trees)
        self._totals = np.repeat(self.model.start[:, None], data.size, axis=1)

    def _start(self) -> np.ndarray:
        if self._loss == "absolute":  # such targets are centred on their median
            return np.zeros(len(self._targets), np.float32)
        sums = (self._weights * self._targets).sum(1)
        means = sums / np.maximum(self._weights.sum(1), _LEAST_CHANCE)
        if self._loss == "squared":
            return means
        chances = means.clip(_LEAST_CHANCE, 1 - _LEAST_CHANCE)
        if self._loss == "logistic":
            return np.log(chances / (1 - chances))
        return np.log(chances)

    def _derivatives(self) -> tuple[np.ndarray, np.ndarray]:
        """The loss's downward slope and its curvature, for each output and row."""
        predicted = as_targets(self._loss, self._totals.T).T
        errors = self._weights * (self._targets - predicted)
        if self._loss == "squared":
            return errors, self._weights
        if self._loss == "absolute":
            sizes = np.maximum(np.abs(self._targets - predicted), _SMOOTH_BELOW)
            return errors / sizes, self._weights / sizes
        return errors, self._weights * predicted * (1 - predicted)

    def _cuts(self, slopes: np.ndarray, depth: int) -> list[tuple[int, int]]:
        rng = self._rng
        columns, rows = self._bins.shape
        count = min(math.ceil(_ROW_SHARE * rows), _MOST_CUT_ROWS)
        sample = rng.choice(rows, count, replace=False)
        sampled = slopes[: self._independent, sample]
        if len(sampled) > _MOST_CUT_OUTPUTS:
            mixing = rng.normal(size=(_MOST_CUT_OUTPUTS, len(sampled)))
            sampled = np.einsum("mo,or->mr", mixing, sampled)
        gradients = np.empty((1 + len(sampled), count), np.float32)
        gradients[0] = self._row_weights[sample]
        gradients[1:] = sampled
        # Noise of the size of a chance gain keeps the trees from all being alike.
        noise = float(np.mean(sampled**2))
        tried = _columns_tried(columns)
        counts = self.model.binning.counts
        leaves = np.zeros(count, np.uint8)
        cuts = []
        for level in range(depth):
            found = []
            draws = rng.normal(0, noise, tried).tolist()
            for column, draw in zip(rng.permutation(columns), draws, strict=False):
                sums = np.zeros((len(gradients), counts[column], 2**level), np.float32)
                bins = self._bins[column].take(sample)
                cut, score = best_cut(bins, leaves, gradients, sums, _CUT_PENALTY)
                found.append((score + draw, int(column), cut))
            _, column, cut = max(found)
            descend(self._bins[column].take(sample), cut, leaves)
            cuts.append((column, cut))
        return cuts

    def grow(self) -> Tree:
        """Add a tree to `model`."""
        slopes, curvatures = self._derivatives()
        depth = _DEPTHS[len(self._trees) % len(_DEPTHS)]
        cuts = self._cuts(slopes, depth)
        leaves = _leaves(cuts, self._bins)
        places = leaves.astype(np.intp)
        values = np.empty((len(slopes), 2**depth), np.float32)
        for output, slope in enumerate(slopes):
            curvature = np.bincount(places, curvatures[output], 2**depth)
            total = np.bincount(places, slope, 2**depth)
            values[output] = total / (curvature + _LEAF_PENALTY)
        tree = Tree(cuts, self._rate * values)
        add_from_leaves(tree.values, leaves, self._totals)
        self._trees.append(tree)
        return tree


@dataclass(frozen=True)
class BoostingPlan:
    """How trees are grown: at most so many, on at most so many rows, at that rate."""

    rounds: int
    rows: int
    rate: float

    @staticmethod
    def within(seconds: float, problem: Problem) -> "BoostingPlan":
        """The plan for one fold. It follows a fixed rule, and not the clock."""
        features = features_of(problem.lowering.inputs, problem.data.dense[:0])
        outputs = problem.lowering.outputs
        rows = len(problem.split.train)
        cells = min(rows, _MOST_CUT_ROWS) * min(outputs, _MOST_CUT_OUTPUTS) ** 0.5
        column_s = _COLUMN_S + _CELL_S * cells
        cuts_s = _TREE_S + _columns_tried(features.columns) * column_s
        row_s = _OUTPUT_S * outputs
        # Half of the time must suffice for binning the rows and for the fewest rounds.
        least_row_s = _BINNING_S * features.columns + _FEWEST_ROUNDS * row_s
        most_rows = max(seconds / 2 / least_row_s, _FEWEST_ROWS)
        rounds = seconds / (cuts_s + min(rows, most_rows) * row_s)
        rounds = min(max(rounds, _ROUNDS_PER_CHECK), _MOST_ROUNDS)
        rate = min(rows, most_rows) ** 0.25 * min(_DISTANCE / rounds, _HIGHEST_RATE)
        return BoostingPlan(int(rounds), int(most_rows), max(rate, _LOWEST_RATE))

    def booster(self, problem: Problem, rows: np.ndarray, seed: int) -> Booster:
        return Booster(problem, at_most(rows, self.rows), self.rate, seed)


class _Fold:
    """A booster, with its outputs for some rows that it does not learn from."""

    def __init__(self, problem: Problem, booster: Booster, held: Rows) -> None:
        self.booster = booster
        self._loss = problem.loss
        self._held = held
        features = features_of(problem.lowering.inputs, held.dense)
        self._bins = booster.model.binning(features)
        self._totals = np.repeat(booster.model.start[:, None], held.size, axis=1)

    def loss_after(self, rounds: int) -> float:
        """Grow so many more trees, and sum the held rows' losses."""
        for _ in range(rounds):
            self.booster.grow().add_to(self._totals, self._bins)
        losses = row_losses(self._loss, self._totals.T, self._held.targets)
        return float((losses * self._held.sample_weight.prod(1)).sum())


def boost_folds(
    problem: Problem,
    splits: Sequence[Split],
    plan: BoostingPlan,
    deadline: float,
) -> list[Trees]:
    """A model for each fold. All have the number of trees that is best over all."""
    folds = []
    for seed, split in enumerate(splits):
        held = problem.data.take(at_most(split.validation, _MOST_CHECKED_ROWS))
        folds.append(_Fold(problem, plan.booster(problem, split.train, seed), held))
    losses: list[float] = []
    best = 0
    for check in range(max(plan.rounds // _ROUNDS_PER_CHECK, 1)):
        losses.append(sum(fold.loss_after(_ROUNDS_PER_CHECK) for fold in folds))
        best = int(np.argmin(losses))
        if check - best >= max(_PATIENCE_CHECKS, best // 4) or clock.now() > deadline:
            break
    rounds = (best + 1) * _ROUNDS_PER_CHECK
    models = [fold.booster.model for fold in folds]
    return [replace(model, trees=model.trees[:rounds]) for model in models]
