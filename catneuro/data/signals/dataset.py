"""Labelled examples made ready for a search."""

import hashlib
from dataclasses import dataclass

import numpy as np
import pandas as pd

from catneuro.data.roles import Roles
from catneuro.data.rows import DataError, Rows
from catneuro.data.signals.examples import Examples
from catneuro.data.signals.holdout import Division, divide
from catneuro.data.signals.labels import read_labels
from catneuro.data.signals.schema import SignalSchema
from catneuro.data.splits import Holdout
from catneuro.data.targets import fit_target, strata_of, target_matrix

_FEWEST_SAMPLES = 64


@dataclass(frozen=True)
class SignalDataset:
    """Examples with their targets and their folds.

    Attributes:
        schema: The examples' form, and the target.
        rows: Each example flattened, in its own type, with its targets.
        division: Which rows train, choose and test.
        notes: Sentences on what was decided or left out.
    """

    schema: SignalSchema
    rows: Rows
    division: Division
    notes: list[str]

    def labels(self, rows: np.ndarray) -> Rows:
        """Those rows' targets and weights, without their values."""
        return self.rows._replace(dense=self.rows.values).take(rows)

    def values(self, rows: np.ndarray) -> np.ndarray:
        """Those examples, in their own shape."""
        return self.rows.dense[rows].reshape(-1, *self.schema.form.shape)


def digest_of(examples: Examples) -> str:
    """A hash of all that decides a search's result."""
    digest = hashlib.sha256(examples.values.data)
    digest.update(repr(examples.form).encode())
    columns = [examples.parts, examples.groups, examples.weights]
    if examples.labels is not None:
        columns += [column for _, column in examples.labels.items()]
    for column in columns:
        if column is not None:
            texts = np.asarray(column).astype(str).astype(object)
            digest.update(pd.util.hash_array(texts).data)
    return digest.hexdigest()


def _weights(examples: Examples) -> np.ndarray:
    if examples.weights is None:
        return np.ones(len(examples))
    try:
        weights = np.asarray(examples.weights, float)
    except ValueError as error:
        raise DataError(f"Sample weights must be numbers: {error}") from error
    if weights.ndim != 1 or not (np.isfinite(weights) & (weights >= 0)).all():
        raise DataError("Sample weights must be one number from 0 up for each example.")
    if not weights.any():
        raise DataError("All sample weights are zero. At least one must be above zero.")
    return weights


def prepare(
    examples: Examples, roles: Roles, holdout: Holdout, robust: bool = False
) -> SignalDataset:
    """Read the targets, leave out examples that have none, and divide the rest."""
    assert examples.labels is not None
    form = examples.form
    if form.kind == "sound" and form.shape[1] < _FEWEST_SAMPLES:
        raise DataError(
            f"Clips of {form.shape[1]} samples are too short for sound features. If"
            " these are no raw samples, leave out the sample rate."
        )
    task, wanted = read_labels(examples.labels, roles, examples.task)
    weights = _weights(examples)
    usable = wanted.notna().any(axis=1).to_numpy() & (weights > 0)
    notes = list(examples.notes)
    if not usable.any():
        raise DataError("No example has a label.")
    if not usable.all():
        notes.append(
            f"Left out {(~usable).sum():,} examples without a label or weight."
        )
        kept = np.flatnonzero(usable)
        examples = examples.take(kept)
        wanted = wanted.iloc[kept]
        weights = weights[kept]
    division = divide(examples, strata_of(task, wanted), holdout)
    target = fit_target(task, wanted, division.folds[0].train, robust)
    rows = Rows.of(
        examples.values.reshape(len(examples), -1),
        target_matrix(target, wanted),
        None if examples.weights is None else weights / weights.mean(),
    )
    schema = SignalSchema(examples.form, target)
    return SignalDataset(schema, rows, division, notes + division.notes)
