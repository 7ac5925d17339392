"""The page of several searches. Only those on the same data are compared."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd

from catneuro.assessment.record import LOWER_IS_BETTER, Figure
from catneuro.report.charts import Panel, Series, chart
from catneuro.report.fights import action_counts
from catneuro.report.losses import metric_name
from catneuro.report.page import COLORS, Noted, Page
from catneuro.report.search import measures, play
from catneuro.report.search.data import ReportData
from catneuro.report.search.headline import (
    figure_cell,
    interval_of,
    sentence,
    warnings_of,
)
from catneuro.report.search.history import finalist_columns
from catneuro.report.search.set_up import settings
from catneuro.report.words import listed, quoted, shortened

Group = Sequence[ReportData]

_COSTS = {"weights": "Weights", "evaluated": "Candidates", "seconds": "Seconds"}


def _overlap(first: Figure, second: Figure) -> bool:
    """A figure without an interval could lie anywhere."""
    one = interval_of(first)
    other = interval_of(second)
    return not one or not other or (one[0] <= other[1] and other[0] <= one[1])


class _Ranking(NamedTuple):
    """The figure that compares some searches, and each one's value, the best first."""

    name: str
    figures: dict[str, Figure]


def _ranked(name: str, figures: dict[str, Figure], lower_is_better: bool) -> _Ranking:
    ordered = sorted(
        figures.items(), key=lambda pair: pair[1].value, reverse=not lower_is_better
    )
    return _Ranking(name, dict(ordered))


def _yardstick_figure(data: ReportData) -> Figure:
    hp = data.summary["yardstick_hp"]
    margin = data.summary["yardstick_hp_margin"]
    return Figure(value=hp, low=hp - margin, high=hp + margin)


def _rank_fighters(group: Group) -> _Ranking:
    figures = {
        each.name: _yardstick_figure(each)
        for each in group
        if "yardstick_hp" in each.summary
    }
    return _ranked("score against the yardstick", figures, lower_is_better=False)


def _rank_predictors(group: Group) -> _Ranking:
    """On test rows, by the metric that all aimed at, or else by the usual loss."""
    key = ""
    tested = {}
    for each in group:
        if each.assessment and each.assessment.part == "test":
            tested[each.name] = each.assessment.scores["model"].figures
            key = each.assessment.loss
    metric, *others = {each.config["metric"] for each in group}
    if not others and all(metric in each for each in tested.values()):
        key = metric
    figures = {search: each[key] for search, each in tested.items()}
    return _ranked(f"test {metric_name(key)}", figures, key in LOWER_IS_BETTER)


def _leader_sentence(ranking: _Ranking) -> str:
    (best, leader), *others = ranking.figures.items()
    text = f"{quoted(best)} has the best {ranking.name}"
    close = [quoted(search) for search, figure in others if _overlap(leader, figure)]
    if close:
        return f"{text}, but its interval overlaps with {listed(close)}."
    return f"{text}, by more than the intervals."


def _result_row(data: ReportData) -> dict[str, object]:
    """A fighter's other figures are against its own teacher, so they are left out."""
    summary = data.summary
    row: dict[str, object] = {"Search": data.name}
    if "yardstick_hp" in summary:
        margin = f"± {summary['yardstick_hp_margin']:.0f}"
        row["HP against the yardstick"] = Noted(
            f"{summary['yardstick_hp']:+.0f}", margin
        )
        row["Rounds won"] = Noted(f"{summary['yardstick_win_share']:.0%}")
    elif data.assessment:
        part = data.assessment.part.capitalize()
        for name, figure in data.assessment.scores["model"].figures.items():
            row[f"{part} {metric_name(name)}"] = figure_cell(name, figure)
        row[f"{part} rows"] = data.assessment.rows
    elif summary and not data.is_fighter:
        for key, (heading, _) in finalist_columns(data).items():
            row[heading] = summary[key]
    return row


def _results(page: Page, group: Group) -> None:
    ranking = _rank_fighters(group) if group[0].is_fighter else _rank_predictors(group)
    if len(ranking.figures) > 1:
        page.lead(_leader_sentence(ranking))
    places = {name: place for place, name in enumerate(ranking.figures)}
    group = sorted(group, key=lambda each: places.get(each.name, len(places)))
    table = pd.DataFrame([_result_row(each) for each in group])
    for key, heading in _COSTS.items():
        table[heading] = [each.summary.get(key) for each in group]
    caption = "With 95% intervals." if ranking.figures else ""
    if len(group) > 1 and not group[0].is_fighter:
        caption += " To measure models on the same new rows, use catneuro evaluate."
    page.table(table, caption, formats=dict.fromkeys(_COSTS.values(), ",.0f"))
    page.bullets(
        " ".join([f"{each.name}:", sentence(each), *warnings_of(each)])
        for each in group
    )


