"""The page of several searches."""

from collections.abc import Sequence

import pandas as pd

from catneuro.report.charts import Panel, Series, chart
from catneuro.report.fights import action_counts
from catneuro.report.page import COLORS, Page
from catneuro.report.search import measures, play
from catneuro.report.search.data import ReportData
from catneuro.report.search.html import figures, sentence, settings


def _results(page: Page, stories: Sequence[ReportData]) -> None:
    columns = {
        "name": ("Search", ""),
        "distribution": ("Distribution", ""),
        "weights": ("Weights", ",.0f"),
    }
    for story in stories:
        columns |= figures(story) if story.summary else {}
    columns |= {"evaluated": ("Candidates", ",.0f"), "seconds": ("Seconds", ",.0f")}
    rows = [
        {
            **each.summary,
            "name": each.name,
            "distribution": each.config["search"]["distribution"],
        }
        for each in stories
    ]
    caption = (
        "Each played its own teacher and snapshots. The opponent below is the same for"
        " all."
    )
    page.columns(
        pd.DataFrame(rows, columns=list(columns)),
        columns,
        caption * bool(stories[0].characters),
    )


def _curves(page: Page, stories: Sequence[ReportData]) -> None:
    begun = [story for story in stories if len(measures.trained(story.trials))]
    plans = []
    fronts = []
    for story, color in zip(begun, COLORS, strict=False):
        progress = measures.progress(story.trials)
        front = measures.front(story.trials)
        plans.append(
            Series(story.name, progress.trainings, progress.best_loss, color, "steps")
        )
        fronts.append(Series(story.name, front["size"], front.loss, color, "steps"))
        fronts.append(Series("", front["size"], front.loss, color, "dots"))
    if begun:
        apart = len({story.data for story in begun}) > 1
        page.panels(
            Panel(
                "The lowest loss so far",
                chart(plans, "candidates trained", begun[0].loss_name),
            ),
            Panel("Pareto fronts", chart(fronts, "weights", begun[0].loss_name)),
            caption=(
                "The losses are not all on the same rows, so small gaps between them"
                " mean little. "
            )
            * apart
            + f"Only the first {len(COLORS)} searches are drawn."
            * (len(begun) > len(COLORS)),
        )


def _fights(page: Page, stories: Sequence[ReportData]) -> None:
    """Against the first opponent, which all have in common."""
    if not (fighters := [story for story in stories if story.fights]):
        return
    opponent = next(iter(fighters[0].fights))
    page.heading(f"Against {opponent}", 3)
    play.results(
        page, {story.name: story.fights[opponent] for story in fighters}, "Search"
    )
    first, *others = fighters[: len(COLORS)]
    for other in others:
        counts = (action_counts(story.fights[opponent]) for story in (first, other))
        play.actions(page, next(counts), next(counts), (first.name, other.name))


def _differences(page: Page, stories: Sequence[ReportData]) -> None:
    table = pd.DataFrame(
        {story.name: dict(settings(story.config)) for story in stories}
    )
    table = table[table.nunique(axis=1, dropna=False) > 1]
    if len(table):
        page.heading("Settings that differ", 3)
        page.table(table.reset_index(names="Setting", allow_duplicates=True))


def side_by_side_page(stories: Sequence[ReportData]) -> str:
    """Searches are compared with those that have the same subject and loss.

    Their names must differ.
    """
    page = Page(
        f"{len(stories)} searches side by side",
        "One search is one sample. To test whether a setting is better, repeat it with"
        " catneuro compare.",
    )
    page.bullets(f"{story.name}: {sentence(story)}" for story in stories)
    groups: dict[tuple[str, str], list[ReportData]] = {}
    for story in stories:
        groups.setdefault((story.subject, story.loss_name), []).append(story)
    for (subject, _), group in groups.items():
        page.heading(subject if group[0].characters else f"Predicting {subject}")
        _results(page, group)
        _curves(page, group)
        _fights(page, group)
        _differences(page, group)
    return page.html()
