"""Training data as plain arrays, and splits that keep related rows together."""

from typing import Literal, NamedTuple

import numpy as np

from catneuro_base.errors import CATNeuroError

# Each is a mean over rows, and ignores outputs whose target is NaN.
# divergence: Kullback-Leibler divergence of the softmax of the outputs from the target
# distribution
#   squared: mean squared error
# centred: the same after taking off each row's mean error, for targets that are logits
#   absolute: mean absolute error
Loss = Literal["divergence", "squared", "centred", "absolute"]


class DataError(CATNeuroError):
    """The data cannot be used. The message names the cause."""


class Rows(NamedTuple):
    """C-ordered arrays of one length.

    A row's sparse inputs have `values` added into `slots`, and are else zero.
    """

    dense: np.ndarray  # float32
    slots: np.ndarray  # int16, counted from the first sparse input
    values: np.ndarray  # float32
    targets: np.ndarray  # float32
    # float32; one column, above zero, that multiplies each row's loss; or none
    sample_weight: np.ndarray

    @staticmethod
    def of(
        dense: np.ndarray,
        targets: np.ndarray | None = None,
        sample_weight: np.ndarray | None = None,
    ) -> "Rows":
        nothing = np.empty((len(dense), 0), np.float32)
        column = (
            nothing
            if sample_weight is None
            else sample_weight.astype(np.float32).reshape(-1, 1)
        )
        targets = nothing if targets is None else np.ascontiguousarray(targets)
        return Rows(
            np.ascontiguousarray(dense),
            nothing.astype(np.int16),
            nothing,
            targets,
            column,
        )

    @staticmethod
    def sparse(
        slots: np.ndarray, values: np.ndarray, targets: np.ndarray | None = None
    ) -> "Rows":
        nothing = np.empty((len(slots), 0), np.float32)
        return Rows(
            nothing, slots, values, nothing if targets is None else targets, nothing
        )

    @property
    def size(self) -> int:
        return len(self.dense)

    def take(self, rows: np.ndarray) -> "Rows":
        return Rows(*(array[rows] for array in self))

    def matrix(self, width: int) -> np.ndarray:
        """All inputs in dense form, as an exported model takes them."""
        matrix = np.zeros((self.size, width), np.float32)
        matrix[:, : self.dense.shape[1]] = self.dense
        np.add.at(
            matrix,
            (np.arange(self.size)[:, None], self.slots + self.dense.shape[1]),
            self.values,
        )
        return matrix


class Split(NamedTuple):
    """Row numbers.

    The search selects on `validation`; `test` is touched only to report the result.
    """

    train: np.ndarray
    validation: np.ndarray
    test: np.ndarray


def split_by_group(
    groups: np.ndarray,
    validation_share: float,
    test_share: float,
    rng: np.random.Generator,
) -> Split:
    """Give each group, whole, to one part.

    Shares are of groups, and every part gets at least one.
    """
    names, group_of_row = np.unique(groups, return_inverse=True)
    validation, test = (
        max(1, round(share * len(names))) for share in (validation_share, test_share)
    )
    if validation + test >= len(names):
        raise DataError(
            f"The table has only {len(names)} episodes, too few to hold out"
            f" {validation + test} of them."
        )
    place = rng.permutation(len(names))[group_of_row]
    parts = (
        place >= validation + test,
        place < validation,
        (place >= validation) & (place < validation + test),
    )
    return Split(*(np.flatnonzero(part) for part in parts))
