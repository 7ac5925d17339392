"""Colours that stand for numbers."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import ImageColor

_LUMINANCE = (0.299, 0.587, 0.114)  # the weights of red, green and blue
_DARK_BELOW = 140


@dataclass(frozen=True)
class ColorScale:
    """Blends between colours that are given at a few values.

    Args:
        values: Rising values. Anything beyond the ends gets the colour of the end.
        colors: The colour at each of them, as `#rrggbb`.

    Example:
        >>> ColorScale((0, 10), ("#ffffff", "#000000")).color(5)
        '#808080'
    """

    values: Sequence[float]
    colors: Sequence[str]

    def rgb(self, values: ArrayLike) -> NDArray[np.uint8]:
        """Red, green and blue along a new last axis. NaN is white."""
        points = np.asarray(values, float)
        stops = np.array([ImageColor.getrgb(color) for color in self.colors])
        channels = [np.interp(points, self.values, channel) for channel in stops.T]
        blended = np.nan_to_num(np.stack(channels, axis=-1), nan=255)
        return blended.round().astype(np.uint8)

    def color(self, value: float) -> str:
        return f"#{self.rgb(value).tobytes().hex()}"

    def text_color(self, value: float) -> str:
        """A colour for text that can be read on the colour of `value`."""
        is_dark = self.rgb(value) @ _LUMINANCE < _DARK_BELOW
        return "#fff" if is_dark else "#1f2933"
