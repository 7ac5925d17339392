"""What the labels of examples ask a model to predict."""

import numpy as np
import pandas as pd

from catneuro.data.cells import Cells
from catneuro.data.roles import Roles
from catneuro.data.targets import TaskName, read_targets


def cells_of(frame: pd.DataFrame, roles: Roles) -> Cells:
    return Cells(frame, roles.decimal, roles.dates, roles.missing)


def _are_class_numbers(numbers: np.ndarray) -> bool:
    """Whether they count up from 0 or 1, with several examples of each."""
    distinct = np.unique(numbers[~np.isnan(numbers)])
    if not len(distinct) or distinct[0] not in (0, 1):
        return False
    counts_up = np.array_equal(distinct, distinct[0] + np.arange(len(distinct)))
    return counts_up and len(numbers) >= 3 * len(distinct)


def as_classes(wanted: pd.DataFrame) -> tuple[TaskName, pd.DataFrame]:
    """A column of whole numbers as labels."""
    whole = wanted.astype("Int64")
    return read_targets(whole, Cells(whole), list(whole.columns), "classification")


def read_labels(
    labels: pd.DataFrame, roles: Roles, task: TaskName | None
) -> tuple[TaskName, pd.DataFrame]:
    """The task and the targets, as for a table. Any number of classes may be numbered.

    The user's word on the task comes before `task`, which is the file's.
    """
    told = roles.task or task
    task, wanted = read_targets(labels, cells_of(labels, roles), list(labels), told)
    is_one_number = task == "regression" and wanted.shape[1] == 1
    if not told and is_one_number and _are_class_numbers(wanted.to_numpy()[:, 0]):
        return as_classes(wanted)
    return task, wanted
