"""Learning curves, roles, random responses and footprints."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap, TwoSlopeNorm
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from catneuro.report.page import COLORS, new_figure
from catneuro.report.truth_table.measures import TILE_COLUMNS, TILES
from catneuro.report.truth_table.verdicts import CONDITION, THRESHOLDS

_LEARNERS = {
    "standard": ("Standard", COLORS[1], "-"),
    "tactic": ("Tactic-Based", COLORS[0], "-"),
    "control": ("No borrowing", COLORS[2], "--"),
}
_ROLE_COLORS = {
    "supporter": "#a9c9e3",
    "independent": COLORS[3],
    "follower": COLORS[4],
    "seeker": "#dfe3e9",
}
_LABELLED_ROWS = 30
_RED_TO_BLUE = ListedColormap(colormaps["RdBu"](np.linspace(0.13, 0.87, 255)))


def _lines(
    axes: Axes, curves: Mapping[str, pd.DataFrame], measure: str, end: int
) -> None:
    for learner, (label, color, style) in _LEARNERS.items():
        curve = curves[learner]
        axes.plot(
            curve.contest,
            curve[measure],
            style,
            color=color,
            label=label,
            linewidth=1.5,
        )
        axes.fill_between(
            curve.contest,
            curve[f"{measure}_low"],
            curve[f"{measure}_high"],
            color=color,
            alpha=0.2,
            linewidth=0,
        )
        axes.plot(
            [curve.contest.iloc[-1], end],
            [curve[measure].iloc[-1]] * 2,
            style,
            color=color,
            alpha=0.35,
        )
    axes.set_ylim(-2, 102)


def close_look(curves: Mapping[str, pd.DataFrame], first_termination: int) -> Figure:
    """One treatment over time, from the curves of its "standard", "tactic" and
    "control" learners.
    """
    figure = new_figure(10.5, 3.5)
    score, roles, random = figure.subplots(1, 3, sharex=True)
    end = max(curve.contest.iloc[-1] for curve in curves.values())
    _lines(score, curves, "score", end)
    _lines(random, curves, "random", end)
    score.axvline(first_termination, color=COLORS[6], linestyle=":", linewidth=1)
    tactic = curves["tactic"]
    counts = [np.r_[tactic[role], tactic[role].iloc[-1]] for role in _ROLE_COLORS]
    roles.stackplot(
        np.r_[tactic.contest, end],
        counts,
        labels=[f"{role.title()}s" for role in _ROLE_COLORS],
        colors=list(_ROLE_COLORS.values()),
    )
    roles.margins(y=0)
    for axes, title in (
        (score, "Score, %"),
        (roles, "Stimulants in each role"),
        (random, "Random responses, %"),
    ):
        axes.set_title(title, fontsize=10, loc="left")
        axes.set(xlim=(0, end), xlabel="Contests")
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    figure.legend(
        *score.get_legend_handles_labels(),
        loc="outside lower left",
        ncols=3,
        frameon=False,
        fontsize=9,
    )
    figure.legend(
        *roles.get_legend_handles_labels(),
        loc="outside lower right",
        ncols=4,
        frameon=False,
        fontsize=9,
    )
    return figure


def _heat(
    axes: Axes, table: pd.DataFrame, title: str, lower_is_better: bool = False
) -> None:
    """Blue always favours the Tactic-Based automaton, and white is always 0."""
    values = table.to_numpy(float)
    reach = max(np.abs(values).max(), 1.0)
    # A side with only small values keeps pale colours, so that noise does not look like
    # a result.
    norm = TwoSlopeNorm(0, min(values.min(), -reach / 4), max(values.max(), reach / 4))
    image = axes.imshow(
        values,
        cmap=_RED_TO_BLUE.reversed() if lower_is_better else _RED_TO_BLUE,
        norm=norm,
        aspect="auto",
        interpolation="nearest",
    )
    bar = axes.figure.colorbar(image, ax=axes, location="bottom", aspect=40, pad=0.01)
    bar.ax.set_xscale("linear")
    bar.ax.xaxis.set_major_formatter(EngFormatter(sep=""))
    bar.set_label(title)
    if len(table) <= _LABELLED_ROWS:
        axes.set_yticks(
            range(len(table)),
            [",".join(f"{value:g}" for value in setting) for setting in table.index],
        )
    else:
        _group(axes, "y", table.index.get_level_values("support"), "{:g}")
        axes.set_ylabel("Support threshold")


def _group(axes: Axes, side: str, keys: pd.Index, label: str) -> None:
    """Label each run of equal keys that has room for it, and rule the runs apart."""
    starts = np.flatnonzero(~keys.duplicated())
    sizes = np.diff(starts, append=len(keys))
    has_room = sizes > len(keys) / 100
    middles = (starts + (sizes - 1) / 2)[has_room]
    getattr(axes, f"{side}axis").set_ticks(
        middles, [label.format(key) for key in keys[starts[has_room]]]
    )
    for start in starts[1:]:
        (axes.axvline if side == "x" else axes.axhline)(
            start - 0.5, color=COLORS[7], linewidth=0.5
        )


def _footprint_figure(treatments: pd.DataFrame) -> Figure:
    return new_figure(10.5, min(1.7 + 0.3 * treatments.thresholds.nunique(), 8.0))


def footprints(treatments: pd.DataFrame) -> Figure:
    """Payoff and Expense, with a row for each setting and a column for each collection
    length and state.
    """
    figure = _footprint_figure(treatments)
    for axes, measure in zip(
        figure.subplots(1, 2, sharey=True), ("payoff", "expense"), strict=True
    ):
        table = (
            treatments.pivot(index=THRESHOLDS, columns=CONDITION, values=measure)
            .sort_index()
            .sort_index(axis=1)
        )
        _heat(axes, table, measure.title(), lower_is_better=measure == "expense")
        _group(
            axes, "x", table.columns.get_level_values("collection_length"), "Length {}"
        )
        axes.secondary_xaxis("top").set_xticks(
            range(table.shape[1]), table.columns.get_level_values("state"), fontsize=8
        )
        axes.set_title("State", fontsize=9)
        axes.label_outer()
    return figure


def tile_footprint(treatments: pd.DataFrame) -> Figure:
    """The footprint's columns once for each tenth of the way to the first termination."""
    figure = _footprint_figure(treatments)
    tiles = treatments.rename(columns=dict(zip(TILE_COLUMNS, TILES, strict=True)))
    table = (
        tiles.pivot(index=THRESHOLDS, columns=CONDITION, values=list(TILES))
        .sort_index()
        .sort_index(axis=1)
    )
    axes = figure.subplots()
    _heat(axes, table, "Confidence that the Tactic-Based score is the higher, %")
    _group(axes, "x", table.columns.get_level_values(0), "{}%")
    return figure
