"""The story of a search: its Pareto front, its progress and its knowledge sources."""

import itertools

import pandas as pd

from catneuro.assessment.text import counted, number
from catneuro.report.charts import Panel, Series, chart
from catneuro.report.losses import metric_name
from catneuro.report.page import COLORS, Page
from catneuro.report.search import measures
from catneuro.report.search.data import ReportData
from catneuro.report.words import shortened

Columns = dict[str, tuple[str, str]]
"""By the key of a figure, its heading and its format."""

_BLUE = COLORS[0]
_ORANGE = COLORS[1]
_FAINT = "#aab3c0"
_SOURCE_POINTS = 40
_SHOWN_SHARE = 0.95  # of the candidates: the worst few would squash the rest

_COSTS = {"flash": "Flash, bytes", "ram": "RAM, bytes", "macs": "Multiply-adds"}
_FIGHTER_COLUMNS = {
    "yardstick_hp": ("HP against the yardstick", "+.0f"),
    "yardstick_hp_margin": ("± (95%)", ".0f"),
    "mean_hp_difference": ("HP against its teacher", "+.0f"),
    "win_share": ("Rounds won against it", ".0%"),
    "distilled_test_loss": ("Test loss, distilled", ".4f"),
    "test_loss": ("Test loss, as it plays", ".4f"),
}
_SOURCE_COLUMNS = {
    "source": ("Source", ""),
    "candidates": ("Candidates", ""),
    "better": ("Beat their parent", ".0%"),
    "records": ("New bests", ""),
    "gain": ("Share of the gain", ".0%"),
    "front": ("On the front", ""),
    "ancestry": ("Steps to the winner", ""),
}


def finalist_columns(data: ReportData) -> Columns:
    """The figures that the finalists of a finished search have."""
    if data.is_fighter:
        columns = _FIGHTER_COLUMNS
    else:
        metric = data.config["metric"]
        loss = "rmse" if data.summary.get("task") == "regression" else "log_loss"
        names = {"score": metric}
        if loss != metric:
            names["loss"] = loss
        columns = {}
        for key, part in itertools.product(names, ("test", "validation")):
            heading = f"{part.capitalize()} {metric_name(names[key])}"
            columns[f"{part}_{key}"] = (heading, "")
    return {key: column for key, column in columns.items() if key in data.summary}


def _places(data: ReportData) -> list[str]:
    return [str(place) for place in range(1, len(data.finalists) + 1)]


def _finalist_table(page: Page, data: ReportData) -> None:
    finalists = data.finalists.assign(place=_places(data))
    first = {"place": ("Finalist", ""), "weights": ("Weights", "")}
    columns = {}
    if data.summary.get("networks", 1) > 1:
        columns["networks"] = ("Networks", "")
    for key, heading in _COSTS.items():
        if data.summary.get(key):
            columns[key] = (heading, ",.0f")
    if "linear" in finalists:
        finalists["linear"] = finalists.linear.eq(True)
        if finalists.linear.any():
            columns["linear"] = ("Linear model", "")
    if "tuned" in finalists:
        columns["tuned"] = ("Tuned", "")
    if data.is_fighter:
        chosen = "The winner was chosen in play against the teacher."
    else:
        chosen = "The winner was chosen on the validation rows."
    caption = (
        f"{chosen} It is number 1 and model.onnx. The option --member of catneuro"
        " export writes any other."
    )
    page.columns(finalists, first | finalist_columns(data) | columns, caption)


def _finalist_panel(data: ReportData) -> Panel:
    finalists = data.finalists
    scores = finalists.validation_score.astype(float)
    marks = Series(
        "finalists", finalists.weights, scores, _ORANGE, "marks", _places(data)
    )
    title = f"validation {metric_name(data.config['metric'])}"
    return Panel("The finished models", chart([marks], "weights", title))