def _validation_rows(data: ReportData) -> tuple[object, ...]:
    """Equal for searches whose candidates were scored on the same rows."""
    keys = ("seed", "validation_share", "test_share", "validation", "roles")
    return tuple(data.config.get(key) for key in keys)


def _with_one_loss(group: Group) -> list[Group]:
    """The sets of two or more searches whose candidates' losses can be compared.

    A fighter's loss says how well it copies its own policy table, weak or strong.
    """
    alike: dict[tuple[str, str], list[ReportData]] = {}
    for data in group:
        if len(measures.trained(data.trials)):
            alike.setdefault((data.data_key, data.loss.name), []).append(data)
    return [searches for searches in alike.values() if len(searches) > 1]


def _curves(page: Page, group: Group) -> None:
    """The progress and the fronts of searches that have the same loss."""
    lines = []
    fronts = []
    for data, color in zip(group, COLORS, strict=False):
        trials = data.trials_in_units
        progress = measures.progress(trials)
        front = measures.front(trials)
        lines.append(
            Series(data.name, progress.trainings, progress.best_loss, color, "steps")
        )
        fronts.append(Series(data.name, front["size"], front.loss, color, "steps"))
        fronts.append(Series("", front["size"], front.loss, color, "dots"))
    notes = ["These are the candidates' losses on validation rows."]
    if any(_validation_rows(each) != _validation_rows(group[0]) for each in group):
        notes.append("The rows are not the same for all, so small gaps mean little.")
    if len(group) > len(COLORS):
        notes.append(f"Only the first {len(COLORS)} searches are drawn.")
    loss = group[0].loss.name
    page.panels(
        Panel("The lowest loss so far", chart(lines, "candidates trained", loss)),
        Panel("Pareto fronts", chart(fronts, "weights", loss)),
        caption=" ".join(notes),
    )


def _fights(page: Page, group: Group) -> None:
    """Against the first opponent, which all have in common."""
    fighters = [each for each in group if each.fights]
    if not fighters:
        return
    opponent = next(iter(fighters[0].fights))
    fights = {each.name: each.fights[opponent] for each in fighters}
    page.heading(f"Against {opponent}", 3)
    play.results(page, fights, "Search")
    first, *others = list(fights)[: len(COLORS)]
    for other in others:
        ours = action_counts(fights[first])
        theirs = action_counts(fights[other])
        play.actions(page, ours, theirs, (first, other))


def _differences(page: Page, group: Group) -> None:
    table = pd.DataFrame({each.name: dict(settings(each.config)) for each in group})
    table = table[table.nunique(axis=1, dropna=False) > 1]
    if len(table):
        page.heading("Settings that differ", 3)
        page.table(table.reset_index(names="Setting", allow_duplicates=True))


def _groups(searches: Group) -> list[Group]:
    """Fighters go by their characters, and other searches by their data and target."""
    groups: dict[str, list[ReportData]] = {}
    for data in searches:
        if data.is_fighter:
            key = repr((data.characters, data.config.get("rules")))
        else:
            targets = data.config.get("roles", {}).get("targets")
            key = repr((data.data_key, targets, bool(data.classes)))
        groups.setdefault(key, []).append(data)
    return list(groups.values())


def _titles(groups: Sequence[Group]) -> list[str]:
    """A different title for each group."""
    titles = []
    for first, *_ in groups:
        source = f" in {shortened(first.data_file.name)}" if first.data_file else ""
        titles.append(f"{first.title}{source}")
    counts = Counter(titles)
    return [
        title if counts[title] == 1 else f"{title} ({group[0].name})"
        for title, group in zip(titles, groups, strict=True)
    ]


def side_by_side_page(searches: Sequence[ReportData]) -> str:
    """The searches' names must differ."""
    page = Page(
        f"{len(searches)} searches side by side",
        "Searches are compared only if they had the same data and target. One search"
        " is one sample: to test a setting, repeat it with catneuro compare.",
    )
    groups = _groups(searches)
    for title, group in zip(_titles(groups), groups, strict=True):
        page.heading(title)
        _results(page, group)
        for alike in _with_one_loss(group):
            _curves(page, alike)
        _fights(page, group)
        _differences(page, group)
    return page.html()
