"""Pictures of the flow of knowledge: chord diagrams, treemaps, parallel coordinates,
Sankey diagrams and net flow.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle, Wedge

from catneuro.report.cones.measures import CATEGORIES, Study
from catneuro.report.cones.pictures import colors, legend, panels
from catneuro.report.page import COLORS, new_figure

CHORD_COMMUNITIES = 10
RANKS_SHOWN = 12

_SCALE = LinearSegmentedColormap.from_list(
    "exploration", [COLORS[0], "#b8bec8", COLORS[1]]
)
_GAIN = COLORS[2]
_LOSS = COLORS[3]
_ALONG = np.linspace(0, 1, 24)


def _tint(exploration: Any) -> Any:
    return _SCALE((exploration - 1) / 4)


def _scale_legend(figure: Figure) -> None:
    legend(
        figure,
        {"exploitative": _tint(1.0), "neutral": _tint(3.0), "explorative": _tint(5.0)},
    )


def _ribbon(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The outline of a chord between two spans of angle: along the rim, and through the
    middle to the other.
    """
    rims = [
        np.exp(1j * np.linspace(start, stop, 48)) for start, stop in (first, second)
    ]
    bends = [
        (1 - _ALONG) ** 2 * rims[k][-1] + _ALONG**2 * rims[1 - k][0] for k in (0, 1)
    ]
    outline = np.concatenate([rims[0], bends[0], rims[1], bends[1]])
    return np.column_stack([outline.real, outline.imag])


def _chord(axes: Axes, links: pd.DataFrame, exploration: pd.Series) -> None:
    names = links.groupby("origin")["count"].sum().nlargest(CHORD_COMMUNITIES).index
    counts = links.pivot(index="origin", columns="destination", values="count").reindex(
        index=names, columns=names
    )
    gap = 0.04
    widths = (
        counts.fillna(0).to_numpy()
        / max(counts.sum().sum(), 1)
        * (2 * np.pi - gap * len(names))
    )
    ends = (
        np.pi / 2
        + widths.cumsum().reshape(widths.shape)
        + gap * np.arange(len(names))[:, None]
    )
    spans = np.stack([ends - widths, ends], axis=-1)
    pairs = sorted(
        zip(*np.triu_indices(len(names)), strict=True), key=lambda pair: widths[pair]
    )
    tints = [_tint(exploration[names[i]]) for i, _ in pairs]
    outlines = [_ribbon(spans[i, j], spans[j, i]) for i, j in pairs]
    axes.add_collection(
        PolyCollection(
            outlines, facecolors=tints, edgecolors="white", linewidths=0.2, alpha=0.6
        )
    )
    for name, start, stop in zip(names, spans[:, 0, 0], spans[:, -1, 1], strict=True):
        axes.add_patch(
            Wedge(
                (0, 0),
                1.1,
                *np.degrees([start, stop]),
                width=0.08,
                color=_tint(exploration[name]),
            )
        )
        middle = 1.32 * np.exp(0.5j * (start + stop))
        if stop - start > 0.15:
            axes.text(
                middle.real, middle.imag, name, ha="center", va="center", fontsize=7
            )
    axes.set(xlim=(-1.55, 1.55), ylim=(-1.45, 1.45), aspect="equal")


def chords(study: Study, a: float) -> Figure:
    figure, drawn = panels(study.distributions, 3, 3.0)
    for axes, name in zip(drawn, study.distributions, strict=True):
        exploration = study.importance(name, a).set_index("community").exploration
        _chord(axes, study.part("transitions", name, a), exploration)
    _scale_legend(figure)
    return figure


def _tiles(
    weights: np.ndarray, x: float, y: float, width: float, height: float
) -> Iterator[tuple[float, ...]]:
    """Rectangles with areas in proportion to `weights`, by halving the weight across
    the longer side.
    """
    if len(weights) == 1:
        yield x, y, width, height
        return
    shares = weights.cumsum()[:-1] / weights.sum()
    cut = np.abs(shares - 0.5).argmin()
    share = shares[cut]
    if width >= height:
        yield from _tiles(weights[: cut + 1], x, y, width * share, height)
        yield from _tiles(
            weights[cut + 1 :], x + width * share, y, width * (1 - share), height
        )
    else:
        yield from _tiles(weights[: cut + 1], x, y, width, height * share)
        yield from _tiles(
            weights[cut + 1 :], x, y + height * share, width, height * (1 - share)
        )


def treemaps(study: Study, a: float) -> Figure:
    figure, drawn = panels(study.distributions, 3, 2.5)
    for axes, name in zip(drawn, study.distributions, strict=True):
        ranked = study.importance(name, a)
        tiles = _tiles(ranked.importance.to_numpy(), 0, 0, 1.3, 1)
        for row, (x, y, width, height) in zip(ranked.itertuples(), tiles, strict=True):
            axes.add_patch(
                Rectangle(
                    (x, y),
                    width,
                    height,
                    facecolor=_tint(row.exploration),
                    edgecolor="white",
                )
            )
            if width > 0.034 * len(row.community) + 0.04 and height > 0.08:
                ink = "white" if abs(row.exploration - 3) > 1.2 else COLORS[7]
                axes.text(
                    x + width / 2,
                    y + height / 2,
                    row.community,
                    ha="center",
                    va="center",
                    size=7,
                    color=ink,
                )
        axes.set(xlim=(0, 1.3), ylim=(1, 0))
    _scale_legend(figure)
    return figure