def front(page: Page, data: ReportData) -> None:
    page.heading("Pareto front")
    trials = data.trials_in_units
    trained = measures.trained(trials)
    best = measures.front(trials)
    series = [
        Series("candidates", trained["size"], trained.loss, _FAINT, "dots"),
        Series("the front", best["size"], best.loss, _BLUE, "steps"),
        Series("", best["size"], best.loss, _BLUE, "dots"),
    ]
    highest = max(trained.loss.quantile(_SHOWN_SHARE, "higher"), best.loss.max())
    if data.summary:
        origins = trials.set_index("number").reindex(data.finalists.candidate)
        label = "where the finalists came from"
        series.append(
            Series(
                label, origins["size"], origins.loss, _ORANGE, "marks", _places(data)
            )
        )
        highest = max(highest, origins.loss.max())
    drawn = chart(series, "weights", data.loss.name, highest)
    panels = [Panel("The search's candidates", drawn)]
    if len(data.finalists) > 1 and not data.is_fighter:
        panels.append(_finalist_panel(data))

    caption = (
        f"The search scored {counted(len(trained), 'candidate')} on the validation"
        f" rows. The front holds the {len(best):,} for which no other is both smaller"
        " and better."
    )
    if hidden := int((trained.loss > highest).sum()):
        caption += f" The chart leaves out the worst {hidden:,}."
    page.panels(*panels, caption=caption)
    if data.summary:
        _finalist_table(page, data)


def _progress_panel(table: pd.DataFrame, key: str, unit: str) -> Panel:
    medians = table[f"median_{key}"]
    bests = table[f"best_{key}"]
    series = [
        Series("the generation's median", table.generation, medians, _FAINT),
        Series("the best so far", table.generation, bests, _BLUE, "steps"),
    ]
    return Panel(key.capitalize(), chart(series, "generation", unit))


def progress(page: Page, data: ReportData) -> None:
    page.heading("Progress")
    table = measures.progress(data.trials_in_units)
    first = table.best_loss.iloc[0]
    last = table.best_loss.iloc[-1]
    lowest = f"The lowest {data.loss.name}"
    if len(table) == 1:
        notes = [f"There was one generation. {lowest} was {number(last)}."]
    elif last < first:
        found = table.generation[table.best_loss.idxmin()]
        notes = [
            f"{lowest} fell from {number(first)} to {number(last)}, which generation"
            f" {found} reached."
        ]
    else:
        notes = [f"{lowest}, {number(last)}, was there from the start."]
    for reason, count in data.trials.failure.value_counts().items():
        notes.append(f"{counted(count, 'candidate')} failed: {reason}.")
    if len(table) == 1:
        page.paragraph(" ".join(notes))
        return
    page.panels(
        _progress_panel(table, "loss", data.loss.name),
        _progress_panel(table, "size", "weights"),
        caption=" ".join(notes),
    )


def sources(page: Page, data: ReportData) -> None:
    page.heading("Knowledge sources")
    trials = data.trials
    if not (trials.generation > 0).any():
        page.paragraph(
            "The sources breed from the second generation on, and this search has had"
            " only one."
        )
        return
    winner = measures.front(trials).number.iloc[-1]
    if data.summary:
        winner = data.finalists.candidate.iloc[0]
    table = measures.contributions(trials, winner)
    page.columns(
        table.assign(source=table.source.map(shortened)),
        _SOURCE_COLUMNS,
        "A knowledge source is one of the search's ways to breed a candidate. Modules"
        " evolve too, and training is noisy, so this is credit and not proof. The gain"
        " is the fall in the lowest loss. The steps are the winner and its ancestors.",
    )
    stacked = 100 * measures.shares(trials, _SOURCE_POINTS).cumsum(axis=1)
    if len(stacked) > 1:
        areas = [
            Series(shortened(name), stacked.index, stacked[name], color, "area")
            for name, color in zip(stacked, itertools.cycle(COLORS))
        ]
        drawn = chart(areas[::-1], "generation", "% of the blueprints")
        page.panels(Panel("Each source's share of a generation", drawn))
