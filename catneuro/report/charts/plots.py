"""Series drawn against two axes, alone or as small multiples."""

import math
from collections.abc import Mapping, Sequence
from xml.etree.ElementTree import Element

import numpy as np
from numpy.typing import ArrayLike

from catneuro.report.charts.axes import Axis, label_px, suits_log, tick_label
from catneuro.report.charts.elements import (
    PANEL_REM,
    WIDE_PANEL_REM,
    Figure,
    Panel,
    element,
    legend,
)
from catneuro.report.charts.series import GRID, Series, marks, shapes

_LEAST_LEFT_PX = 40
_LEAST_RIGHT_PX = 12
_LABEL_GAP_PX = 6


def chart(
    series: Sequence[Series],
    x_title: str,
    y_title: str,
    y_most: float = math.inf,
    *,
    linear: bool = False,
    mirrored: bool = False,
    y_ticks: bool = True,
    x_guide: float | None = None,
    y_guide: float | None = None,
    y_includes: Sequence[float] = (),
    y_axis: Axis | None = None,
    show_legend: bool = True,
) -> Element:
    """Draw series against two axes. Points that are not finite are left out.

    The vertical axis is logarithmic if its values are all positive and span a wide
    range. So is the horizontal one, in a chart with dots or marks.

    Args:
        series: What to draw, from back to front.
        x_title: The title of the horizontal axis.
        y_title: The title of the vertical axis.
        y_most: Points above this value are left out.
        linear: Keep both axes linear, whatever the values.
        mirrored: Label the values below zero by their size.
        y_ticks: Whether the vertical axis has ticks.
        x_guide: Where to draw a dotted vertical line.
        y_guide: Where to draw a dotted horizontal line.
        y_includes: Values that the vertical axis must also cover.
        y_axis: A vertical axis that is shared with other charts.
        show_legend: Whether to list the labelled series above the chart.
    """
    series = [each.visible(y_most) for each in series]
    x_axis = _x_axis(series, [] if x_guide is None else [x_guide], linear)
    if y_axis is None:
        guides = [] if y_guide is None else [y_guide]
        y_axis = _y_axis(series, [*y_includes, *guides], linear)

    plot = element("svg", viewBox=f"0 0 {GRID} {GRID}", preserveAspectRatio="none")
    named_dots = []
    for each in series:
        if each.style == "marks":
            named_dots += marks(each, x_axis, y_axis)
        else:
            plot.extend(shapes(each, x_axis, y_axis))
    if x_guide is not None:
        left = GRID * x_axis.share(x_guide)
        plot.append(element("path", d=f"M{left:.1f} 0V{GRID}", class_="guide"))
    if y_guide is not None:
        top = GRID * (1 - y_axis.share(y_guide))
        plot.append(element("path", d=f"M0 {top:.1f}H{GRID}", class_="guide"))

    drawing = element("svg", role="img", aria_label=f"{y_title} by {x_title}")
    if y_ticks:
        drawing.extend(_y_ticks(y_axis, mirrored))
    drawing.extend(_x_ticks(x_axis))
    drawing.append(plot)
    drawing.extend(reversed(named_dots))  # the first is on top

    overhang_px = label_px(x_axis.ticks) / 2
    left_px = max(label_px(y_axis.ticks) + _LABEL_GAP_PX, overhang_px, _LEAST_LEFT_PX)
    right_px = max(overhang_px, _LEAST_RIGHT_PX)
    return element(
        "div",
        series_legend(series if show_legend else []),
        element("small", y_title),
        drawing,
        element("small", x_title, class_="x"),
        class_="chart",
        style=f"--left:{left_px:.0f}px;--right:{right_px:.0f}px",
    )


def small_multiples(
    charts: Mapping[str, Sequence[Series]],
    x_title: str,
    y_title: str,
    y_includes: Sequence[float] = (),
) -> Figure:
    """A titled chart for each entry, all with one vertical axis and one legend."""
    everything = []
    for series in charts.values():
        everything += [each.visible(math.inf) for each in series]
    y_axis = _y_axis(everything, y_includes, linear=False)
    panels = [
        Panel(title, chart(series, x_title, y_title, y_axis=y_axis, show_legend=False))
        for title, series in charts.items()
    ]
    # Four panels look better as two rows of two than as three and one.
    panel_rem = WIDE_PANEL_REM if len(panels) == 4 else PANEL_REM
    return Figure(panels, series_legend(everything), panel_rem)


def series_legend(series: Sequence[Series]) -> Element:
    """A key for each distinct label that has any points."""
    shown = [each for each in series if each.label and np.size(each.x)]
    return legend({each.label: each.swatch for each in shown}.items())


def _joined(parts: Sequence[ArrayLike]) -> np.ndarray:
    return np.concatenate([np.ravel(part) for part in parts], dtype=float)


def _x_axis(series: Sequence[Series], includes: Sequence[float], linear: bool) -> Axis:
    values = _joined([includes, *(each.x for each in series)])
    styles = {each.style for each in series}
    if "bars" in styles and len(values):
        # Half a bar's spacing at each end makes room for the outer ones.
        bars = max(np.size(each.x) for each in series)
        margin = 0.5 / max(bars - 1, 1)
        return Axis(values, False, margin, horizontal=True, from_zero=False)
    if styles & {"dots", "marks"}:
        log = suits_log(values) and not linear
        return Axis(values, log, margin=0.04, horizontal=True)
    return Axis(values, log=False, margin=0, horizontal=True)


def _y_axis(series: Sequence[Series], includes: Sequence[float], linear: bool) -> Axis:
    values = _joined([includes, *(each.y for each in series)])
    styles = {each.style for each in series}
    if styles & {"area", "bars"}:
        values = np.append(values, 0)
    log = suits_log(values) and not linear
    for each in series:
        if each.interval is not None:
            low, high = each.interval
            # A band may reach below zero, so a logarithmic axis cuts it off instead.
            values = _joined([values, high] if log else [values, low, high])
    return Axis(values, log, margin=0 if "area" in styles else 0.05)


def _x_ticks(axis: Axis) -> list[Element]:
    return [
        element("text", tick_label(tick), x=f"{axis.share(tick):.2%}", y="100%", dy=16)
        for tick in axis.ticks
    ]


def _y_ticks(axis: Axis, mirrored: bool) -> list[Element]:
    parts = []
    for tick in axis.ticks:
        top = f"{1 - axis.share(tick):.2%}"
        label = tick_label(abs(tick) if mirrored else tick)
        parts.append(element("line", x2="100%", y1=top, y2=top))
        parts.append(element("text", label, x=-_LABEL_GAP_PX, y=top, class_="y"))
    return parts
