"""A series of points, and the SVG shapes that show it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal
from xml.etree.ElementTree import Element

import numpy as np
from numpy.typing import ArrayLike

from catneuro.report.charts.axes import Axis
from catneuro.report.charts.elements import element

GRID = 600  # steps across a plot; dots that share one are drawn once
_CROWD = 3000  # more dots than this are drawn smaller


@dataclass(frozen=True)
class Series:
    """Points of one colour.

    Args:
        label: Its name in the legend. A series without one is not listed.
        x: The points' horizontal values.
        y: Their vertical values.
        color: A CSS colour.
        style: `steps` hold each value until the next. `marks` are large dots with
            text. An `area` reaches down to zero and covers the series before it.
        names: The text on each of the `marks`.
        interval: The low and high ends of a band around a `line` or `steps`.
        dashes: The length of a dash and of a gap in pixels, for a broken line.
    """

    label: str
    x: ArrayLike
    y: ArrayLike
    color: str
    style: Literal["line", "steps", "dots", "marks", "area", "bars"] = "line"
    names: Sequence[str] = ()
    interval: tuple[ArrayLike, ArrayLike] | None = None
    dashes: tuple[int, int] | None = None

    @property
    def swatch(self) -> str:
        """The CSS background of its key in a legend."""
        if self.dashes is None:
            return self.color
        stripe = (self.dashes[0] + 1) // 2
        stripes = f"{self.color} 0 {stripe}px,#fff 0 {stripe + 1}px"
        return f"repeating-linear-gradient(90deg,{stripes})"

    def visible(self, y_most: float) -> "Series":
        """Without the points that are not finite or that lie above `y_most`."""
        x = np.asarray(self.x, float)
        y = np.asarray(self.y, float)
        kept = np.isfinite(x) & np.isfinite(y) & (y <= y_most)
        names = self.names
        if self.style == "marks":
            names = [names[index] for index in np.flatnonzero(kept).tolist()]
        interval = None
        if self.interval is not None:
            ends = np.asarray(self.interval, float)
            low, high = np.where(np.isfinite(ends), ends, y)
            interval = (low[kept], high[kept])
        return replace(self, x=x[kept], y=y[kept], names=names, interval=interval)


def shapes(series: Series, x_axis: Axis, y_axis: Axis) -> list[Element]:
    """A visible series as paths on a square of side `GRID`: its band, then itself."""
    x = GRID * x_axis.share(series.x)
    if not len(x):
        return []

    def downwards(values: ArrayLike) -> np.ndarray:
        return GRID * (1 - y_axis.share(values).clip(0, 1))

    paths = []
    if series.interval is not None:
        low, high = series.interval
        lower = _corners(series.style, x, downwards(low))
        upper = _corners(series.style, x, downwards(high))
        band = _line(np.vstack([lower, upper[::-1]]))
        paths.append(element("path", d=band, class_="band", color=series.color))

    style = series.style
    if len(x) == 1 and style in ("line", "steps"):
        style = "dots"
    points = _corners(style, x, downwards(series.y))
    zero = float(downwards(0))
    if style == "dots":
        outline = _dots(points)
    elif style == "bars":
        outline = _bars(points, zero)
    elif style == "area":
        outline = f"{_line(points)}V{zero:.1f}H{x[0]:.1f}z"
    else:
        outline = _line(points)
    path = element("path", d=outline, class_=style, color=series.color)
    if len(x) > _CROWD:
        path.set("class", f"{style} crowded")
    if series.dashes:
        path.set("stroke-dasharray", "{} {}".format(*series.dashes))
    return [*paths, path]


def marks(series: Series, x_axis: Axis, y_axis: Axis) -> list[Element]:
    """A visible series as large dots with their names."""
    lefts = x_axis.share(series.x)
    tops = 1 - y_axis.share(series.y)
    groups = []
    for left, top, name in zip(lefts, tops, series.names, strict=True):
        x = f"{left:.2%}"
        y = f"{top:.2%}"
        dot = element("circle", cx=x, cy=y, r=9, fill=series.color)
        groups.append(element("g", dot, element("text", name, x=x, y=y), class_="mark"))
    return groups


def _corners(style: str, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    if style == "steps":
        x = np.repeat(x, 2)[1:]
        y = np.repeat(y, 2)[:-1]
    return np.column_stack([x, y]).round(1)


def _line(points: np.ndarray) -> str:
    return "M" + "L".join(f"{x:g} {y:g}" for x, y in points.tolist())


def _dots(points: np.ndarray) -> str:
    """Each dot is a very short line with round ends, which no scaling stretches."""
    distinct = np.unique(points.round(), axis=0)
    return "".join(f"M{x:.0f} {y:.0f}h.01" for x, y in distinct.tolist())


def _bars(points: np.ndarray, zero: float) -> str:
    spacing = np.diff(points[:, 0]).min() if len(points) > 1 else GRID / 4
    width = 0.8 * spacing
    return "".join(
        f"M{x - width / 2:.1f} {zero:.1f}V{y:g}h{width:.2f}V{zero:.1f}z"
        for x, y in points.tolist()
    )
