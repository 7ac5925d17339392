"""How numbers are stored in one byte: weights by channel, and values by range."""

from typing import NamedTuple

import numpy as np

LARGEST_WEIGHT = 127
LARGEST_BYTE = 255
_SCALE_OF_ZEROS = np.float32(1e-4)


class Coding(NamedTuple):
    """A value is `scale * (byte - zero)`, for an unsigned byte.

    Example:
        >>> Coding.spanning(-1.0, 1.55).zero
        100
    """

    scale: float
    zero: int

    @classmethod
    def spanning(cls, low: float, high: float) -> "Coding":
        """The coding for that range, widened so that it holds zero exactly."""
        low = min(low, 0.0)
        span = max(high, 0.0) - low
        scale = float(np.float32(span / LARGEST_BYTE)) or 1.0
        return cls(scale, round(-low / scale))


class Grid(NamedTuple):
    """Weights as signed bytes, with a scale for each output channel.

    `scales` keeps the axes of `integers`, so that the two can be multiplied.
    """

    integers: np.ndarray
    scales: np.ndarray

    @classmethod
    def of(cls, array: np.ndarray, channel_axis: int) -> "Grid":
        """Weights that lie on a grid already give that grid again."""
        others = tuple(axis for axis in range(array.ndim) if axis != channel_axis)
        scales = np.abs(array).max(others, keepdims=True) / np.float32(LARGEST_WEIGHT)
        scales = np.where(scales > np.finfo(np.float32).tiny, scales, _SCALE_OF_ZEROS)
        return cls(np.rint(array / scales).astype(np.int8), scales)

    @property
    def floats(self) -> np.ndarray:
        return self.integers * self.scales
