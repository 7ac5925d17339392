"""An axis: its range, its ticks and their labels."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

CHARACTER_PX = 7.5  # the width of a digit in a tick's label, at most

_LOG_FROM = 20  # the ratio of the largest value to the smallest
_MOST_STEPS = 6
_NARROWEST_PX = 220  # the width of a plot on a phone


def tick_label(value: float) -> str:
    """A number in a few characters, such as 0.25, 1,200, 150k or 2M."""
    if 1e6 <= abs(value) < 1e9:
        text = f"{value / 1e6:g}M"
    elif 1e5 <= abs(value) < 1e6:
        text = f"{value / 1e3:g}k"
    else:
        text = f"{value:,.6g}"
    return text.replace("-", "\N{MINUS SIGN}")


def label_px(ticks: Sequence[float]) -> float:
    """The width of the longest of the ticks' labels."""
    return CHARACTER_PX * max((len(tick_label(tick)) for tick in ticks), default=0)


def suits_log(values: np.ndarray) -> bool:
    """Whether the values are all positive and span a wide range."""
    return bool(len(values) and 0 < _LOG_FROM * values.min() < values.max())


class Axis:
    """An axis that covers some finite values.

    Args:
        values: What it must cover.
        log: Whether it is logarithmic, for which all values must be positive.
        margin: The space beyond the values at each end, as a share of their range.
        horizontal: Its labels stand side by side, so long ones must be fewer. If its
            values are whole numbers, so are its ticks.
        from_zero: If the lowest value is zero, leave no margin below it.
    """

    def __init__(
        self,
        values: np.ndarray,
        log: bool,
        margin: float,
        horizontal: bool = False,
        from_zero: bool = True,
    ) -> None:
        if not len(values):
            values = np.array([0.0, 1.0])
        self.log = log
        self._whole = horizontal and bool((values % 1 == 0).all())
        low = float(self._scaled(values.min()))
        high = float(self._scaled(values.max()))
        if high - low > 1e-9 * abs(high):
            spare = margin * (high - low)
        elif self._whole:
            spare = max(0.05 * abs(high), 1.0)
        else:
            spare = 0.05 * abs(high) or 1.0
        starts_at_zero = from_zero and not log and low == 0 and high > 0
        self._start = low if starts_at_zero else low - spare
        self._end = high + spare

        for steps in range(_MOST_STEPS, 2, -1):
            self.ticks = self._powers(steps) if log else self._round_numbers(steps)
            if not horizontal or self._labels_fit():
                break

    def share(self, values: ArrayLike) -> np.ndarray:
        """How far along the axis the values lie, from 0 at its start to 1."""
        return (self._scaled(values) - self._start) / (self._end - self._start)

    def _scaled(self, values: ArrayLike) -> np.ndarray:
        numbers = np.asarray(values, float)
        if self.log:
            return np.log10(np.maximum(numbers, np.finfo(float).tiny))
        return numbers

    def _labels_fit(self) -> bool:
        gaps_px = np.diff(self.share(self.ticks)) * _NARROWEST_PX
        return bool((gaps_px >= label_px(self.ticks)).all())

    def _powers(self, steps: int) -> list[float]:
        decades = self._end - self._start
        stride = math.ceil(decades / (steps - 1))
        multiples = (1, 3) if 2 * decades < steps - 0.8 else (1,)
        ticks = []
        for power in range(math.floor(self._start), math.ceil(self._end) + 1, stride):
            ticks += [multiple * 10.0**power for multiple in multiples]
        return [tick for tick in ticks if self._start <= math.log10(tick) <= self._end]

    def _round_numbers(self, steps: int) -> list[float]:
        least = (self._end - self._start) / steps
        if self._whole:
            least = max(least, 1)
        unit = 10.0 ** math.floor(math.log10(least))
        step = min(each * unit for each in (1, 2, 5, 10) if each * unit >= least)
        first = math.ceil(self._start / step)
        last = math.floor(self._end / step)
        return [step * count for count in range(first, last + 1)]
