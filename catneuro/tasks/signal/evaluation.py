"""Predicting for files with a signal's finished model, and measuring it on them."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from catneuro.assessment.assess import assess, compare
from catneuro.assessment.constant import constant_guess
from catneuro.assessment.record import FIGURE_TITLES, Assessment
from catneuro.data.frames import find_columns
from catneuro.data.roles import Roles
from catneuro.data.rows import DataError
from catneuro.data.signals.dataset import SignalDataset
from catneuro.data.signals.examples import Request
from catneuro.data.signals.files import read_examples
from catneuro.export.signal_model import SignalModel
from catneuro.runs.folder import MODEL
from catneuro.runs.progress import console
from catneuro.runs.tracked import Challenge, Registered, judged
from catneuro.tasks.signal.truth import truth_of
from catneuro.tasks.table.evaluation import labelled_rows
from catneuro.tasks.table.predictions import ROW, answers, free_name

_PLACES = ("path", "first_row", "last_row")


def request_for(model: SignalModel, encoding: str | None, **roles: object) -> Request:
    """How to read data for that model. `roles` are further fields of `Roles`."""
    targets = model.schema.target.names
    all_roles = Roles.model_validate({"targets": targets, **roles})
    return Request(all_roles, form=model.schema.form, encoding=encoding)


def predict_examples(
    model: SignalModel, data: Path, request: Request, keep: Sequence[str]
) -> pd.DataFrame:
    """Each example's result, then which example it is, then the columns to keep."""
    examples = model.read(data, request)
    for note in examples.notes:
        console.print(note)
    result = answers(model, model.run(examples.values))
    names = examples.names
    if names is None:
        names = pd.DataFrame(index=range(len(examples)))
    places = [name for name in _PLACES if name in names]
    if not places:
        result[ROW] = np.arange(len(examples))
    for name in dict.fromkeys([*places, *find_columns(names, keep, str(data))]):
        result[free_name(name, result)] = names[name].array
    return result


def evaluate_examples(
    model: SignalModel, data: Path, request: Request
) -> tuple[Assessment, list[str]]:
    """The model's figures on labelled data, or on its test part, and notes."""
    examples = read_examples(data, request).tested()
    target = model.schema.target
    labels = examples.labels
    assert labels is not None
    if labels.shape[1] != len(target.names):
        raise DataError(
            f"{data} has {labels.shape[1]} targets for each example, and the model"
            f" {len(target.names)}."
        )
    labelled = labelled_rows(target, labels.set_axis(list(target.names), axis=1))
    rows = labelled.rows
    truth = labelled.truth
    if examples.weights is not None:
        truth = replace(truth, weights=examples.weights[rows])
    if examples.groups is not None:
        truth = replace(truth, groups=pd.factorize(examples.groups[rows])[0])
    predictions = model.run(examples.values)[rows].reshape(truth.values.shape)
    constant = constant_guess(truth, len(truth))
    assessment = assess(
        truth, predictions, {"constant": constant}, "given", target.offsets
    )
    return assessment, [*examples.notes, *labelled.notes]


def challenge(dataset: SignalDataset, winner: Path, holder: Registered) -> Challenge:
    """Compare two models of the same data on its test examples."""
    test = dataset.division.folds[0].test
    truth = truth_of(dataset, test)
    models = [
        SignalModel(path.read_bytes()) for path in (winner, holder.folder / MODEL)
    ]
    ours, theirs = (
        each.run(dataset.values(test)).reshape(truth.values.shape) for each in models
    )
    metric = holder.params.get("metric")
    offsets = (models[0].schema.target.offsets, models[1].schema.target.offsets)
    judged_by = metric if metric in FIGURE_TITLES else None
    difference = compare(truth, ours, theirs, judged_by, offsets)
    return judged(difference, len(test), "example")
