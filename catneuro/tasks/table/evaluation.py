"""Measuring a table's finished model on any labelled rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from catneuro.assessment.assess import assess
from catneuro.assessment.constant import constant_guess
from catneuro.assessment.record import Assessment
from catneuro.assessment.text import counted
from catneuro.assessment.truth import UNKNOWN, Truth
from catneuro.data.cells import Cells, Form
from catneuro.data.frames import as_frame, find_columns, listed
from catneuro.data.personal import quoted
from catneuro.data.rows import DataError
from catneuro.data.spelling import MISSING, DateOrder, Decimal, trimmed
from catneuro.data.targets import Target, read_known_targets
from catneuro.export.table_model import TableModel

_MOST_QUOTED = 5
_SUM_TOLERANCE = 0.011


@dataclass(frozen=True)
class Labelled:
    """The rows of a table that can be scored.

    Attributes:
        rows: Their places in the table.
        truth: Their targets.
        notes: Sentences on the rows that were left out or have an unknown class.
    """

    rows: np.ndarray
    truth: Truth
    notes: list[str]


def class_names(target: Target) -> tuple[str, ...]:
    return tuple(str(each) for each in target.classes)


def truth_of(
    target: Target, values: np.ndarray, weights: np.ndarray, groups: np.ndarray | None
) -> Truth:
    """`values` are probabilities, or numbers in the targets' own units."""
    names = class_names(target) or target.names
    classifies = bool(target.classes)
    return Truth(values, names, classifies, weights, groups, target.is_multi_label)


def labelled_rows(
    target: Target,
    frame: pd.DataFrame,
    weight: str | None = None,
    group: str | None = None,
    decimal: Decimal | None = None,
    missing: Sequence[str] = (),
) -> Labelled:
    """Read the targets, and leave out the rows that have none or weigh nothing.

    `missing` holds the user's words and numbers for a missing cell.
    """
    frame = as_frame(frame)
    spelt = find_columns(frame, target.names, "The labelled table")
    own = frame[spelt].set_axis(list(target.names), axis=1)
    cells = Cells(own, decimal, missing=missing)
    notes: list[str] = []
    if target.task == "classification":
        values, has_target = _labels(target, own, cells, notes)
    else:
        values, has_target = _numbers(target, own, cells)
    if not has_target.any():
        raise DataError(f"No row has a value for {listed(target.names)}.")
    if unlabelled := int((~has_target).sum()):
        notes.append(f"Left out {counted(unlabelled, 'row')} without a target.")
    weights = _weights(frame, weight, decimal)
    rows = np.flatnonzero(has_target & (weights > 0))
    if not len(rows):
        raise DataError("Every row that has a target has a weight of zero.")
    if weightless := int(has_target.sum()) - len(rows):
        notes.append(f"Left out {counted(weightless, 'row')} with a weight of zero.")
    groups = None
    if group:
        (column,) = find_columns(frame, [group])
        groups = pd.factorize(frame[column])[0]
    return Labelled(rows, truth_of(target, values, weights, groups).take(rows), notes)


def _labels(
    target: Target, own: pd.DataFrame, cells: Cells, notes: list[str]
) -> tuple[np.ndarray, np.ndarray]:
    """One-hot rows, and which rows have a label. An unknown label has only zeros."""
    known = read_known_targets(own, cells, target).iloc[:, 0]
    places = pd.Index(target.classes, dtype=object).get_indexer(known)
    spelt = cells.read(target.names[0], Form("category"))[1]
    texts = pd.Series(
        np.array([trimmed(each) for each in spelt.categories])[spelt.codes]
    )
    unknown = (places == UNKNOWN) & ~texts.isin(MISSING).to_numpy()
    if unknown.any():
        distinct = texts[unknown].unique()
        strangers = ", ".join(quoted(str(each)) for each in distinct[:_MOST_QUOTED])
        if len(distinct) > _MOST_QUOTED:
            strangers += f" and {len(distinct) - _MOST_QUOTED:,} more"
        if (places == UNKNOWN).all():
            raise DataError(
                f"No label in {target.names[0]!r} is one of the model's classes. The"
                f" table has {strangers}, and the model has {listed(target.classes)}."
            )
        rows = counted(int(unknown.sum()), "row")
        notes.append(
            f"The model does not know the label of {rows}: {strangers}. Accuracy and F1"
            " count them as mistakes; log-loss and AUC leave them out."
        )
    values = places[:, None] == np.arange(len(target.classes))
    return values.astype(np.float32), (places != UNKNOWN) | unknown


def _numbers(
    target: Target, own: pd.DataFrame, cells: Cells
) -> tuple[np.ndarray, np.ndarray]:
    """Values, soft labels or yes/no answers, and which rows have any."""
    values = read_known_targets(own, cells, target).to_numpy(float)
    has_target = ~np.isnan(values).all(1)
    _refuse(own, np.isinf(values).any(1), "has an infinite target")
    if target.task == "soft-labels":
        totals = values.sum(1)
        is_sound = (values >= 0).all(1) & (np.abs(totals - 1) < _SUM_TOLERANCE)
        _refuse(own, has_target & ~is_sound, "has soft labels that do not add up to 1")
        values = values / totals[:, None]
    return values, has_target


def _weights(
    frame: pd.DataFrame, weight: str | None, decimal: Decimal | None
) -> np.ndarray:
    if not weight:
        return np.ones(len(frame))
    (column,) = find_columns(frame, [weight])
    weights = Cells(frame, decimal).infer(column, "number")[1].astype(float)
    is_sound = np.isfinite(weights) & (weights >= 0)
    _refuse(frame, ~is_sound, "has a weight that is not a number from 0 up")
    return weights


def _refuse(frame: pd.DataFrame, is_bad: np.ndarray, fault: str) -> None:
    if is_bad.any():
        raise DataError(f"Row {frame.index[is_bad.argmax()]} {fault}.")


def evaluate_model(
    model: TableModel,
    frame: pd.DataFrame,
    weight: str | None = None,
    group: str | None = None,
    decimal: Decimal | None = None,
    dates: DateOrder | None = None,
) -> tuple[Assessment, list[str]]:
    """The model's figures on those rows, and notes on any that were left out.

    The baseline is the best constant for these very rows.
    """
    target = model.schema.target
    labelled = labelled_rows(
        target, frame, weight, group, decimal, model.schema.missing
    )
    truth = labelled.truth
    predictions = model.outputs(frame, decimal, dates)[labelled.rows]
    constant = constant_guess(truth, len(truth))
    assessment = assess(
        truth, predictions, {"constant": constant}, "given", target.offsets
    )
    return assessment, labelled.notes
