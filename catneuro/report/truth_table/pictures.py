"""Learning curves, roles, random responses and footprints."""

from collections.abc import Mapping
from xml.etree.ElementTree import Element

import numpy as np
import pandas as pd

from catneuro.report.charts import ColorScale, Figure, Panel, Series, chart, heat_map
from catneuro.report.page import COLORS
from catneuro.report.truth_table.measures import TILE_COLUMNS, TILES
from catneuro.report.truth_table.results import CONDITION, THRESHOLDS

LEARNER_NAMES = {
    "standard": "Standard",
    "tactic": "Tactic-Based",
    "control": "No borrowing",
}

_LEARNER_COLORS = {"standard": COLORS[1], "tactic": COLORS[0], "control": COLORS[2]}
_ROLE_COLORS = {
    "supporter": "#a9c9e3",
    "independent": COLORS[3],
    "follower": COLORS[4],
    "seeker": "#dfe3e9",
}
_FADED = "59"  # an opacity of 35%, as the last two digits of a colour
_LABELLED_ROWS = 23
_RED_TO_BLUE = ("#c0333a", "#f4a582", "#ffffff", "#92c5de", "#2b73b3")


def _learner_chart(
    curves: Mapping[str, pd.DataFrame], measure: str, end: int, guide: int | None = None
) -> Element:
    """One measure for each learner. A faint line continues those that finish early."""
    lines = []
    for learner, color in _LEARNER_COLORS.items():
        curve = curves[learner]
        dashes = (6, 3) if learner == "control" else None
        line = Series(
            LEARNER_NAMES[learner],
            curve.contest,
            curve[measure],
            color,
            interval=(
                curve[f"{measure}_low"].clip(lower=0),
                curve[f"{measure}_high"].clip(upper=100),
            ),
            dashes=dashes,
        )
        finish = curve.contest.iloc[-1]
        last = curve[measure].iloc[-1]
        rest = Series("", [finish, end], [last, last], color + _FADED, dashes=dashes)
        lines += [line, rest]
    return chart(lines, "contests", "%", x_guide=guide, y_includes=[0, 100])


def _role_chart(curve: pd.DataFrame, end: int) -> Element:
    contests = np.append(curve.contest, end)
    stacked = curve[list(_ROLE_COLORS)].cumsum(axis=1)
    areas = []
    for role, color in reversed(_ROLE_COLORS.items()):
        tops = np.append(stacked[role], stacked[role].iloc[-1])
        areas.append(Series(f"{role.title()}s", contests, tops, color, "area"))
    return chart(areas, "contests", "stimulants")


def close_look(curves: Mapping[str, pd.DataFrame], first_termination: int) -> Figure:
    """One treatment over time, from the curves of each of its three learners."""
    end = max(curve.contest.iloc[-1] for curve in curves.values())
    return Figure(
        [
            Panel("Score", _learner_chart(curves, "score", end, first_termination)),
            Panel("Stimulants in each role", _role_chart(curves["tactic"], end)),
            Panel("Random responses", _learner_chart(curves, "random", end)),
        ]
    )


def _by_setting(treatments: pd.DataFrame, values: str | list[int]) -> pd.DataFrame:
    """A row for each setting of the thresholds, and a column for each condition.

    Where the rows are too many to label, they are labelled by their support threshold.
    """
    table = treatments.pivot(index=THRESHOLDS, columns=CONDITION, values=values)
    table = table.sort_index().sort_index(axis=1)
    if len(table) <= _LABELLED_ROWS:
        labels = [",".join(f"{value:g}" for value in row) for row in table.index]
        table.index = pd.Index(labels, name="thresholds")
    else:
        labels = [f"{value:g}" for value in table.index.get_level_values("support")]
        table.index = pd.Index(labels, name="support threshold")
    return table


def _scale(table: pd.DataFrame, lower_is_better: bool = False) -> ColorScale:
    """Blue always favours the Tactic-Based automaton, and white is always 0."""
    values = table.to_numpy(float)
    # A side with only small values stays pale, so that noise does not look like a
    # result.
    least_reach = max(np.abs(values).max(), 1.0) / 4
    low = min(values.min(), -least_reach)
    high = max(values.max(), least_reach)
    colors = _RED_TO_BLUE[::-1] if lower_is_better else _RED_TO_BLUE
    return ColorScale((low, low / 2, 0, high / 2, high), colors)


def footprints(treatments: pd.DataFrame) -> Figure:
    """Payoff and Expense for each setting, collection length and state."""
    panels = []
    for measure, unit in (("payoff", "points"), ("expense", "contests")):
        table = _by_setting(treatments, measure)
        table.columns.names = ["collection length", "state"]
        scale = _scale(table, lower_is_better=measure == "expense")
        panels.append(Panel(measure.title(), heat_map(table, scale, unit)))
    return Figure(panels)


def tile_footprint(treatments: pd.DataFrame) -> Figure:
    """The footprint's columns, at each tenth of the way to the first termination."""
    tiles = treatments.rename(columns=dict(zip(TILE_COLUMNS, TILES, strict=True)))
    table = _by_setting(tiles, list(TILES))
    table.columns = table.columns.get_level_values(0).rename("% of the way")
    title = "confidence that the Tactic-Based score is the higher, %"
    return Figure([Panel("n-tile advantage", heat_map(table, _scale(table), title))])
