"""Pictures of performance and of the population: curves, a landscape and network
snapshots.
"""

import itertools

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from catneuro.report.cones.measures import GENERATIONS, Study
from catneuro.report.page import COLORS, new_figure
from catneuro.report.statistics import mean_interval

_SOURCES = {
    "S": "Situational",
    "H": "History",
    "D": "Domain",
    "N": "Normative",
    "T": "Topographic",
}
_SOURCE_COLORS = dict(
    zip("SHDNTUVW", np.take(COLORS, [2, 0, 6, 4, 1, 3, 5, 7]), strict=True)
)


def colors(study: Study) -> dict[str, str]:
    return dict(
        zip(study.distributions, itertools.cycle([*COLORS, "#8c510a", "#5e3c99"]))
    )


def legend(figure: Figure, entries: dict[str, str], columns: int = 5) -> None:
    handles = [Patch(color=color) for color in entries.values()]
    figure.legend(
        handles,
        list(entries),
        loc="outside lower center",
        ncols=columns,
        frameon=False,
        fontsize=8,
    )


def panels(
    titles: list[str], columns: int, height_in: float
) -> tuple[Figure, list[Axes]]:
    """A titled panel without axes for each of `titles`, in rows of `columns`."""
    rows = -(-len(titles) // columns)
    figure = new_figure(height_in=height_in * rows)
    drawn = [
        figure.add_subplot(rows, columns, place + 1) for place in range(len(titles))
    ]
    for axes, title in zip(drawn, titles, strict=True):
        axes.set_title(title, fontsize=9)
        axes.set_axis_off()
    return figure, drawn


def curves(study: Study, column: str, label: str) -> Figure:
    """The mean of `column` by landscape, with a panel for each A."""
    figure = new_figure(height_in=3.3)
    row = figure.subplots(1, len(study.a_values), sharey=True, squeeze=False)[0]
    x = np.arange(1, study.plan["landscapes"] + 1)
    for axes, a in zip(row, study.a_values, strict=True):
        for name, color in colors(study).items():
            mean, low, high = mean_interval(study.by_run(column, name, a))
            axes.plot(
                x, mean, color=color, linewidth=1.2, marker="o" if len(x) == 1 else None
            )
            if study.plan["runs"] >= 10:
                axes.fill_between(x, low, high, color=color, alpha=0.15, linewidth=0)
        axes.set_title(f"A = {a}", fontsize=10)
        axes.set_xlabel("Landscape", fontsize=9)
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
        axes.grid(axis="y", color="#eceff3")
    if column == GENERATIONS:
        row[0].set(yscale="log", ylim=(1, 1.2 * study.plan["generations"]))
        row[0].yaxis.set_major_formatter("{x:,.0f}")
    row[0].set_ylabel(label, fontsize=9)
    legend(figure, colors(study))
    return figure


def landscape(study: Study) -> Figure:
    grid = study.terrain.pivot(index="y", columns="x", values="height")
    figure = new_figure(height_in=3.9)
    solid = figure.add_subplot(1, 2, 1, projection="3d")
    flat = figure.add_subplot(1, 2, 2)
    x, y = np.meshgrid(grid.columns, grid.index)
    solid.plot_surface(
        x,
        y,
        grid.to_numpy(),
        cmap="viridis",
        rcount=80,
        ccount=80,
        linewidth=0,
        antialiased=False,
    )
    solid.set(xticks=[-1, 0, 1], yticks=[-1, 0, 1])
    solid.view_init(elev=45)
    image = flat.imshow(grid, origin="lower", extent=(-1, 1, -1, 1), cmap="viridis")
    flat.set(xticks=[-1, 0, 1], yticks=[-1, 0, 1])
    figure.colorbar(image, label="Height")
    return figure


def networks(study: Study) -> Figure:
    """The least segregated networks in one row and the most in the next, as honeycombs."""
    names = study.distributions
    a = study.a_values[-1]
    columns = min(len(names), 5)
    figure = new_figure(height_in=4.1 * -(-len(names) // columns))
    grid = figure.add_gridspec(2 * -(-len(names) // columns), columns)
    for place, name in enumerate(names):
        for row, (_, cells) in enumerate(
            study.part("snapshots", name, a).groupby("kind")
        ):
            axes = figure.add_subplot(grid[place // columns * 2 + row, place % columns])
            x = cells.column * np.sqrt(3) / 2
            y = -cells.row + cells.column % 2 / 2
            for at_x, at_y, source in zip(x, y, cells.source, strict=True):
                corners = 0.54 * np.exp(1j * np.pi / 3 * np.arange(6))
                axes.fill(
                    at_x + corners.real,
                    at_y + corners.imag,
                    color=_SOURCE_COLORS[source],
                    linewidth=0,
                )
            title = f"segregation {cells.segregation.iloc[0]:.2f}"
            axes.set_title(title if row else f"{name}\n{title}", fontsize=8)
            axes.set_aspect("equal")
            axes.set_axis_off()
    own = dict(zip("UVW", study.plan["sources"], strict=False))
    legend(
        figure,
        {
            f"{letter}: {name}": _SOURCE_COLORS[letter]
            for letter, name in (_SOURCES | own).items()
        },
    )
    return figure
