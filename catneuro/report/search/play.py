"""The part of a page on how a fighter plays: the analysis of Waris's 9.7 and chapter
10.
"""

from collections.abc import Mapping

import pandas as pd

from catneuro.report.charts import Panel, Series, chart, element, legend, share_bars
from catneuro.report.fights import (
    COMBO_FRAMES,
    KINDS,
    Fights,
    action_counts,
    by_round,
    combos,
    higher_action_count,
    relative_distribution,
)
from catneuro.report.page import COLORS, Page
from catneuro.report.search.data import counted
from catneuro.report.statistics import mean_interval

_SIDES = COLORS[0], COLORS[4]
_MOST_BARS = 120


def _rate(value: float) -> str:
    return f"{value:.1f}" if value >= 0.1 else f"{value:.1g}"


def _with_margin(values: pd.Series, sign: str = "") -> str:
    mean, _, high = mean_interval(values)
    return (
        f"{mean:{sign}.1f}"
        + f"\N{NO-BREAK SPACE}±\N{NO-BREAK SPACE}{high - mean:.1f}" * (len(values) > 1)
    )


def results(page: Page, fights: Mapping[str, Fights], heading: str) -> None:
    """A table with a row for each."""
    rows = []
    for name, each in fights.items():
        rounds = by_round(each)
        rows.append(
            {
                heading: name,
                "Rounds": len(rounds),
                "Won": int((rounds.relative_score > 0).sum()),
                "Relative score": _with_margin(rounds.relative_score, "+"),
                "Hits landed": _with_margin(rounds.hits_landed),
                "Hits taken": _with_margin(rounds.hits_taken),
            }
        )
    page.table(
        pd.DataFrame(rows),
        "Means for a round, with 95% intervals. The relative score is the player's HP"
        " less the opponent's at the end. Hits are as the game counts them, guarded"
        " ones included.",
    )


def _rounds(page: Page, fights: Fights) -> None:
    rounds = by_round(fights)
    span = -(-len(rounds) // _MOST_BARS)
    shown = rounds.groupby(rounds.index // span).mean()
    number = shown.index * span + 1
    score = shown.relative_score
    hits = [
        Series("landed", number, shown.hits_landed, _SIDES[0], "bars"),
        Series("taken", number, -shown.hits_taken, _SIDES[1], "bars"),
    ]
    scores = [
        Series("ahead", number, score.clip(lower=0), _SIDES[0], "bars"),
        Series("behind", number, score.clip(upper=0), _SIDES[1], "bars"),
    ]
    across = "round" + f", in means of {span}" * (span > 1)
    page.panels(
        Panel("Hits by round", chart(hits, across, "hits", mirrored=True)),
        Panel("Relative score", chart(scores, across, "HP")),
    )


def actions(
    page: Page, first: pd.Series, second: pd.Series, names: tuple[str, str]
) -> None:
    """Two `action_counts`, head to head."""
    relative = relative_distribution(first, second)
    panels = []
    page.paragraph(
        "The higher-action count is {} for {} and {} for {}, of the {} that either"
        " used.".format(
            *(
                part
                for pair in zip(higher_action_count(relative), names, strict=True)
                for part in pair
            ),
            counted(len(relative), "action"),
        )
    )
    for kind in KINDS:
        part = relative[relative.kind == kind].sort_values(
            "share", ascending=False, kind="stable"
        )
        rows = [
            (name, (share, 1 - share), f"{_rate(ours)} : {_rate(theirs)}")
            for name, share, ours, theirs in part[
                ["action", "share", "first", "second"]
            ].itertuples(index=False)
        ]
        content = element(
            "div",
            legend(zip(names, _SIDES, strict=True)),
            share_bars(rows, _SIDES, halfway=True),
        )
        panels += [
            Panel(
                "{}: {} to {}".format(kind.capitalize(), *higher_action_count(part)),
                content,
            )
        ] * bool(rows)
    page.panels(
        *panels,
        caption=(
            "The relative action distribution: each side's share of an action, and how"
            " often in a round each began it. An action counts for the side whose bar"
            " passes the middle."
        ),
    )


def _combos(page: Page, fights: Fights) -> None:
    ours, theirs = (
        combos(fights, side).groupby("combo")[["combos", "hits"]].mean()
        for side in (True, False)
    )
    panels = []
    most = max(ours.combos.max(), theirs.combos.max())
    for title, means, color in zip(
        ("player", "opponent"), (ours, theirs), _SIDES, strict=True
    ):
        used = means[means.combos > 0].sort_values(
            "combos", ascending=False, kind="stable"
        )
        rows = [
            (name, [count / most], f"{_rate(count)}, with {_rate(hits)} hits")
            for name, count, hits in used.itertuples()
        ]
        panels.append(
            Panel(
                f"The {title}'s combos in a round",
                share_bars(rows, [color]) if rows else element("p", "None."),
            )
        )
    page.panels(
        *panels,
        caption=(
            "A combo is three different actions in a row, each begun within"
            f" {COMBO_FRAMES} frames of the last. Its class spells their kinds: offence"
            " (O), defence (D) or tactical (T). Combos overlap, and can share a hit."
        ),
    )


def play(page: Page, fights: Mapping[str, Fights]) -> None:
    """`fights` are by opponent."""
    results(page, fights, "Opponent")
    for name, each in fights.items():
        page.heading(f"Against {name}", 3)
        _rounds(page, each)
        actions(
            page,
            action_counts(each),
            action_counts(each, ours=False),
            ("the player", "the opponent"),
        )
        _combos(page, each)


def logs_page(fights: Mapping[str, Fights]) -> str:
    page = Page("Recorded rounds", "The player is whoever made the log, or else P1.")
    play(page, fights)
    return page.html()
