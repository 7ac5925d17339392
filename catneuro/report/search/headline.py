"""The top of a search's page, which says how good its model is."""

from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd

from catneuro.assessment.record import (
    FIGURE_TITLES,
    LOWER_IS_BETTER,
    PREDICTOR_TITLES,
    Assessment,
    Figure,
    Scores,
    Verdict,
)
from catneuro.assessment.text import counted, figure_text, number, rows_of
from catneuro.report.charts import Bar, Panel, labelled_bars
from catneuro.report.losses import metric_name
from catneuro.report.page import COLORS, Noted, Page
from catneuro.report.search import measures
from catneuro.report.search.data import ReportData
from catneuro.report.words import quoted, shortened

_STANDINGS = {"better": "better", "level": "no better", "worse": "worse"}
_SHOWN_TARGETS = 12  # a longer table is folded


def value_text(name: str, value: float) -> str:
    return figure_text(name, Figure(value=value))


def interval_of(figure: Figure) -> tuple[float, float] | None:
    if figure.low is None or figure.high is None:
        return None
    return figure.low, figure.high


def figure_cell(name: str, figure: Figure | None) -> Noted:
    """A figure above its interval."""
    if figure is None:
        return Noted("\N{EN DASH}")
    ends = [value_text(name, end) for end in interval_of(figure) or ()]
    return Noted(value_text(name, figure.value), " to\N{NO-BREAK SPACE}".join(ends))


def headline_figure(data: ReportData, assessment: Assessment) -> str:
    """The name of the figure that a person would ask for first."""
    model = assessment.scores["model"]
    names = ["accuracy", "r2", *model.figures]
    if data.config["metric"] != assessment.loss:
        names.insert(0, data.config["metric"])
    return next(name for name in names if name in model.figures)


def _model_words(data: ReportData) -> str:
    summary = data.summary
    weights = f"{summary['weights']:,} weights"
    if summary.get("linear"):
        return f"A linear model of {weights}"
    if summary.get("networks", 1) > 1:
        return f"An ensemble of {summary['networks']} networks with {weights}"
    return f"A network of {weights}"


def _unfinished_sentence(data: ReportData) -> str:
    front = measures.front(data.trials_in_units)
    if front.empty:
        text = (
            f"This search is not finished: after {data.spent_s:,.0f} s it had trained"
            " no candidate."
        )
        if data.is_fighter and not data.config["table"]:
            text += " It begins by learning its policy table."
        return text
    best = front.iloc[-1]
    generations = counted(data.trials.generation.max() + 1, "generation")
    return (
        f"This search is not finished. After {generations}, its best network has"
        f" {best['size']:,} weights. On the validation rows, its {data.loss.name} is"
        f" {number(best.loss)}."
    )


def _against_teacher(summary: Mapping[str, Any]) -> str:
    return (
        f"It won {summary['win_share']:.0%} of {summary['rounds']:,} simulated rounds"
        " against its own teacher and the teacher's snapshots, with a mean HP"
        f" difference of {summary['mean_hp_difference']:+.0f}."
    )


def _fighter_sentence(data: ReportData) -> str:
    summary = data.summary
    opening = f"{_model_words(data)} plays {data.subject}."
    if "yardstick_hp" not in summary:
        return f"{opening} {_against_teacher(summary)}"
    return (
        f"{opening} Against the yardstick it scores {summary['yardstick_hp']:+.0f}"
        f" ± {summary['yardstick_hp_margin']:.0f} HP a round, and won"
        f" {summary['yardstick_win_share']:.0%} of {summary['yardstick_rounds']:,}"
        " simulated rounds."
    )


def _assessed_sentence(data: ReportData, assessment: Assessment) -> str:
    name = headline_figure(data, assessment)
    figure = assessment.scores["model"].figures[name]
    text = (
        f"On {rows_of(assessment)}, its {metric_name(name)} is"
        f" {figure_text(name, figure)}"
    )
    constant = assessment.scores.get("constant")
    if constant and name in constant.figures:
        guessed = value_text(name, constant.figures[name].value)
        text += f", against {guessed} for a constant guess"
    return f"{text}."


def _unassessed_sentence(data: ReportData) -> str:
    summary = data.summary
    if "test_score" in summary:
        score = summary["test_score"]
        rows = "test rows, which had no part in choosing it"
    else:
        score = summary["validation_score"]
        rows = "validation rows, which chose it"
    shown = "undefined" if score is None else number(score)
    return f"Its {metric_name(summary['metric'])} is {shown} on the {rows}."


def sentence(data: ReportData) -> str:
    """What the model is and how it scored, or how far the search has got."""
    if not data.summary:
        return _unfinished_sentence(data)
    if data.is_fighter:
        return _fighter_sentence(data)
    opening = f"{_model_words(data)} predicts {data.subject}."
    if data.assessment:
        return f"{opening} {_assessed_sentence(data, data.assessment)}"
    return f"{opening} {_unassessed_sentence(data)}"


