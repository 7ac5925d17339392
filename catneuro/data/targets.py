"""What is to be predicted, and the arrays that a network is trained towards."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from catneuro.data.cells import Cells, Form
from catneuro.data.cells.inference import CATEGORY
from catneuro.data.cells.number_text import is_currency
from catneuro.data.frames import listed
from catneuro.data.labels import labels_of, read_labels, require_plain_classes
from catneuro.data.limits import MAX_CLASSES, require_size
from catneuro.data.personal import quoted
from catneuro.data.rows import DataError
from catneuro.data.spelling import loosely, plainly, trimmed
from catneuro.data.yes_no import find_answers, rarest_yes, read_answers

TaskName = Literal["classification", "soft-labels", "multi-label", "regression"]
Label = bool | int | float | str

_MOST_WHOLE_CLASSES = 10
_SUM_TOLERANCE = 0.011
_ROUNDING = 1e-11


@dataclass(frozen=True)
class Target:
    """The task, with its classes or its units.

    Attributes:
        names: The columns that are predicted.
        task: What kind of prediction it is.
        classes: In the order of the outputs. With soft labels or a multi-label task,
            they are `names`.
        centres: A regression's outputs are in `scales` from these.
        scales: The size of each output's unit.
        offsets: Added to the log-probabilities before the likeliest class is taken.
            With two classes this is a threshold. In a multi-label task, each is added
            to its target's log-odds. The probabilities stay as they are.
        forms: How each column's numbers were written, if they were text.
        answers: In a multi-label task, each target's labels for no and for yes.
    """

    names: tuple[str, ...]
    task: TaskName
    classes: tuple[Label, ...] = ()
    centres: tuple[float, ...] = ()
    scales: tuple[float, ...] = ()
    offsets: tuple[float, ...] = ()
    forms: tuple[Form, ...] = ()
    answers: tuple[tuple[Label, Label], ...] = ()

    @property
    def is_multi_label(self) -> bool:
        return self.task == "multi-label"

    @property
    def outputs(self) -> int:
        return len(self.classes or self.names)

    def decide(self, probabilities: np.ndarray) -> np.ndarray:
        """Each row's class, as a place among `classes`; or 0 or 1 for each target."""
        weighted = probabilities * np.exp(self.offsets or 0.0)
        if self.is_multi_label:
            return (weighted > 1 - probabilities).astype(int)
        return weighted.argmax(1)

    def labels(self, probabilities: np.ndarray) -> np.ndarray:
        """Each row's label, or its answer for each target, as the table spelt them."""
        places = self.decide(probabilities)
        if self.is_multi_label:
            return np.array(self.answers)[np.arange(self.outputs), places]
        return np.array(self.classes)[places]

    def describe(self) -> str:
        if self.task == "regression":
            return f"regression of {listed(self.names)}"
        if self.task == "soft-labels":
            return f"soft labels over {listed(self.names)}"
        if self.is_multi_label:
            return f"multi-label classification of {listed(self.names)}"
        return (
            f"classification of {self.names[0]!r} into {len(self.classes)} classes:"
            f" {listed(self.classes, quoted)}"
        )


def multi_label_target(
    frame: pd.DataFrame, cells: Cells, names: Sequence[str], task: TaskName | None
) -> Target | None:
    """The target, if there are several columns and each has two answers.

    Unless the user says otherwise, zeros with a single 1 in each row are soft labels.
    """
    if task == "multi-label" and len(names) == 1:
        raise DataError(
            "A multi-label task takes several target columns, each with two answers"
            " such as yes and no. Repeat --target for each."
        )
    if len(names) == 1 or task in ("soft-labels", "regression"):
        return None
    answers = find_answers(frame, cells, names, is_told=task is not None)
    if answers is None:
        return None
    target = Target(tuple(names), "multi-label", tuple(names), answers=answers)
    if task is None and all(loosely(str(no)) == "0" for no, _ in answers):
        matrix = read_known_targets(frame, cells, target).to_numpy()
        if are_distributions(matrix):
            return None
    return target


def read_targets(
    frame: pd.DataFrame, cells: Cells, names: Sequence[str], task: TaskName | None
) -> tuple[TaskName, pd.DataFrame]:
    """The task, and a column of labels or columns of numbers.

    Missing targets are None or NaN. A word among numbers is a missing target.
    """
    name = names[0]
    if task == "multi-label":
        raise DataError(
            "Several yes/no targets are multi-label only for a table. For series, sound"
            " or pictures, learn them as a regression, or each by itself."
        )
    if task == "classification":
        if len(names) > 1:
            raise DataError(
                "Classification takes one target column. Several can be soft labels, or"
                " a regression."
            )
        return task, read_labels(frame, cells, name).to_frame(name)
    if task or len(names) > 1:
        matrix = np.column_stack([cells.infer(each, "number")[1] for each in names])
        return as_numbers(frame, names, matrix.astype(float), task)

    form, values = cells.infer(name)
    if form.kind == "date":
        raise DataError(
            f"The target {name!r} holds dates. Predict a number instead, such as the"
            " days until then; or, if they are classes, give --task classification."
        )
    is_worded = form.kind == "time" or (form.unit and not is_currency(form.unit))
    if form.kind == "category" or (is_worded and _are_few_and_whole(values)):
        labels = read_labels(frame, cells, name)
        require_plain_classes(frame, name, labels)
        return "classification", labels.to_frame(name)
    if (whole := as_whole_labels(values, form)) is not None:
        return "classification", whole.to_frame(name)
    return as_numbers(frame, names, values.astype(float)[:, None], "regression")


