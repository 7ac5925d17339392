"""What is to be learned: the data, its split and its loss."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import entr

from catneuro.data.rows import Loss, Rows, Split
from catneuro.genome.lowering import Lowering
from catneuro.training.step import Step

_CHUNK_ROWS = 65_536


@dataclass(frozen=True)
class Problem:
    data: Rows
    split: Split
    loss: Loss
    lowering: Lowering
    # ranks networks by their outputs, in place of the loss
    judge: Callable[[np.ndarray, Rows], float] | None = None


class Scorer:
    """The loss of any network on some fixed rows.

    A divergence has the targets' own entropy taken off.
    """

    def __init__(self, task: Problem, rows: np.ndarray) -> None:
        self._data = task.data
        self.rows = rows
        self._floor = 0.0
        self._judge = task.judge
        self._taken = task.data.take(rows if task.judge else rows[:0])
        if task.loss == "divergence" and not task.judge:
            chunks = np.array_split(rows, 1 + len(rows) // _CHUNK_ROWS)
            self._floor = sum(
                float(np.nansum(entr(task.data.targets[at]), dtype=float))
                for at in chunks
            ) / len(rows)

    def __call__(self, step: Step) -> float:
        """NaN or infinite if the network has diverged."""
        if self._judge:
            return self._judge(step.predict(self._taken), self._taken)
        return float(np.maximum(step.loss(self._data, self.rows) - self._floor, 0))
