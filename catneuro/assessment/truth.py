"""The true targets of some rows."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

UNKNOWN = -1
"""The label of a row whose class the model does not have."""


@dataclass(frozen=True)
class Truth:
    """What a model should predict for each row.

    Args:
        values: A matrix with a column for each of `names`. For classes, a row holds
            probabilities, or only zeros if its class is none of these. For numeric
            targets it holds values, with NaN for a missing one.
        names: The classes, or the numeric targets.
        classifies: Whether `names` are classes.
        weights: How much each row counts. By default they count alike.
        groups: An integer for each row, equal for rows that are not independent.
        multi_label: Whether any number of the classes may hold for a row. `values`
            then has 1 or 0 for each, or NaN if it is not known.

    Example:
        >>> Truth(np.eye(2)[[0, 1, 1]], ("no", "yes"), classifies=True).labels
        array([0, 1, 1])
    """

    values: np.ndarray
    names: tuple[str, ...]
    classifies: bool
    weights: np.ndarray | None = None
    groups: np.ndarray | None = None
    multi_label: bool = False

    def __len__(self) -> int:
        return len(self.values)

    @cached_property
    def row_weights(self) -> np.ndarray:
        if self.weights is None:
            return np.ones(len(self))
        return self.weights.astype(float)

    @cached_property
    def labels(self) -> np.ndarray:
        """Each row's likeliest class, as a place among `names`, or `UNKNOWN`."""
        return np.where(self.values.any(1), self.values.argmax(1), UNKNOWN)

    @property
    def has_one_class(self) -> bool:
        """Whether a row is of one class. Otherwise each name is a target of its own."""
        return self.classifies and not self.multi_label

    def yes_or_no(self, place: int) -> "Truth":
        """One target of a multi-label task as two classes, or `UNKNOWN`."""
        values = np.nan_to_num(as_two_classes(self.values[:, place]))
        return replace(self, values=values, names=("no", "yes"), multi_label=False)

    @property
    def loss_name(self) -> str:
        return "log_loss" if self.classifies else "rmse"

    def take(self, rows: np.ndarray) -> "Truth":
        return replace(
            self,
            values=self.values[rows],
            weights=None if self.weights is None else self.weights[rows],
            groups=None if self.groups is None else self.groups[rows],
        )


def as_two_classes(of_yes: np.ndarray) -> np.ndarray:
    """The probabilities of no and of yes, side by side."""
    return np.column_stack([1 - of_yes, of_yes])


def at_most(rows: np.ndarray, count: float) -> np.ndarray:
    """A random sample of those row numbers, which is the same at every call."""
    if len(rows) <= count:
        return rows
    return np.sort(np.random.default_rng(0).choice(rows, int(count), replace=False))
