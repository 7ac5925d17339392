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
class Task:
    data: Rows
    split: Split
    loss: Loss
    lowering: Lowering
    judge: Callable[[np.ndarray, Rows], float] | None = None  # ranks networks by their outputs, in place of the loss


class Scorer:
    """The loss of any network on some fixed rows. A divergence has the targets' own entropy taken off."""

    def __init__(self, task: Task, rows: np.ndarray) -> None:
        self._data, self.rows, self._floor = task.data, rows, 0.0
        self._judge, self._taken = task.judge, task.data.take(rows if task.judge else rows[:0])
        if task.loss == "divergence" and not task.judge:
            chunks = np.array_split(rows, 1 + len(rows) // _CHUNK_ROWS)
            self._floor = sum(float(np.nansum(entr(task.data.targets[at]), dtype=float)) for at in chunks) / len(rows)

    def __call__(self, step: Step) -> float:
        """NaN or infinite if the network has diverged."""
        if self._judge:
            return self._judge(step.predict(self._taken), self._taken)
        return float(np.maximum(step.loss(self._data, self.rows) - self._floor, 0))
