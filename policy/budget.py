"""Measures the progress of learning, by the clock or by a count of rows."""

import math

from catneuro_base import clock


class LearningBudget:
    """How much learning is to be done. A row is one state that gets rollouts.

    Args:
        rows: The number of rows to learn from, if there is no deadline.
        deadline: When to stop, on `clock.now`.
        done: The share that was finished before a resume.
    """

    def __init__(
        self, rows: float, deadline: float = math.inf, done: float = 0.0
    ) -> None:
        self._rows = rows
        self._deadline = deadline
        self._done = done
        self._began = clock.now()
        self.rows_done = 0

    def progress(self, rows_done: int) -> float:
        """Return the share of the budget that is spent, from 0 to 1."""
        self.rows_done = rows_done
        if self._deadline == math.inf:
            return min(rows_done / self._rows, 1.0)
        now = clock.now()
        if now >= self._deadline:
            return 1.0
        elapsed_s = now - self._began
        available_s = self._deadline - self._began
        return self._done + (1 - self._done) * elapsed_s / available_s