def parallel_ranks(study: Study) -> Figure:
    figure, drawn = panels(study.distributions, 3, 2.7)
    places = range(len(study.a_values))
    for axes, name in zip(drawn, study.distributions, strict=True):
        rankings = [
            study.importance(name, a).set_index("community") for a in study.a_values
        ]
        ranks = pd.concat(
            [
                ranking.importance.rank(ascending=False, method="first")
                for ranking in rankings
            ],
            axis=1,
        )
        tints = pd.concat(rankings).exploration.groupby(level=0).first()
        for community, line in ranks[ranks.min(axis=1) <= RANKS_SHOWN].iterrows():
            axes.plot(
                places, line, marker="o", markersize=3, color=_tint(tints[community])
            )
            for end, shift, side in ((0, -0.1, "right"), (-1, 0.1, "left")):
                if line.iloc[end] <= RANKS_SHOWN:
                    axes.text(
                        places[end] + shift,
                        line.iloc[end],
                        community,
                        ha=side,
                        va="center",
                        fontsize=7,
                    )
        for place, a in zip(places, study.a_values, strict=True):
            axes.text(place, 0.2, f"A = {a}", ha="center", fontsize=7)
        axes.set(
            xlim=(-0.25 * len(places), 1.25 * len(places) - 1),
            ylim=(RANKS_SHOWN + 0.5, -0.6),
        )
    _scale_legend(figure)
    return figure


def _sankey(
    axes: Axes, arcs: pd.DataFrame, a_values: list[float], scale: float
) -> None:
    """Ribbons leave and enter each post stacked, so that a post is as tall as the
    change that passes through it.
    """
    arcs = arcs.assign(width=arcs.change.abs() * arcs.significant * scale)
    ease = 3 * _ALONG**2 - 2 * _ALONG**3
    edges = {}
    for end, at in (("origin", "from_a"), ("destination", "to_a")):
        stacks = arcs.groupby([at, end]).width
        edges[end] = (
            arcs[end].map(CATEGORIES.index)
            + stacks.cumsum()
            - stacks.transform("sum") / 2
        )
        for (a, category), height in stacks.sum().clip(lower=0.06).items():
            corner = a_values.index(a) - 0.025, CATEGORIES.index(category) - height / 2
            axes.add_patch(
                Rectangle(corner, 0.05, height, color=COLORS[6], linewidth=0, zorder=3)
            )
    for arc, start, stop in zip(
        arcs.itertuples(), edges["origin"], edges["destination"], strict=True
    ):
        x = a_values.index(arc.from_a) + _ALONG
        y = start + (stop - start) * ease
        if arc.significant:
            axes.fill_between(
                x,
                y - arc.width,
                y,
                color=_GAIN if arc.change > 0 else _LOSS,
                alpha=0.65,
                linewidth=0.5,
            )
        else:
            axes.plot(x, y, color="#c5ccd6", linewidth=0.4, zorder=0)
    for place, a in enumerate(a_values):
        axes.text(place, -0.55, f"A = {a}", ha="center", fontsize=7)
    for place, category in enumerate(CATEGORIES):
        axes.text(-0.07, place, category, ha="right", va="center", fontsize=7)
    axes.set(xlim=(-0.25 * (len(a_values) - 1), len(a_values) - 0.8), ylim=(2.5, -0.75))


def sankeys(study: Study) -> Figure:
    """All panels share one scale, so that mechanisms can be compared."""
    changes = study.flow_changes
    counts = changes.groupby("distribution", sort=False).significant.sum()
    figure, drawn = panels(
        [f"{name}: {count} significant" for name, count in counts.items()], 2, 2.3
    )
    sizes = changes.assign(size=changes.change.abs() * changes.significant)
    tallest = max(
        sizes.groupby(["distribution", "from_a", end])["size"].sum().max()
        for end in ("origin", "destination")
    )
    for axes, name in zip(drawn, counts.index, strict=True):
        _sankey(
            axes,
            changes[changes.distribution == name],
            study.a_values,
            0.85 / tallest if tallest else 0,
        )
    legend(
        figure,
        {"more transitions": _GAIN, "fewer": _LOSS, "no significant change": "#c5ccd6"},
    )
    return figure


def net_flows(study: Study) -> Figure:
    figure = new_figure(height_in=3.0)
    row = figure.subplots(1, len(CATEGORIES), sharey=True)
    width = 0.8 / len(study.distributions)
    for axes, category in zip(row, CATEGORIES, strict=True):
        for place, (name, color) in enumerate(colors(study).items()):
            steps = study.net_flow[
                (study.net_flow.category == category)
                & (study.net_flow.distribution == name)
            ]
            axes.bar(
                np.arange(len(steps)) - 0.4 + (place + 0.5) * width,
                100 * steps.net_flow,
                width,
                color=color,
            )
        axes.set_xticks(
            range(len(steps)),
            [f"{step.from_a} to {step.to_a}" for step in steps.itertuples()],
        )
        axes.axhline(0, color=COLORS[6], linewidth=0.6)
        axes.set_title(category, fontsize=10)
    row[0].set_ylabel("Net flow, % of transitions", fontsize=9)
    legend(figure, colors(study))
    return figure
