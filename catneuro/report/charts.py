"""Charts as inline SVG and HTML, which take milliseconds to make and need no script.

Places are percentages, so a chart fills any width while its text and lines keep their
size. Charts are element trees, in which text cannot turn into markup.
"""

import itertools
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal
from xml.etree.ElementTree import Element

import numpy as np
from numpy.typing import ArrayLike

_GRID = 600  # steps across a chart; dots that share one are drawn once
_CROWD = 3000  # more dots than this are drawn smaller
_LOG_FROM = 20  # the ratio of the largest value to the smallest


def element(tag: str, *content: Element | str, **attributes: Any) -> Element:
    """Text comes before the children.

    `class_` and `font_size` become `class` and `font-size`.
    """
    made = Element(
        tag,
        {
            name.rstrip("_").replace("_", "-"): str(value)
            for name, value in attributes.items()
        },
    )
    made.text = "".join(each for each in content if isinstance(each, str))
    made.extend(each for each in content if not isinstance(each, str))
    return made


@dataclass(frozen=True)
class Series:
    """An `area` reaches down to zero, over those before it.

    `marks` are large dots, each with one of `names`.
    """

    label: str
    x: ArrayLike
    y: ArrayLike
    color: str
    style: Literal["line", "steps", "dots", "marks", "area", "bars"] = "line"
    names: Sequence[str] = ()


class _Axis:
    def __init__(
        self, values: np.ndarray, may_be_log: bool, margin: float, whole: bool = False
    ) -> None:
        low, high = (
            (float(values.min()), float(values.max())) if len(values) else (0.0, 1.0)
        )
        self._log = may_be_log and low > 0 and high > _LOG_FROM * low
        start, end = (math.log10(low), math.log10(high)) if self._log else (low, high)
        spare = (
            margin * (end - start)
            if end - start > 1e-9 * abs(end)
            else max(0.05 * abs(end), whole) or 1.0
        )
        self._start = start - spare * (low != 0 or high == 0)
        self._end = end + spare
        self.ticks = self._powers() if self._log else self._round_numbers(whole)

    def _powers(self) -> list[float]:
        span = self._end - self._start
        powers = range(
            math.floor(self._start), math.ceil(self._end) + 1, math.ceil(span / 5)
        )
        ticks = [
            first * 10.0**power
            for power in powers
            for first in ((1, 3) if span < 2.6 else (1,))
        ]
        return [tick for tick in ticks if self._start <= math.log10(tick) <= self._end]

    def _round_numbers(self, whole: bool) -> list[float]:
        least = max(
            (self._end - self._start) / (5 if whole and self._end >= 1e4 else 6), whole
        )  # long labels need room
        unit = 10.0 ** math.floor(math.log10(least))
        step = next(first * unit for first in (1, 2, 5, 10) if first * unit >= least)
        return [
            step * count
            for count in range(
                math.ceil(self._start / step), math.floor(self._end / step) + 1
            )
        ]

    def share(self, values: ArrayLike) -> np.ndarray:
        """How far along it they lie, from 0 to 1."""
        places = np.log10(values) if self._log else np.asarray(values, float)
        return (places - self._start) / (self._end - self._start)


def _tick(value: float) -> str:
    return (
        f"{value / 1e6:g}M"
        if 1e6 <= abs(value) < 1e9
        else f"{value:,.6g}".replace("-", "\N{MINUS SIGN}")
    )


def _path(style: str, x: np.ndarray, y: np.ndarray, zero: float) -> str:
    points = np.column_stack([x, y]).round(1)
    if style == "dots":
        return "".join(
            f"M{a:.0f} {b:.0f}h.01"
            for a, b in np.unique(points.round(), axis=0).tolist()
        )
    if style == "bars":
        half = 0.4 * (np.diff(x).min() if len(x) > 1 else _GRID / 4)
        return "".join(
            f"M{a - half:.1f} {zero:.1f}V{b:g}h{2 * half:.2f}V{zero:.1f}z"
            for a, b in points.tolist()
        )
    (a0, b0), *rest = points.tolist()
    line = f"M{a0:g} {b0:g}" + "".join(
        f"H{a:g}V{b:g}" if style == "steps" else f"L{a:g} {b:g}" for a, b in rest
    )
    return f"{line}V{zero:.1f}H{a0:g}z" if style == "area" else line


