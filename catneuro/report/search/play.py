"""The part of a page on how a fighter plays, after Waris's section 9.7."""

import math
from collections.abc import Mapping

import pandas as pd

from catneuro.assessment.text import counted
from catneuro.report.charts import (
    Figure,
    Panel,
    Series,
    chart,
    element,
    legend,
    share_bars,
)
from catneuro.report.fights import (
    COMBO_FRAMES,
    KINDS,
    Fights,
    action_counts,
    by_round,
    combos,
    higher_action_count,
    relative_distribution,
    stalling_warnings,
)
from catneuro.report.page import COLORS, Noted, Page
from catneuro.report.statistics import mean_interval

_OURS = COLORS[0]
_THEIRS = COLORS[4]
_MOST_BARS = 120


def _rate(value: float) -> str:
    return f"{value:.1f}" if value >= 0.1 else f"{value:.1g}"


def _with_margin(values: pd.Series, number_format: str = ".1f") -> Noted:
    mean, _, high = mean_interval(values)
    margin = f"±\N{NO-BREAK SPACE}{high - mean:.1f}" if len(values) > 1 else ""
    return Noted(format(mean, number_format), margin)


def results(page: Page, fights: Mapping[str, Fights], heading: str) -> None:
    """A table with a row for each set of rounds, whose names are under `heading`."""
    rows = []
    for name, each in fights.items():
        rounds = by_round(each)
        rows.append(
            {
                heading: name,
                "Rounds": len(rounds),
                "Won": int((rounds.relative_score > 0).sum()),
                "Time-outs": int(rounds.timed_out.sum()),
                "Relative score": _with_margin(rounds.relative_score, "+.1f"),
                "Hits landed": _with_margin(rounds.hits_landed),
                "Hits taken": _with_margin(rounds.hits_taken),
                "Longest lull": Noted(f"{rounds.lull_s.max():.0f} s"),
            }
        )
    page.table(
        pd.DataFrame(rows),
        "A time-out is a round that the clock ended. The figures with 95% intervals are"
        " means for a round. The relative score is the player's HP"
        " less the opponent's at the end. Hits are as the game counts them, guarded"
        " ones included. The longest lull is the longest spell without damage in any"
        " round.",
    )


def _rounds(page: Page, fights: Fights) -> None:
    rounds = by_round(fights)
    span = math.ceil(len(rounds) / _MOST_BARS)
    shown = rounds.groupby(rounds.index // span).mean()
    number = shown.index * span + 1
    score = shown.relative_score
    hits = [
        Series("landed", number, shown.hits_landed, _OURS, "bars"),
        Series("taken", number, -shown.hits_taken, _THEIRS, "bars"),
    ]
    scores = [
        Series("ahead", number, score.clip(lower=0), _OURS, "bars"),
        Series("behind", number, score.clip(upper=0), _THEIRS, "bars"),
    ]
    x_title = "round" if span == 1 else f"round, in means of {span}"
    page.panels(
        Panel("Hits by round", chart(hits, x_title, "hits", mirrored=True)),
        Panel("Relative score", chart(scores, x_title, "HP")),
    )


def _action_panel(kind: str, relative: pd.DataFrame) -> Panel:
    ordered = relative.sort_values("share", ascending=False, kind="stable")
    rows = []
    for each in ordered.itertuples():
        rates = f"{_rate(each.first)} : {_rate(each.second)}"
        rows.append((each.action, (each.share, 1 - each.share), rates))
    ours, theirs = higher_action_count(relative)
    bars = share_bars(rows, (_OURS, _THEIRS), halfway=True)
    return Panel(f"{kind.capitalize()}: {ours} to {theirs}", bars)


def actions(
    page: Page, first: pd.Series, second: pd.Series, names: tuple[str, str]
) -> None:
    """Two players' `action_counts`, head to head."""
    relative = relative_distribution(first, second)
    ours, theirs = higher_action_count(relative)
    page.paragraph(
        f"The higher-action count is {ours} for {names[0]} and {theirs} for {names[1]},"
        f" of the {counted(len(relative), 'action')} that either used."
    )
    panels = [
        _action_panel(kind, relative[relative.kind == kind])
        for kind in KINDS
        if (relative.kind == kind).any()
    ]
    page.figure(
        Figure(panels, legend(zip(names, (_OURS, _THEIRS), strict=True))),
        "The relative action distribution: each side's share of an action, and how"
        " often in a round each began it. An action counts for the side whose bar"
        " passes the middle.",
    )


def _combo_panel(whose: str, means: pd.DataFrame, most: float, color: str) -> Panel:
    used = means[means.combos > 0].sort_values("combos", ascending=False, kind="stable")
    rows = [
        (name, [count / most], f"{_rate(count)}, with {_rate(hits)} hits")
        for name, count, hits in used.itertuples()
    ]
    content = share_bars(rows, [color]) if rows else element("p", "None.")
    return Panel(f"The {whose}'s combos in a round", content)


def _combos(page: Page, fights: Fights) -> None:
    ours = combos(fights).groupby("combo")[["combos", "hits"]].mean()
    theirs = combos(fights, ours=False).groupby("combo")[["combos", "hits"]].mean()
    most = max(ours.combos.max(), theirs.combos.max())
    page.panels(
        _combo_panel("player", ours, most, _OURS),
        _combo_panel("opponent", theirs, most, _THEIRS),
        caption=(
            "A combo is three different actions in a row, each begun within"
            f" {COMBO_FRAMES} frames of the last. Its class spells their kinds: offence"
            " (O), defence (D) or tactical (T). Combos overlap, and can share a hit."
        ),
    )


def play(page: Page, fights: Mapping[str, Fights]) -> None:
    """The analysis of a player's rounds, which are given by opponent."""
    for warning in stalling_warnings(fights):
        page.warning(warning)
    results(page, fights, "Opponent")
    for name, each in fights.items():
        page.heading(f"Against {name}", 3)
        _rounds(page, each)
        ours = action_counts(each)
        theirs = action_counts(each, ours=False)
        actions(page, ours, theirs, ("the player", "the opponent"))
        _combos(page, each)


def logs_page(fights: Mapping[str, Fights]) -> str:
    page = Page("Recorded rounds", "The player is whoever made the log, or else P1.")
    play(page, fights)
    return page.html()