def as_whole_labels(numbers: np.ndarray, form: Form) -> pd.Series | None:
    """Booleans are classes, and so are a few whole numbers."""
    if form.kind == "boolean":
        return labels_of(pd.Series(numbers).astype("boolean"))
    if _are_few_and_whole(numbers):
        return labels_of(pd.Series(numbers).astype("Int64"))
    return None


def _are_few_and_whole(numbers: np.ndarray) -> bool:
    distinct = np.unique(numbers[~np.isnan(numbers)])
    are_few = len(distinct) <= min(_MOST_WHOLE_CLASSES, len(numbers) / 2)
    are_whole = (distinct == distinct.round()) & (np.abs(distinct) < 2**53)
    return are_few and bool(are_whole.all())


def are_distributions(matrix: np.ndarray) -> bool:
    """Whether the rows that are not empty hold several probabilities that add up."""
    rows = matrix[~np.isnan(matrix).all(1)]
    add_up = np.abs(rows.sum(1) - 1) < _SUM_TOLERANCE
    return rows.size > len(rows) and bool((rows >= 0).all() and add_up.all())


def as_numbers(
    frame: pd.DataFrame, names: Sequence[str], matrix: np.ndarray, task: TaskName | None
) -> tuple[TaskName, pd.DataFrame]:
    """A column of numbers for each target, as a regression or as soft labels."""
    if np.isinf(matrix).any():
        row, column = np.argwhere(np.isinf(matrix))[0]
        raise DataError(
            f"The target {names[column]!r} contains infinity, in row"
            f" {frame.index[row]}."
        )
    if task == "soft-labels" and not are_distributions(matrix):
        raise DataError(
            "Soft labels need a column for each class, with rows that are not negative"
            " and add up to 1."
        )
    if task is None:
        task = "soft-labels" if are_distributions(matrix) else "regression"
    return task, pd.DataFrame(matrix, columns=list(names))


def read_known_targets(
    frame: pd.DataFrame, cells: Cells, target: Target
) -> pd.DataFrame:
    """The columns of a target that was fitted earlier. Other labels are missing."""
    names = list(target.names)
    if target.is_multi_label:
        pairs = zip(names, target.answers, strict=True)
        return pd.DataFrame(
            {name: read_answers(frame, cells, name, each) for name, each in pairs}
        )
    forms = target.forms or [Form()] * len(names)
    if target.task != "classification":
        columns = [cells.read(*each)[1] for each in zip(names, forms, strict=True)]
        return pd.DataFrame(np.column_stack(columns).astype(float), columns=names)
    if isinstance(target.classes[0], str):
        spelt = cells.read(names[0], CATEGORY)[1]
        known = set(target.classes)
        labels = [
            next(
                (each for each in (text, trimmed(text)) if each in known), plainly(text)
            )
            for text in spelt.categories
        ]
        codes = pd.Index(target.classes).get_indexer(labels)[spelt.codes]
    elif max(map(abs, target.classes)) >= 2**53:  # type: ignore[arg-type]
        codes = pd.Index(target.classes).get_indexer(
            read_labels(frame, cells, names[0])
        )
    else:
        is_boolean = isinstance(target.classes[0], bool)
        numbers = cells.read(names[0], Form("boolean") if is_boolean else forms[0])[1]
        codes = pd.Index(target.classes, dtype=float).get_indexer(numbers)
    classes = np.array([*target.classes, None], object)
    return pd.Series(classes[codes], dtype=object).to_frame(names[0])


def target_matrix(target: Target, wanted: pd.DataFrame) -> np.ndarray:
    """What a network is trained towards: probabilities, or standardised values."""
    if target.task == "classification":
        codes = pd.Index(target.classes).get_indexer(wanted.iloc[:, 0].tolist())
        return np.eye(len(target.classes), dtype=np.float32)[codes]
    matrix = wanted.to_numpy()
    if target.is_multi_label:
        return matrix.astype(np.float32)
    if target.task == "soft-labels":
        return (matrix / matrix.sum(1, keepdims=True)).astype(np.float32)
    return ((matrix - target.centres) / target.scales).astype(np.float32)


def fit_target(
    task: TaskName, wanted: pd.DataFrame, train: np.ndarray, robust: bool = False
) -> Target:
    """The classes of all rows, or the units of the rows in `train`.

    `robust` units are the median and a deviation that ignores the farthest values.
    """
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
    scales = _deviations(matrix[train])
    rounding = _ROUNDING * np.abs(centres)
    # A constant target gets a scale of next to nothing.
    least = 100 * np.where(rounding > 0, rounding, 1e-30)
    overall = _deviations(matrix)
    scales = np.where(
        scales > rounding, scales, np.where(overall > rounding, overall, least)
    )
    if robust:
        low, centres, high = np.nanquantile(matrix[train], [0.02, 0.5, 0.98], axis=0)
        scales = np.where(
            high > low, _deviations(matrix[train].clip(low, high)), scales
        )
    return Target(names, task, (), tuple(centres.tolist()), tuple(scales.tolist()))


def _deviations(matrix: np.ndarray) -> np.ndarray:
    """Each column's standard deviation, even where squares would leave the floats."""
    _, exponents = np.frexp(np.nanmax(np.abs(matrix), 0))
    return np.ldexp(np.nanstd(np.ldexp(matrix, -exponents), 0), exponents)


def _classes(labels: pd.Series) -> tuple[Label, ...]:
    classes = pd.factorize(labels, sort=True)[1]
    if len(classes) < 2:
        raise DataError(
            f"The target {labels.name!r} has only one class, {quoted(classes[0])}, so"
            " there is nothing to learn."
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
    if task == "multi-label":
        return rarest_yes(wanted.to_numpy())
    return np.zeros(len(wanted), int)
