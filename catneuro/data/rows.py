"""Training data as plain arrays."""

from typing import Literal, NamedTuple

import numpy as np

from catneuro_base.errors import CATNeuroError

# Each is a mean over rows, and ignores outputs whose target is NaN.
#   divergence: Kullback-Leibler divergence of the outputs' softmax from the target
#   squared: mean squared error
#   centred: the same after taking off each row's mean error, for logits as targets
#   absolute: mean absolute error
#   logistic: mean cross-entropy of each output's sigmoid, for targets from 0 to 1
Loss = Literal["divergence", "squared", "centred", "absolute", "logistic"]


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
        """Rows that have only dense inputs."""
        nothing = np.empty((len(dense), 0), np.float32)
        if sample_weight is not None:
            sample_weight = sample_weight.astype(np.float32).reshape(-1, 1)
        return Rows(
            dense=np.ascontiguousarray(dense),
            slots=nothing.astype(np.int16),
            values=nothing,
            targets=nothing if targets is None else np.ascontiguousarray(targets),
            sample_weight=nothing if sample_weight is None else sample_weight,
        )

    @staticmethod
    def sparse(
        slots: np.ndarray, values: np.ndarray, targets: np.ndarray | None = None
    ) -> "Rows":
        """Rows that have only sparse inputs."""
        nothing = np.empty((len(slots), 0), np.float32)
        if targets is None:
            targets = nothing
        return Rows(nothing, slots, values, targets, nothing)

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
