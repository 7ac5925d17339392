"""Horizontal bars, each between a label and a note."""

from collections.abc import Iterable, Sequence
from xml.etree.ElementTree import Element

import numpy as np

from catneuro.report.charts.elements import element


def share_bars(
    rows: Iterable[tuple[str, Sequence[float], str]],
    colors: Sequence[str],
    halfway: bool = False,
) -> Element:
    """Stacked bars.

    Args:
        rows: For each bar, its label, the share of the full length that each colour
            takes, and a note.
        colors: The colours of each bar's parts, from left to right.
        halfway: Whether to rule a line down the middle.
    """
    made = _grid(rule=0.5 if halfway else None)
    for label, shares, note in rows:
        parts = [
            element("i", style=f"width:{share:.1%};background:{color}")
            for share, color in zip(shares, colors, strict=True)
        ]
        made.extend(_row(label, parts, note))
    return made


def labelled_bars(
    rows: Iterable[tuple[str, float, str]],
    number_format: str = ".3g",
    includes: Sequence[float] = (),
) -> Element:
    """Bars that go left or right from zero, each with its value beside it.

    Args:
        rows: For each bar, its label, its value and its colour. A value that is not
            finite gets no bar.
        number_format: The format of the values.
        includes: Values that the scale must also cover, so that charts can share it.
    """
    rows = list(rows)
    values = np.array([0, *includes, *(value for _, value, _ in rows)], float)
    values = values[np.isfinite(values)]
    low = values.min()
    span = np.ptp(values) or 1.0
    made = _grid(rule=-low / span if low < 0 else None)
    for label, value, color in rows:
        if not np.isfinite(value):
            made.extend(_row(label, [], "\N{EN DASH}"))
            continue
        left = (min(value, 0) - low) / span
        width = abs(value) / span
        style = f"margin-left:{left:.1%};width:{width:.1%};background:{color}"
        note = format(value, number_format)
        made.extend(_row(label, [element("i", style=style)], note))
    return made


def _grid(rule: float | None) -> Element:
    """An empty chart, with a vertical line at the share `rule` of the bars' length."""
    if rule is None:
        return element("div", class_="level")
    return element("div", class_="level ruled", style=f"--at:{rule:.1%}")


def _row(label: str, parts: Sequence[Element], note: str) -> list[Element]:
    return [element("bdi", label), element("div", *parts), element("small", note)]
