"""A job's budget of wall time, and its division into stages."""

import math
from dataclasses import dataclass
from typing import Self

from catneuro_base import clock


@dataclass(frozen=True)
class Span:
    """A stretch of time on `clock.now`, of which each stage takes a share.

    Without a budget the end is infinite, and so is the deadline of every stage.
    """

    start: float
    end: float

    @classmethod
    def until(cls, end: float) -> Self:
        """The time from now to `end`."""
        return cls(clock.now(), end)

    @property
    def seconds(self) -> float:
        return self.end - self.start

    def at(self, share: float) -> float:
        """The moment at which that share of the span has passed."""
        if self.end == math.inf:
            return math.inf
        return self.start + share * self.seconds


class Budget:
    """The wall time that a job may take, and how much of it is spent.

    Args:
        total_s: The whole budget, or None for no limit.
        spent_s: What went before this moment: starting up, and all earlier sessions
            of a resumed run.
    """

    def __init__(self, total_s: float | None, spent_s: float = 0.0) -> None:
        self.total_s = total_s
        self._origin = clock.now() - spent_s

    @property
    def spent_s(self) -> float:
        return clock.now() - self._origin

    def excuse(self, seconds: float) -> None:
        """Do not count that much of the time spent."""
        self._origin += seconds

    def span(self, spare_s: float = 0.0) -> Span:
        """The whole budget, except for `spare_s` at its end."""
        if self.total_s is None:
            return Span(self._origin, math.inf)
        return Span(self._origin, self._origin + self.total_s - spare_s)

    def deadline(self, share: float = 1.0, spare_s: float = 0.0) -> float:
        """The moment at which that share of `span(spare_s)` has passed."""
        return self.span(spare_s).at(share)
