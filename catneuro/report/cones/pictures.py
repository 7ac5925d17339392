"""Pictures of performance and of the population: curves, a landscape and networks."""

import itertools
from dataclasses import replace
from xml.etree.ElementTree import Element

import numpy as np
import pandas as pd
from PIL import Image, ImageDraw

from catneuro.report.charts import (
    Canvas,
    ColorScale,
    Figure,
    Panel,
    Series,
    element,
    heat_map,
    legend,
    small_multiples,
)
from catneuro.report.cones.measures import GENERATIONS, Study
from catneuro.report.page import COLORS
from catneuro.report.statistics import mean_interval

_SOURCES = {
    "S": "Situational",
    "H": "History",
    "D": "Domain",
    "N": "Normative",
    "T": "Topographic",
}
_USER_LETTERS = "UVW"
_SOURCE_COLORS = {
    "S": COLORS[2],
    "H": COLORS[0],
    "D": COLORS[6],
    "N": COLORS[4],
    "T": COLORS[1],
    "U": COLORS[3],
    "V": COLORS[5],
    "W": COLORS[7],
}
_LEAST_RUNS_FOR_BANDS = 10
_VIRIDIS = ("#440154", "#3b528b", "#21918c", "#5ec962", "#fde725")
_SURFACE_POINTS = 120
_SURFACE_PX = (720, 560)
_HONEYCOMB_WIDTH = 120
_HONEYCOMB_REM = 9


def colors(study: Study) -> dict[str, str]:
    """The colour of each distribution."""
    palette = itertools.cycle([*COLORS, "#8c510a", "#5e3c99"])
    return dict(zip(study.distributions, palette, strict=False))


def curves(study: Study, column: str, label: str) -> Figure:
    """The mean of `column` by landscape, with a panel for each A."""
    x = np.arange(1, study.plan["landscapes"] + 1)
    charts = {}
    for a in study.a_values:
        lines = []
        for name, color in colors(study).items():
            mean, low, high = mean_interval(study.by_run(column, name, a))
            line = Series(name, x, mean, color)
            if study.plan["runs"] >= _LEAST_RUNS_FOR_BANDS:
                line = replace(line, interval=(low, high))
            lines.append(line)
        charts[f"A = {a}"] = lines
    includes = [1, study.plan["generations"]] if column == GENERATIONS else []
    return small_multiples(charts, "landscape", label, includes)


def _surface(heights: np.ndarray, scale: ColorScale) -> Element:
    """A square grid of heights, seen from above one corner.

    Its cells are painted from back to front, so that near cones hide far ones.
    """
    stride = max(len(heights) // _SURFACE_POINTS, 1)
    heights = heights[::stride, ::stride]
    side = len(heights)
    rows, columns = np.indices(heights.shape) / (side - 1)
    raised = (heights - heights.min()) / np.ptp(heights)
    width, height = _SURFACE_PX
    x = width * (0.7 * columns + 0.3 * (1 - rows))
    y = height * (0.3 * (1 - raised) + 0.49 * rows + 0.21 * columns)
    points = np.stack([x, y], axis=-1).tolist()
    fills = scale.rgb(heights).tolist()

    image = Image.new("RGB", _SURFACE_PX, "white")
    painter = ImageDraw.Draw(image)
    for row, column in itertools.product(range(side - 1), repeat=2):
        corners = [
            *points[row][column],
            *points[row][column + 1],
            *points[row + 1][column + 1],
            *points[row + 1][column],
        ]
        painter.polygon(corners, tuple(fills[row][column]))
    canvas = Canvas(width / 2, height / 2, "The landscape as a surface")
    canvas.image(image)
    return canvas.element()


def landscape(study: Study) -> Figure:
    """One landscape, as a surface and as a map."""
    grid = study.terrain.pivot(index="y", columns="x", values="height")
    heights = grid.to_numpy()[::-1]  # y runs upwards
    stops = np.linspace(heights.min(), heights.max(), len(_VIRIDIS))
    scale = ColorScale(stops.tolist(), _VIRIDIS)
    unlabelled = pd.Index(np.full(len(heights), ""))
    table = pd.DataFrame(
        heights,
        index=unlabelled.rename("y, from \N{MINUS SIGN}1 to 1"),
        columns=unlabelled.rename("x, from \N{MINUS SIGN}1 to 1"),
    )
    return Figure(
        [
            Panel("A landscape", _surface(heights, scale)),
            Panel("From above", heat_map(table, scale, "height", square=True)),
        ]
    )


def _honeycomb(cells: pd.DataFrame) -> Element:
    """A hexagon for each individual. Odd columns sit half a cell higher."""
    x = cells.column * np.sqrt(3) / 2 + 0.6
    y = cells.row - cells.column % 2 / 2 + 1
    unit = _HONEYCOMB_WIDTH / (x.max() + 0.6)
    angles = np.pi / 3 * np.arange(6)
    canvas = Canvas(
        _HONEYCOMB_WIDTH, unit * (y.max() + 0.5), "The population's sources"
    )
    for left, top, source in zip(x, y, cells.source, strict=True):
        canvas.polygon(
            unit * (left + 0.55 * np.cos(angles)),
            unit * (top + 0.55 * np.sin(angles)),
            _SOURCE_COLORS[source],
        )
    return canvas.element()


def networks(study: Study) -> Figure:
    """For each distribution, its least segregated network above its most segregated."""
    panels = []
    for name in study.distributions:
        pair = element("div")
        snapshots = study.part("snapshots", name, study.a_values[-1])
        for _, cells in snapshots.groupby("kind"):
            pair.append(
                element("small", f"segregation {cells.segregation.iloc[0]:.2f}")
            )
            pair.append(_honeycomb(cells))
        panels.append(Panel(name, pair))
    names = _SOURCES | dict(zip(_USER_LETTERS, study.plan["sources"], strict=False))
    keys = [
        (f"{letter}: {name}", _SOURCE_COLORS[letter]) for letter, name in names.items()
    ]
    return Figure(panels, legend(keys), _HONEYCOMB_REM)
