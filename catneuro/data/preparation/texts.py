"""The scores that stand for a table's columns of text."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from catneuro.data.cells.forms import TEXT
from catneuro.data.encoding import Column, Encoding
from catneuro.data.outputs import loss_for
from catneuro.data.preparation.fitting import fit_number
from catneuro.data.preparation.held_out import groups_of, times_of
from catneuro.data.recipe import LEFT_OUT, first_rows
from catneuro.data.table import Table
from catneuro.data.targets import Target
from catneuro.data.text.descent import Descent, Goal
from catneuro.data.text.features import scores_of
from catneuro.data.text.fitting import FittedText, Fold, best_rate, fit_text
from catneuro.data.text.ngrams import LONGEST, prepared

_WEIGHTS = (10_000, 50_000)  # between these, one for every two examples
_WEIGHTS_PER_OUTPUT = 600
# The share of a limit on weights that text may take.
_ROOM_ALONE = 0.75
_ROOM_BESIDE_OTHERS = 0.5
_FOLDS = 5
_FEWEST_FOLDS = 3
_FEWEST_ROWS = 10_000
# What a character costs on one core: to hash, in a fit, and for each output there.
_HASHING_S = 2e-7
_FIT_S = 7e-8
_OUTPUT_S = 7e-9
_FITS_BESIDE_FOLDS = 3
_FAR_TARGET = 5
_BINS = 8
_FAR_NUMBER = 3
_MOST_OTHERS = 200


@dataclass(frozen=True)
class Examples:
    """The examples that scorers may learn from.

    Attributes:
        rows: Their places in the table.
        targets: As a network is trained towards them.
        weights: How much each counts.
        units: A number that those which are held out together share.
        in_order: Whether `units` are times, so that neighbours are alike.
    """

    rows: np.ndarray
    targets: np.ndarray
    weights: np.ndarray
    units: np.ndarray
    in_order: bool

    @staticmethod
    def of(
        table: Table,
        example_of_row: np.ndarray,
        known: np.ndarray,
        keys: np.ndarray,
        targets: np.ndarray,
    ) -> "Examples":
        """The `known` examples. `keys` has a hash for each, which near copies share."""
        rows = first_rows(example_of_row)[known]
        used = example_of_row != LEFT_OUT
        weights = np.bincount(example_of_row[used], table.weights()[used])[known]
        units = keys[known]
        if table.roles.group:
            units = groups_of(table, table.roles.group, rows)
        elif table.roles.time:
            units = times_of(table, table.roles.time, rows)
        return Examples(rows, targets, weights, units, bool(table.roles.time))

    def sample(self, count: float) -> "Examples":
        """At most so many, evenly spread."""
        size = int(min(count, len(self.rows)))
        places = np.linspace(0, len(self.rows) - 1, size).astype(int)
        arrays = ("rows", "targets", "weights", "units")
        return replace(self, **{name: getattr(self, name)[places] for name in arrays})

    def folds(self, most: int) -> np.ndarray:
        """Each example's fold. There are at least two."""
        ranks = np.unique(self.units, return_inverse=True)[1]
        if not ranks.any():
            ranks = np.arange(len(ranks))
        if self.in_order:
            return np.unique(most * ranks // (ranks.max() + 1), return_inverse=True)[1]
        return ranks % most


def _goal(examples: Examples, target: Target) -> Goal:
    targets = examples.targets.clip(-_FAR_TARGET, _FAR_TARGET)
    weights = examples.weights / examples.weights.mean()
    loss = loss_for(target)
    if loss == "divergence" and target.outputs == 2:
        return Goal.of(np.ascontiguousarray(targets[:, 1:]), weights, "logistic")
    return Goal.of(targets, weights, loss)


def _additive_inputs(encoding: Encoding, matrix: np.ndarray) -> sparse.csr_array:
    """Each category as flags, and each number as itself and as flags of its bins."""
    blocks = []
    rows = np.arange(len(matrix))
    for column, values in zip(encoding.columns, matrix.T, strict=True):
        codes = values
        if not column.codes:
            standard = np.nan_to_num((values - column.centre) / column.scale)
            blocks.append(
                sparse.csr_array(standard.clip(-_FAR_NUMBER, _FAR_NUMBER)[:, None])
            )
            edges = np.quantile(standard, np.arange(1, _BINS) / _BINS)
            codes = np.where(np.isnan(values), _BINS, np.searchsorted(edges, standard))
        blocks.append(sparse.csr_array((np.ones(len(rows)), (rows, codes.astype(int)))))
    return (sparse.hstack(blocks, "csr") / math.sqrt(len(blocks))).astype(np.float32)


def _beyond_others(
    others: sparse.csr_array, folds: list[Fold], whole: Goal
) -> tuple[list[Fold], Goal]:
    """With what an additive model of the other columns explains taken as given.

    Otherwise their effects would be noise to the text, and could drown it.
    """
    first = folds[0]
    rate, model = best_rate(others, first)
    helped = whole.losses(first.held, model.outputs(others[first.held]))
    if helped.mean() >= whole.losses(first.held, 0.0).mean():
        return folds, whole

    def left_by(rows: np.ndarray) -> Goal:
        return whole.after(Descent(others, whole, rows, rate).fit().outputs(others))

    every = np.arange(others.shape[0])
    return [replace(fold, goal=left_by(fold.train)) for fold in folds], left_by(every)


def _affordable(
    table: Table, names: Sequence[str], examples: Examples, outputs: int, seconds: float
) -> tuple[Examples, int]:
    """The examples and the number of folds, by a rule that does not read the clock."""
    characters = 0
    for name in names:
        cells = table.values[name]
        lengths = np.minimum(cells.categories.str.len(), LONGEST)
        characters += int(np.sum(np.take(lengths, cells.codes[examples.rows])))

    def needed_s(folds: int) -> float:
        fits = folds + _FITS_BESIDE_FOLDS
        return characters * (_HASHING_S + fits * (_FIT_S + _OUTPUT_S * outputs))

    if needed_s(_FOLDS) <= seconds:
        return examples, _FOLDS
    rows = len(examples.rows) * seconds / needed_s(_FEWEST_FOLDS)
    return examples.sample(max(rows, _FEWEST_ROWS)), _FEWEST_FOLDS


def _most_weights(
    goal: Goal, columns: int, others: Encoding, max_weights: int | None
) -> int:
    """Of the scorer of one of so many columns."""
    rows, outputs = goal.targets.shape
    usual = int(np.clip(rows // 2, *_WEIGHTS)) + _WEIGHTS_PER_OUTPUT * (outputs - 1)
    if max_weights is None:
        return usual
    # About what a linear model of the scores and a least network of the rest need.
    needed = (columns + 1) * (outputs + 1) * (outputs + 3) + 3 * others.number_width
    needed += sum(column.levels + 1 for column in others.categories)
    share = _ROOM_BESIDE_OTHERS if others.columns else _ROOM_ALONE
    room = min(share * max_weights, max_weights - needed)
    return min(usual, int(room / columns))


def fit_texts(
    table: Table,
    names: Sequence[str],
    others: Encoding,
    examples: Examples,
    target: Target,
    max_weights: int | None,
    seconds: float,
) -> dict[str, FittedText]:
    """A scorer for each of those columns, with scores for all of the table's rows.

    Args:
        table: Its columns have been read.
        names: Those that hold text.
        others: The encoding of the rest.
        examples: What may be learned from.
        target: What is predicted.
        max_weights: The limit on the whole model.
        seconds: About how long it may take. A long table is sampled.
    """
    examples, count = _affordable(table, names, examples, target.outputs, seconds)
    whole = _goal(examples, target)
    fold_of = examples.folds(count)
    folds = [
        Fold(np.flatnonzero(fold_of != each), np.flatnonzero(fold_of == each), whole)
        for each in range(fold_of.max(), -1, -1)
    ]
    if 0 < len(others.columns) <= _MOST_OTHERS:
        matrix = others.matrix(table.values, examples.rows)
        folds, whole = _beyond_others(_additive_inputs(others, matrix), folds, whole)
    outputs = whole.targets.shape[1]
    most = _most_weights(whole, len(names), others, max_weights)

    fitted = {}
    unseen = np.setdiff1d(np.arange(len(table)), examples.rows)
    for name in names:
        cells = table.values[name]
        texts = np.array([prepared(each) for each in cells.categories], object)
        found = fit_text(texts[cells.codes[examples.rows]].tolist(), folds, whole, most)
        scores = np.empty((len(table), 1 + outputs), np.float32)
        scores[examples.rows] = found.scores
        scores[unseen] = scores_of(found.scorer, texts[cells.codes[unseen]].tolist())
        fitted[name] = replace(found, scores=scores)
    return fitted


def _short(number: float) -> float:
    """With no more digits than matter, since they fill the model's file."""
    return float(f"{number:.4g}")


def _score_columns(
    table: Table, name: str, scores: np.ndarray, rows: np.ndarray
) -> list[Column]:
    """An input for each of a text's scores that varies among those rows."""
    columns = []
    for place, values in enumerate(scores[rows].T):
        own_name = f"{name} (score {place})"
        while own_name in table.offered:
            own_name += "_"
        if column := fit_number(own_name, TEXT, values):
            centre = column.centre + column.origin
            scaled = Column(
                own_name, TEXT, centre=_short(centre), scale=_short(column.scale)
            )
            columns.append(replace(scaled, score_of=name, score=place))
    return columns


def with_scores(
    table: Table, others: Encoding, fitted: dict[str, FittedText], rows: np.ndarray
) -> tuple[Encoding, dict[str, np.ndarray]]:
    """The encoding with the texts that are worth reading, and those texts' scores.

    A text that says nothing is still read if the user named it, or if no other column
    is left.
    """
    kept = [name for name in fitted if fitted[name].is_telling or table.told(name)]
    if not kept and not others.columns:
        kept = list(fitted)
    columns = list(others.columns)
    for name in kept:
        columns += _score_columns(table, name, fitted[name].scores, rows)
    scorers = {name: fitted[name].scorer for name in kept}
    scores = {name: fitted[name].scores for name in kept}
    return replace(others, columns=tuple(columns), scorers=scorers), scores
