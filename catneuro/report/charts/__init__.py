"""Charts as inline SVG and HTML, which take milliseconds to make and need no script.

A chart is an XML element tree, in which a user's text cannot turn into markup. Its
styles are in `page.css`. Positions are percentages, so a chart fills any width while
its text and lines keep their size.

Example:
    >>> from catneuro.report.page import Page
    >>> line = Series("training", [1, 2, 3], [0.9, 0.4, 0.3], "#0072b2")
    >>> Page("A run").panels(Panel("Loss", chart([line], "epoch", "log-loss")))
"""

from catneuro.report.charts.bars import Bar, labelled_bars, share_bars
from catneuro.report.charts.canvas import Canvas
from catneuro.report.charts.colors import ColorScale
from catneuro.report.charts.elements import Figure, Panel, element, legend
from catneuro.report.charts.heat_maps import heat_map
from catneuro.report.charts.plots import chart, series_legend, small_multiples
from catneuro.report.charts.series import Series

__all__ = [
    "Bar",
    "Canvas",
    "ColorScale",
    "Figure",
    "Panel",
    "Series",
    "chart",
    "element",
    "heat_map",
    "labelled_bars",
    "legend",
    "series_legend",
    "share_bars",
    "small_multiples",
]
