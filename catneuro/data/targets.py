"""What is to be predicted: the task, its classes or units, and the arrays that a
network is trained towards.
"""

from collections.abc import Sequence
from dataclasses import dataclass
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
    # Added to the log-probabilities before the likeliest class is taken. With two
    # classes this is a threshold. The probabilities stay as they are.
    offsets: tuple[float, ...] = ()

    @property
    def outputs(self) -> int:
        return len(self.classes or self.names)

    def decide(self, probabilities: np.ndarray) -> np.ndarray:
        """Each row's class, as a place among `classes`."""
        return (probabilities * np.exp(self.offsets or 0.0)).argmax(1)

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


def read_known_targets(
    frame: pd.DataFrame, cells: Cells, target: Target
) -> pd.DataFrame:
    """The columns of a target that was fitted earlier. Other labels are missing."""
    names = list(target.names)
    if target.task != "classification":
        columns = [cells.read(name, Form("number"))[1] for name in names]
        return pd.DataFrame(np.column_stack(columns).astype(float), columns=names)
    if isinstance(target.classes[0], str):
        spelt = cells.read(names[0], Form("category"))[1]
        labels = [
            each if each in target.classes else trimmed(each)
            for each in spelt.categories
        ]
        codes = pd.Index(target.classes).get_indexer(labels)[spelt.codes]
    else:
        form = Form("boolean" if isinstance(target.classes[0], bool) else "number")
        numbers = cells.read(names[0], form)[1]
        codes = pd.Index(target.classes, dtype=float).get_indexer(numbers)
    classes = np.array([*target.classes, None], object)
    return pd.Series(classes[codes], dtype=object).to_frame(names[0])


def target_matrix(target: Target, wanted: pd.DataFrame) -> np.ndarray:
    """What a network is trained towards: probabilities, or standardised values."""
    if target.task == "classification":
        codes = pd.Index(target.classes).get_indexer(wanted.iloc[:, 0].tolist())
        return np.eye(len(target.classes), dtype=np.float32)[codes]
    matrix = wanted.to_numpy()
    if target.task == "soft-labels":
        return (matrix / matrix.sum(1, keepdims=True)).astype(np.float32)
    return ((matrix - target.centres) / target.scales).astype(np.float32)


def fit_target(
    task: TaskName, wanted: pd.DataFrame, train: np.ndarray, robust: bool = False
) -> Target:
    """The classes of all rows, or the units of the rows in `train`."""
    names = tuple(wanted.columns)
    if task == "soft-labels":
        return Target(names, task, names)
    if task == "classification":
        return Target(names, task, _classes(wanted.iloc[:, 0]))
    matrix = wanted.to_numpy()
    empty = np.isnan(matrix[train]).all(0)
    if empty.any():
        raise DataError(
            f"The target {names[empty.argmax()]!r} has no value in any training row."
        )
    centres = np.nanmean(matrix[train], 0)
    scales = np.nanstd(matrix[train], 0)
    rounding = 1e-11 * np.abs(centres) + 1e-30
    # next to nothing if constant
    scales = np.where(scales > rounding, scales, np.nanstd(matrix, 0) + 100 * rounding)
    if robust:
        low, centres, high = np.nanquantile(matrix[train], [0.02, 0.5, 0.98], axis=0)
        inner = np.nanstd(matrix[train].clip(low, high), 0)
        scales = np.where(high > low, inner, scales)
    return Target(names, task, (), tuple(centres.tolist()), tuple(scales.tolist()))


def _classes(labels: pd.Series) -> tuple[Label, ...]:
    classes = pd.factorize(labels, sort=True)[1]
    if len(classes) < 2:
        raise DataError(
            f"The target {labels.name!r} has only one class, {classes[0]!r}, so there"
            " is nothing to learn."
        )
    if len(classes) > MAX_CLASSES:
        raise DataError(
            f"The target {labels.name!r} has {len(classes):,} classes, and the limit is"
            f" {MAX_CLASSES:,}. If it is a quantity, give --task regression."
        )
    require_size(len(labels), len(classes))
    return tuple(classes)


def strata_of(task: TaskName, wanted: pd.DataFrame) -> np.ndarray:
    """A number for each row's likeliest class; 0 throughout for a regression."""
    if task == "classification":
        return pd.factorize(wanted.iloc[:, 0], sort=True)[0]
    if task == "soft-labels":
        return wanted.to_numpy().argmax(1)
    return np.zeros(len(wanted), int)