def warnings_of(data: ReportData) -> list[str]:
    if data.assessment:
        verdicts = data.assessment.verdicts
    else:
        verdicts = [Verdict(**each) for each in data.summary.get("verdicts", ())]
    return [verdict.text for verdict in verdicts if verdict.warning]


def _standing_row(assessment: Assessment) -> dict[str, object]:
    """How the model stands against each baseline, if it could be compared."""
    row: dict[str, object] = {}
    for predictor, scores in assessment.scores.items():
        if scores.difference:
            row[""] = "This model is"
            row[PREDICTOR_TITLES["model"]] = Noted("")
            standing = _STANDINGS[scores.difference.standing]
            row[PREDICTOR_TITLES[predictor]] = Noted(standing)
    return row


def _figure_notes(assessment: Assessment) -> Iterable[str]:
    model = assessment.scores["model"]
    yield f"On the {rows_of(assessment)}, with 95% intervals."
    if assessment.part == "test":
        yield "These rows had no part in training or choosing the model."
    if assessment.positive is not None:
        yield f"F1 is that of the class {quoted(assessment.positive)}."
    elif assessment.answers:
        yield "Accuracy, AUC, log-loss and the F1 of yes are means over the targets."
    elif "f1" in model.figures:
        yield "AUC and F1 are means over the classes."
    elif model.by_target:
        yield "Each figure is a mean over the targets."
    else:
        yield "RMSE and MAE are in the target's units."
    differences = [each.difference for each in assessment.scores.values()]
    if difference := next(filter(None, differences), None):
        yield (
            f"The last line goes by {metric_name(difference.name)}. It compares the"
            " models row by row, so it can find a difference where intervals overlap."
        )
    for predictor, title in PREDICTOR_TITLES.items():
        if predictor not in assessment.scores:
            yield f"{title}: not fitted."


def _figure_table(page: Page, assessment: Assessment) -> None:
    rows: list[dict[str, object]] = []
    for name in assessment.scores["model"].figures:
        row: dict[str, object] = {"": FIGURE_TITLES[name]}
        for predictor, scores in assessment.scores.items():
            cell = figure_cell(name, scores.figures.get(name))
            row[PREDICTOR_TITLES[predictor]] = cell
        rows.append(row)
    if standings := _standing_row(assessment):
        rows.append(standings)
    page.table(pd.DataFrame(rows), " ".join(_figure_notes(assessment)))


def _figure_bars(assessment: Assessment, name: str) -> Panel:
    bars = []
    for predictor, scores in assessment.scores.items():
        if figure := scores.figures.get(name):
            color = COLORS[5] if predictor == "model" else "#c5ccd6"
            note = value_text(name, figure.value)
            label = PREDICTOR_TITLES[predictor]
            bars.append(Bar(label, figure.value, note, color, interval_of(figure)))
    direction = "lower" if name in LOWER_IS_BETTER else "higher"
    return Panel(f"{FIGURE_TITLES[name]} ({direction} is better)", labelled_bars(bars))


def _target_table(page: Page, model: Scores) -> None:
    rows = []
    for target, figures in model.by_target.items():
        row: dict[str, object] = {"Target": shortened(target)}
        for name in model.target_figures:
            row[FIGURE_TITLES[name]] = figure_cell(name, figures.get(name))
        rows.append(row)
    folded = "The figures of each target" if len(rows) > _SHOWN_TARGETS else ""
    page.table(pd.DataFrame(rows), folded=folded)


def _assessed(page: Page, data: ReportData, assessment: Assessment) -> None:
    remarks = [verdict.text for verdict in assessment.verdicts if not verdict.warning]
    if remarks:
        page.paragraph(" ".join(remarks))
    _figure_table(page, assessment)
    model = assessment.scores["model"]
    names = dict.fromkeys([headline_figure(data, assessment), assessment.loss])
    if model.by_target:
        _target_table(page, model)
    else:
        page.panels(*(_figure_bars(assessment, name) for name in names))


def _fighter_remarks(page: Page, summary: Mapping[str, Any]) -> None:
    own_teacher = (
        "Each search has a teacher of its own, so that figure cannot compare two"
        " searches."
    )
    if "yardstick_hp" not in summary:
        page.paragraph(f"{own_teacher} This older run did not play the yardstick.")
        return
    page.paragraph(
        "The yardstick is a fixed opponent that no search trains against, so compare"
        " fighters by this score. It is the player's HP less the opponent's at the end"
        " of a round, with a 95% margin."
    )
    page.paragraph(f"{_against_teacher(summary)} {own_teacher}")


def headline(page: Page, data: ReportData) -> None:
    """Any warnings, the sentence, and the figures beside the baselines'."""
    for warning in warnings_of(data):
        page.warning(warning)
    page.lead(sentence(data))
    if not data.summary:
        return
    if data.is_fighter:
        _fighter_remarks(page, data.summary)
    elif data.assessment:
        _assessed(page, data, data.assessment)
    else:
        page.paragraph(
            "This run has no assessment, so the page cannot set its model beside"
            " baselines. For its figures with intervals, give it labelled rows with"
            " catneuro evaluate."
        )