def legend(keys: Iterable[tuple[str, str]]) -> Element:
    """From pairs of label and colour."""
    spans = (
        element("span", element("i", style=f"background:{color}"), element("bdi", text))
        for text, color in keys
    )
    return element("div", *spans, class_="legend")


def chart(
    series: Sequence[Series],
    x_title: str,
    y_title: str,
    y_most: float = math.inf,
    mirrored: bool = False,
) -> Element:
    """Points that are not finite, or lie above `y_most`, are left out.

    An axis of a wide range is logarithmic.

    If it is `mirrored`, values below zero are labelled by their size.
    """
    pairs = [(np.asarray(each.x, float), np.asarray(each.y, float)) for each in series]
    kept = [np.isfinite(x) & np.isfinite(y) & (y <= y_most) for x, y in pairs]
    xs, ys = (
        np.concatenate([pair[at][keep] for pair, keep in zip(pairs, kept, strict=True)])
        for at in (0, 1)
    )
    styles = {each.style for each in series}
    filled = bool(styles & {"area", "bars"})
    scattered = bool(styles & {"dots", "marks"})
    edges = np.concatenate([xs - 0.5, xs + 0.5]) if "bars" in styles else xs
    across = _Axis(edges, scattered, 0.04 * scattered, whole=True)
    up = _Axis(
        np.append(ys, 0) if filled else ys, not filled, 0.05 * ("area" not in styles)
    )

    rules = []
    shapes = []
    marks = []
    for tick in up.ticks:
        at = f"{1 - up.share(tick):.2%}"
        label = _tick(abs(tick) if mirrored else tick)
        rules += [
            element("line", x2="100%", y1=at, y2=at),
            element("text", label, x=-6, y=at, class_="y"),
        ]
    rules += [
        element("text", _tick(tick), x=f"{across.share(tick):.2%}", y="100%", dy=16)
        for tick in across.ticks
    ]
    for each, (x, y), keep in zip(series, pairs, kept, strict=True):
        left = across.share(x[keep])
        top = 1 - up.share(y[keep])
        if each.style == "marks":
            for a, b, name in zip(
                left, top, itertools.compress(each.names, keep), strict=True
            ):
                dot = element(
                    "circle", cx=f"{a:.2%}", cy=f"{b:.2%}", r=9, fill=each.color
                )
                marks.append(
                    element(
                        "g",
                        dot,
                        element("text", name, x=f"{a:.2%}", y=f"{b:.2%}"),
                        class_="mark",
                    )
                )
        elif keep.any():
            style = "dots" if keep.sum() == 1 and not filled else each.style
            path = _path(
                style,
                _GRID * left,
                _GRID * top,
                _GRID * (1 - float(up.share(0))) if filled else 0,
            )
            shapes.append(
                element(
                    "path",
                    d=path,
                    class_=style + " crowded" * bool(keep.sum() > _CROWD),
                    color=each.color,
                )
            )
    plot = element(
        "svg", *shapes, viewBox=f"0 0 {_GRID} {_GRID}", preserveAspectRatio="none"
    )
    return element(
        "div",
        legend((each.label, each.color) for each in series if each.label),
        element("small", y_title),
        element(
            "svg",
            *rules,
            plot,
            *reversed(marks),
            role="img",
            aria_label=f"{y_title} by {x_title}",
        ),
        element("small", x_title, class_="x"),
        class_="chart",
    )


def bars(
    rows: Iterable[tuple[str, Sequence[float], str]],
    colors: Sequence[str],
    halfway: bool = False,
) -> Element:
    """Level bars, from rows of a label, the shares of the full length that each colour
    takes, and a note.
    """
    cells = []
    for label, shares, note in rows:
        pairs = zip(shares, colors, strict=True)
        parts = (
            element("i", style=f"width:{share:.1%};background:{color}")
            for share, color in pairs
        )
        cells += [
            element("span", label),
            element("div", *parts),
            element("small", note),
        ]
    return element("div", *cells, class_="level halfway" if halfway else "level")
