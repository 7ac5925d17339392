"""What is to be predicted: the task, its classes or units, and the arrays that a
network is trained towards.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from catneuro.data.cells import Cells, Form
from catneuro.data.frames import is_text_file, listed
from catneuro.data.limits import MAX_CLASSES, require_size
from catneuro.data.rows import DataError
from catneuro.data.spelling import MISSING, slips, trimmed

TaskName = Literal["classification", "soft-labels", "regression"]
Label = bool | int | float | str

_MOST_WHOLE_CLASSES = 10
_SUM_TOLERANCE = 0.011


@dataclass(frozen=True)
class Target:
    """A regression's outputs are in `scales` from `centres`.

    The classes of soft labels are their columns' names.
    """

    names: tuple[str, ...]
    task: TaskName
    classes: tuple[Label, ...] = ()
    centres: tuple[float, ...] = ()
    scales: tuple[float, ...] = ()

    @property
    def outputs(self) -> int:
        return len(self.classes or self.names)

    def describe(self) -> str:
        if self.task == "regression":
            return f"regression of {listed(self.names)}"
        if self.task == "soft-labels":
            return f"soft labels over {listed(self.names)}"
        return (
            f"classification of {self.names[0]!r} into {len(self.classes)} classes:"
            f" {listed(self.classes)}"
        )


def _labels(column: pd.Series, from_text: bool) -> pd.Series:
    """Labels keep their own type.

    Those of a text file become numbers or booleans if that loses nothing.
    """
    column = column.astype(object).where(column.notna(), None)
    codes, distinct = pd.factorize(column)
    labels: list[Any] = [
        each.item() if isinstance(each, np.generic) else each for each in distinct
    ]
    if from_text:
        labels = [trimmed(each) or None for each in labels]
        present = [each for each in labels if each]
        if set(present) <= {"True", "False"}:
            labels = [each and each == "True" for each in labels]
        elif all(
            each.removeprefix("-").isdecimal()
            and each == str(int(each))
            and len(each) < 19
            for each in present
        ):
            labels = [each and int(each) for each in labels]
    kinds = {type(each) for each in labels if each is not None}
    if complex in kinds:
        raise DataError("Complex data not supported: the labels are complex numbers.")
    if not (kinds <= {int, float} or kinds in ({str}, {bool})):
        names = listed(sorted(kind.__name__ for kind in kinds))
        raise DataError(
            "Unknown label type: labels must be all text, all numbers or all booleans,"
            f" but are {names}."
        )
    return pd.Series(np.array([*labels, None], object)[codes], dtype=object)


def _are_distributions(matrix: np.ndarray) -> bool:
    rows = matrix[~np.isnan(matrix).all(1)]
    return matrix.shape[1] > 1 and bool(
        (rows >= 0).all() and (np.abs(rows.sum(1) - 1) < _SUM_TOLERANCE).all()
    )


def _inferred(forms: Sequence[Form], matrix: np.ndarray) -> TaskName:
    if len(forms) > 1:
        return "soft-labels" if _are_distributions(matrix) else "regression"
    distinct = np.unique(matrix[~np.isnan(matrix)])
    few = (
        len(distinct) <= min(_MOST_WHOLE_CLASSES, len(matrix) / 2)
        and (distinct == distinct.round()).all()
    )
    return "classification" if forms[0].kind != "number" or few else "regression"


def read_targets(
    frame: pd.DataFrame, cells: Cells, names: Sequence[str], task: TaskName | None
) -> tuple[TaskName, pd.DataFrame]:
    """The task, and a column of labels or columns of numbers.

    Missing targets are None or NaN.
    """
    from_text = is_text_file(frame)
    if task == "classification":
        if len(names) > 1:
            raise DataError(
                "Classification takes one target column. Several can be soft labels, or"
                " a regression."
            )
        return task, _labels(frame[names[0]], from_text).to_frame(names[0])
    read = [
        cells.read(name, Form("number") if task or len(names) > 1 else None)
        for name in names
    ]
    forms = [form for form, _ in read]
    if forms[0].kind == "date":
        raise DataError(
            f"The target {names[0]!r} holds dates. Predict a number instead, such as"
            " the days until then."
        )
    if forms[0].kind == "category":
        labels = _labels(frame[names[0]], from_text)
        if doubtful := [
            each for each in labels.unique() if from_text and each in MISSING
        ]:
            raise DataError(
                f"The target {names[0]!r} has cells of {doubtful[0]!r}, which may be"
                " missing or may be a class. Empty them if they are missing; if they"
                " are a class, give --task classification."
            )
        for rare, usual in slips(
            labels.dropna().map(str).value_counts().to_dict()
        ).items():
            raise DataError(
                f"The target {names[0]!r} has {rare!r} in row"
                f" {frame.index[(labels == rare).argmax()]}, and mostly {usual!r}."
                " Spell them alike; or, if they are two classes, give --task"
                " classification."
            )
        return "classification", labels.to_frame(names[0])
    matrix = np.column_stack([values for _, values in read]).astype(float)
    if np.isinf(matrix).any():
        row, column = np.argwhere(np.isinf(matrix))[0]
        raise DataError(
            f"The target {names[column]!r} contains infinity, in row"
            f" {frame.index[row]}."
        )
    task = task or _inferred(forms, matrix)
    if task == "classification":
        kind = "boolean" if forms[0].kind == "boolean" else "Int64"
        return task, _labels(pd.Series(matrix[:, 0]).astype(kind), False).to_frame(
            names[0]
        )
    if task == "soft-labels" and not _are_distributions(matrix):
        raise DataError(
            "Soft labels need a column for each class, with rows that are not negative"
            " and add up to 1."
        )
    return task, pd.DataFrame(matrix, columns=list(names))


def encode_targets(task: TaskName, wanted: pd.DataFrame) -> tuple[Target, np.ndarray]:
    """Classes become rows of probabilities.

    Values stay as they are until `standardised`.
    """
    names = tuple(wanted.columns)
    if task != "classification":
        matrix = wanted.to_numpy()
        if task == "regression":
            return Target(names, task), matrix
        return Target(names, task, names), (
            matrix / matrix.sum(1, keepdims=True)
        ).astype(np.float32)
    codes, classes = pd.factorize(wanted.iloc[:, 0], sort=True)
    if len(classes) < 2:
        raise DataError(
            f"The target {names[0]!r} has only one class, {classes[0]!r}, so there is"
            " nothing to learn."
        )
    if len(classes) > MAX_CLASSES:
        raise DataError(
            f"The target {names[0]!r} has {len(classes):,} classes, and the limit is"
            f" {MAX_CLASSES:,}. If it is a quantity, give --task regression."
        )
    require_size(len(codes), len(classes))
    return (
        Target(names, task, tuple(classes)),
        np.eye(len(classes), dtype=np.float32)[codes],
    )


def standardised(
    target: Target, matrix: np.ndarray, rows: np.ndarray
) -> tuple[Target, np.ndarray]:
    """A regression's units come from those rows alone."""
    if target.task != "regression":
        return target, matrix
    if (empty := np.isnan(matrix[rows]).all(0)).any():
        raise DataError(
            f"The target {target.names[empty.argmax()]!r} has no value in any training"
            " row."
        )
    centres = np.nanmean(matrix[rows], 0)
    scales = np.nanstd(matrix[rows], 0)
    rounding = 1e-11 * np.abs(centres) + 1e-30
    # next to nothing if constant
    scales = np.where(scales > rounding, scales, np.nanstd(matrix, 0) + 100 * rounding)
    fitted = replace(
        target, centres=tuple(centres.tolist()), scales=tuple(scales.tolist())
    )
    return fitted, ((matrix - centres) / scales).astype(np.float32)
