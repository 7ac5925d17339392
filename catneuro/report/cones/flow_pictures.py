"""Pictures of how the flow of knowledge changes with A: Sankey diagrams and bars."""

from xml.etree.ElementTree import Element

import numpy as np
import pandas as pd

from catneuro.report.charts import Bar, Canvas, Figure, Panel, labelled_bars, legend
from catneuro.report.cones.measures import CATEGORIES, Study
from catneuro.report.cones.pictures import colors
from catneuro.report.page import COLORS

_GAIN = COLORS[2]
_LOSS = COLORS[3]
_NO_CHANGE = "#c5ccd6"

_WIDTH = 320
_LEFT = 72
_RIGHT = 24
_TOP = 18
_ROW_HEIGHT = 54
_NODE_WIDTH = 4
_LEAST_NODE_HEIGHT = 4


def _sankey(arcs: pd.DataFrame, a_values: list[float]) -> Element:
    """A node for each category at each A, and a ribbon of `width` for each arc.

    Ribbons are stacked where they leave and enter a node, so that the node is as tall
    as the change that passes through it.
    """
    lefts = np.linspace(_LEFT, _WIDTH - _RIGHT, len(a_values))
    x_of = dict(zip(a_values, lefts, strict=True))
    y_of = {
        category: _TOP + _ROW_HEIGHT * (row + 0.5)
        for row, category in enumerate(CATEGORIES)
    }
    height = _TOP + _ROW_HEIGHT * len(CATEGORIES)
    canvas = Canvas(_WIDTH, height, "Changes in the transitions between categories")

    bottoms = {}
    nodes = []
    for end, a_column in (("origin", "from_a"), ("destination", "to_a")):
        stacks = arcs.groupby([a_column, end]).width
        tops = arcs[end].map(y_of) - stacks.transform("sum") / 2
        bottoms[end] = tops + stacks.cumsum()
        nodes += stacks.sum().clip(lower=_LEAST_NODE_HEIGHT).items()
    arcs = arcs.assign(start=bottoms["origin"], stop=bottoms["destination"])

    along = np.linspace(0, 1, 16)
    eased = 3 * along**2 - 2 * along**3
    for arc in arcs.sort_values("significant", kind="stable").itertuples():
        x = x_of[arc.from_a] + (x_of[arc.to_a] - x_of[arc.from_a]) * along
        y = arc.start + (arc.stop - arc.start) * eased
        if arc.significant:
            color = _GAIN if arc.change > 0 else _LOSS
            upper = y - max(arc.width, 1.5)
            hint = f"{arc.origin} to {arc.destination}: {arc.change:+.2%}"
            canvas.polygon([*x, *x[::-1]], [*y, *upper[::-1]], color, 0.65, hint)
        else:
            canvas.line(x, y, _NO_CHANGE, width=0.5)
    for (a, category), size in nodes:
        left = x_of[a] - _NODE_WIDTH / 2
        canvas.rectangle(left, y_of[category] - size / 2, _NODE_WIDTH, size, COLORS[6])
    for a, left in x_of.items():
        canvas.text(left, _TOP / 2, f"A = {a}")
    for category, top in y_of.items():
        canvas.text(_LEFT - 7, top, category, "end")
    return canvas.element()


def sankeys(study: Study) -> Figure:
    """A diagram for each distribution, all on one scale so that they compare."""
    changes = study.flow_changes
    changes = changes.assign(width=changes.change.abs().where(changes.significant, 0))
    tallest = max(
        changes.groupby(["distribution", "from_a", end]).width.sum().max()
        for end in ("origin", "destination")
    )
    if tallest:
        changes["width"] *= 0.85 * _ROW_HEIGHT / tallest
    panels = []
    for name, arcs in changes.groupby("distribution", sort=False):
        title = f"{name}: {arcs.significant.sum()} significant"
        panels.append(Panel(title, _sankey(arcs, study.a_values)))
    keys = {
        "more transitions": _GAIN,
        "fewer": _LOSS,
        "no significant change": _NO_CHANGE,
    }
    return Figure(panels, legend(keys.items()))


def net_flows(study: Study) -> Figure:
    """For each category, each distribution's net flow at each step of A."""
    color_of = colors(study)
    flows = study.net_flow.sort_values("from_a", kind="stable")
    extremes = [flows.net_flow.min(), flows.net_flow.max()]
    panels = []
    for category in CATEGORIES:
        bars = []
        for step in flows[flows.category == category].itertuples():
            starts_group = step.distribution == study.distributions[0]
            label = f"A = {step.from_a} to {step.to_a}" if starts_group else ""
            note = f"{step.net_flow:+.2%}"
            bars.append(Bar(label, step.net_flow, note, color_of[step.distribution]))
        panels.append(Panel(category, labelled_bars(bars, extremes)))
    return Figure(panels, legend(color_of.items()))
