"""A table of numbers as coloured cells."""

import itertools
from collections.abc import Sequence
from xml.etree.ElementTree import Element

import numpy as np
import pandas as pd
from PIL import Image

from catneuro.report.charts.axes import tick_label
from catneuro.report.charts.colors import ColorScale
from catneuro.report.charts.elements import bitmap, element

_ROW_PX = 26
_LEAST_HEIGHT_PX = 130
_MOST_HEIGHT_PX = 620
_LABEL_PX = 11  # a group of rows needs this height to be labelled
_MOST_LEVEL_CHARACTERS = 30  # column labels with more in all are set upright


def heat_map(
    table: pd.DataFrame,
    scale: ColorScale,
    scale_title: str,
    texts: Sequence[Sequence[str]] = (),
    square: bool = False,
) -> Element:
    """Colour each cell of `table`, and label its rows and columns.

    Neighbouring rows or columns with equal labels share one, and such groups are ruled
    apart. Each level of the columns gets a line of labels. The names of the index and
    of the columns' levels are the titles.

    Args:
        table: The numbers. A missing one is white.
        scale: Their colours.
        scale_title: The title of the colour bar.
        texts: What to write in each cell, by row and column.
        square: Make the map as tall as it is wide, whatever its number of rows.

    Example:
        >>> counts = pd.crosstab(["a", "b", "b"], ["a", "a", "b"])
        >>> blues = ColorScale((0, 1), ("#ffffff", "#0072b2"))
        >>> drawn = heat_map(counts, blues, "rows")
    """
    values = table.to_numpy(float)
    height_px = min(max(_ROW_PX * len(table), _LEAST_HEIGHT_PX), _MOST_HEIGHT_PX)
    cells = element(
        "svg",
        bitmap(Image.fromarray(scale.rgb(values))),
        *_rules(table.index, vertical=False),
        *_rules(table.columns.get_level_values(0), vertical=True),
        role="img",
        aria_label=scale_title,
        style="aspect-ratio:1" if square else f"height:{height_px}px",
    )
    if texts:
        cells.extend(_cell_texts(values, scale, texts))

    made = element("div", class_="chart heat square" if square else "chart heat")
    made.set("style", f"--columns:{len(_groups(table.columns))}")
    for level, name in enumerate(table.columns.names):
        made.append(element("small", str(name or "")))
        made.append(_column_labels(table.columns.get_level_values(level)))
    made.append(element("small", str(table.index.name or ""), class_="side"))
    made.append(_row_labels(table.index, height_px))
    made.append(cells)
    made.append(_color_bar(scale, scale_title))
    return made


def _groups(labels: pd.Index) -> list[tuple[str, int]]:
    """Each run of equal labels, with its length."""
    return [(str(label), len(list(run))) for label, run in itertools.groupby(labels)]


def _label(text: str, size: int) -> Element:
    return element("span", element("bdi", text), style=f"flex:{size}", title=text)


def _row_labels(labels: pd.Index, height_px: float) -> Element:
    made = element("div", class_="rows")
    for text, size in _groups(labels):
        has_room = height_px * size / len(labels) >= _LABEL_PX
        made.append(_label(text if has_room else "", size))
    return made


def _column_labels(labels: pd.Index) -> Element:
    groups = _groups(labels)
    upright = sum(len(text) for text, _ in groups) > _MOST_LEVEL_CHARACTERS
    spans = [_label(text, size) for text, size in groups]
    return element("div", *spans, class_="columns upright" if upright else "columns")


def _rules(labels: pd.Index, vertical: bool) -> list[Element]:
    """Lines between the groups of equal labels, unless every label is different."""
    sizes = [size for _, size in _groups(labels)]
    if len(sizes) == len(labels):
        return []
    lines = []
    for end in np.cumsum(sizes[:-1]):
        at = f"{end / len(labels):.2%}"
        if vertical:
            lines.append(element("line", x1=at, x2=at, y2="100%"))
        else:
            lines.append(element("line", y1=at, y2=at, x2="100%"))
    return lines


def _cell_texts(
    values: np.ndarray, scale: ColorScale, texts: Sequence[Sequence[str]]
) -> list[Element]:
    rows, columns = values.shape
    return [
        element(
            "text",
            texts[row][column],
            x=f"{(column + 0.5) / columns:.2%}",
            y=f"{(row + 0.5) / rows:.2%}",
            style=f"fill:{scale.text_color(value)}",
        )
        for (row, column), value in np.ndenumerate(values)
        if texts[row][column]
    ]


def _color_bar(scale: ColorScale, title: str) -> Element:
    """The scale's colours at even spacing, over its first, middle and last values."""
    gradient = f"linear-gradient(90deg,{','.join(scale.colors)})"
    middle = np.median(scale.values)
    labels = element("div")
    for value in (scale.values[0], middle, scale.values[-1]):
        rounded = float(f"{value:.3g}")
        labels.append(element("span", tick_label(rounded)))
    return element(
        "div",
        element("i", style=f"background:{gradient}"),
        labels,
        element("small", title),
        class_="color-bar",
    )
