"""The mapping from the box [-1, 1], where searches work, to a user's bounds."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from catneuro.catgame.errors import CATGameError
from catneuro.culture.society import Floats


class Box:
    """Checked bounds, some of which may hold integer parameters."""

    def __init__(self, bounds: Any, integers: Sequence[int] = ()) -> None:
        try:
            if hasattr(bounds, "lb"):  # a scipy.optimize.Bounds
                pairs = np.column_stack([bounds.lb, bounds.ub]).astype(np.float64)
            else:
                pairs = np.array(bounds, np.float64, ndmin=2)
            self.low, self.high = pairs.T
        except (TypeError, ValueError) as error:
            raise CATGameError(
                f"Bounds must be a (low, high) pair for each parameter, not {bounds!r}."
            ) from error
        self.dimensions = len(self.low)
        self.is_integer = np.zeros(self.dimensions, bool)
        try:
            self.is_integer[list(integers)] = True
        except (IndexError, TypeError) as error:
            raise CATGameError(
                f"integers must list positions below {self.dimensions}, not"
                f" {integers!r}."
            ) from error
        self.low = np.where(self.is_integer, np.ceil(self.low), self.low)
        self.high = np.where(self.is_integer, np.floor(self.high), self.high)
        is_finite = np.isfinite(self.low) & np.isfinite(self.high)
        is_valid = is_finite & (self.low <= self.high)
        if not is_valid.all():
            axis = is_valid.argmin()
            holds = "a whole number" if self.is_integer[axis] else "a number"
            given = tuple(pairs[axis].tolist())
            raise CATGameError(
                f"The bounds of parameter {axis} must be finite and hold {holds}, not"
                f" {given}."
            )
        # Half a unit either side gives the end values of an integer as much room as the
        # rest.
        self._middle = self.low / 2 + self.high / 2
        self._radius = self.high / 2 - self.low / 2 + self.is_integer / 2

    @property
    def units(self) -> Floats:
        """The step in the box that changes each integer by one; 0 for real numbers."""
        return np.divide(
            1, self._radius, out=np.zeros(self.dimensions), where=self.is_integer
        )

    def points(self, scaled: Floats) -> Floats:
        """Points of the box in the user's coordinates."""
        points = self._middle + scaled * self._radius
        points = np.where(self.is_integer, np.floor(points + 0.5), points)
        return np.minimum(np.maximum(points, self.low), self.high)
