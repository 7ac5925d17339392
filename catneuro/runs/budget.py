"""A job's allowance of wall time."""

import math
import time


class Budget:
    """`spent_s` is what went before this moment: starting up, and all earlier sessions
    of a resumed run.
    """

    def __init__(self, total_s: float | None, spent_s: float = 0.0) -> None:
        self.total_s = total_s
        self._origin = time.monotonic() - spent_s

    @property
    def spent_s(self) -> float:
        return time.monotonic() - self._origin

    def excuse(self, seconds: float) -> None:
        """Do not count that much of the time spent."""
        self._origin += seconds

    def deadline(self, share: float = 1.0, spare_s: float = 0.0) -> float:
        """When, on `time.monotonic`, that share of the budget less `spare_s` is used
        up.

        Without a budget, never.
        """
        return (
            math.inf
            if self.total_s is None
            else self._origin + share * (self.total_s - spare_s)
        )
