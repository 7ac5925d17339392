"""Horizontal bars, each between a label and a note."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple
from xml.etree.ElementTree import Element

from catneuro.report.charts.elements import element


class Bar(NamedTuple):
    """A value with its label, the note beside it, and perhaps its interval."""

    label: str
    value: float
    note: str
    color: str
    interval: tuple[float, float] | None = None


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


def labelled_bars(bars: Sequence[Bar], includes: Sequence[float] = ()) -> Element:
    """Bars that go left or right from zero. A thin line marks each interval.

    Args:
        bars: From top to bottom. Their values must be finite.
        includes: Values that the scale must also cover, so that charts can share it.
    """
    values = [0, *includes]
    for bar in bars:
        values += [bar.value, *(bar.interval or ())]
    lowest = min(values)
    span = max(values) - lowest or 1.0

    def between(ends: Sequence[float]) -> str:
        left = (min(ends) - lowest) / span
        width = (max(ends) - min(ends)) / span
        return f"margin-left:{left:.1%};width:{width:.1%}"

    made = _grid(rule=-lowest / span if lowest < 0 else None)
    for bar in bars:
        style = f"{between([0, bar.value])};background:{bar.color}"
        parts = [element("i", style=style)]
        if bar.interval:
            parts.append(element("b", style=between(bar.interval)))
        made.extend(_row(bar.label, parts, bar.note))
    return made


def _grid(rule: float | None) -> Element:
    """An empty chart, with a vertical line at the share `rule` of the bars' length."""
    if rule is None:
        return element("div", class_="level")
    return element("div", class_="level ruled", style=f"--at:{rule:.1%}")


def _row(label: str, parts: Sequence[Element], note: str) -> list[Element]:
    return [element("bdi", label), element("div", *parts), element("small", note)]
