"""How far a piece of learning has come: by the clock if it has a deadline, and else by
a count of rows.
"""

import math
import time


class LearningBudget:
    """`done` is the share that an earlier sitting finished.

    `deadline` is on `time.monotonic`.
    """

    def __init__(
        self, rows: float, deadline: float = math.inf, done: float = 0.0
    ) -> None:
        self._rows = rows
        self._deadline = deadline
        self._done = done
        self._began = time.monotonic()
        self.rows_done = 0

    def progress(self, rows_done: int) -> float:
        """From 0 to 1."""
        self.rows_done = rows_done
        if self._deadline == math.inf:
            return min(rows_done / self._rows, 1.0)
        now = time.monotonic()
        if now >= self._deadline:
            return 1.0
        return self._done + (1 - self._done) * (now - self._began) / (
            self._deadline - self._began
        )
