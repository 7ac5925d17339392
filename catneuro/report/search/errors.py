"""The part of a page on where a model errs: confusion, calibration and residuals."""

import numpy as np
import pandas as pd

from catneuro.assessment.record import Assessment, Calibration, Confusion, Residuals
from catneuro.report.charts import ColorScale, Panel, Series, chart, heat_map
from catneuro.report.page import COLORS, Page
from catneuro.report.search.headline import interval_of
from catneuro.report.words import quoted, shortened

_BLUE = COLORS[0]
_GREY = COLORS[6]
_SHARES = ColorScale((0, 10, 50, 100), ("#ffffff", "#c9e0f0", "#5ba3d0", "#005a8d"))
_MOST_COUNT_CHARACTERS = 24  # across a row of the matrix, or they would not fit a phone
_OTHERS = "(others)"  # the last class of a matrix that cannot show them all
_COMMON_MISTAKES = 5
_SHOWN_TARGETS = 6


def _shares(parts: np.ndarray, wholes: np.ndarray) -> np.ndarray:
    """NaN where the whole is 0."""
    return parts / np.where(wholes > 0, wholes, np.nan)


def _count_texts(counts: np.ndarray) -> list[list[str]]:
    """The counts as text, or nothing if there is no room for them."""
    texts = [[f"{count:.0f}" for count in row] for row in counts]
    longest = max(len(text) for row in texts for text in row)
    if longest * len(counts) > _MOST_COUNT_CHARACTERS:
        return []
    return texts


def _confusion_panel(confusion: Confusion) -> Panel:
    counts = np.array(confusion.counts)
    labels = pd.Index(map(shortened, confusion.classes))
    table = pd.DataFrame(
        100 * _shares(counts, counts.sum(axis=1, keepdims=True)),
        index=labels.rename("true class"),
        columns=labels.rename("predicted class"),
    )
    texts = _count_texts(counts)
    drawn = heat_map(table, _SHARES, "% of the true class's rows", texts)
    return Panel("Confusion matrix", drawn)


def _diagonal(low: float, high: float) -> Series:
    return Series("perfect", [low, high], [low, high], _GREY, dashes=(4, 4))


def _calibration_panel(calibration: Calibration) -> Panel:
    predicted = [100 * each.predicted for each in calibration.bins]
    observed = [100 * each.observed.value for each in calibration.bins]
    ends = [interval_of(each.observed) or (np.nan, np.nan) for each in calibration.bins]
    low, high = 100 * np.array(ends).T
    series = [
        _diagonal(0, 100),
        Series("this model", predicted, observed, _BLUE, interval=(low, high)),
        Series("", predicted, observed, _BLUE, "dots"),
    ]
    drawn = chart(series, "predicted probability, %", "came true, %", linear=True)
    return Panel("Calibration", drawn)


def _calibration_caption(calibration: Calibration, whose: str) -> str:
    return (
        f"Calibration groups the rows by the probability of {whose}, and shows how"
        " often it came true, with a 95% interval. The mean gap is"
        f" {100 * calibration.error:.1f} percentage points."
    )


def _common_mistakes(page: Page, confusion: Confusion, named: int) -> None:
    counts = np.array(confusion.counts)
    wrong = (counts - np.diag(counts.diagonal()))[:named, :named]
    rows = []
    for place in np.argsort(-wrong, axis=None, kind="stable")[:_COMMON_MISTAKES]:
        true, predicted = divmod(place, len(wrong))
        if wrong[true, predicted]:
            rows.append(
                {
                    "True class": shortened(confusion.classes[true]),
                    "Taken for": shortened(confusion.classes[predicted]),
                    "Rows": wrong[true, predicted],
                    "Share of the class": wrong[true, predicted] / counts[true].sum(),
                }
            )
    if rows:
        formats = {"Rows": ",.0f", "Share of the class": ".0%"}
        page.table(pd.DataFrame(rows), "The commonest mistakes.", formats)


def _by_class(page: Page, confusion: Confusion, named: int) -> None:
    counts = np.array(confusion.counts)
    table = pd.DataFrame(
        {
            "Class": map(shortened, confusion.classes),
            "Rows": counts.sum(axis=1),
            "Recall": _shares(counts.diagonal(), counts.sum(axis=1)),
            "Precision": _shares(counts.diagonal(), counts.sum(axis=0)),
        }
    )
    formats = {"Rows": ",.0f", "Recall": ".1%", "Precision": ".1%"}
    page.table(
        table.head(named), formats=formats, folded="Recall and precision of each class"
    )


def _class_errors(page: Page, assessment: Assessment, confusion: Confusion) -> None:
    named = len(confusion.classes)
    panels = [_confusion_panel(confusion)]
    notes = ["The matrix counts rows. Those on its diagonal are right."]
    if confusion.classes[-1] == _OTHERS:
        named -= 1
        notes.append(
            f"The rarest classes are merged into {_OTHERS}, whose cell on the"
            " diagonal also counts the mistakes among them."
        )
    if assessment.threshold is not None:
        notes.append(
            f"The model predicts {quoted(assessment.positive)} from a probability of"
            f" {assessment.threshold:.3g}."
        )
    if assessment.calibration and assessment.calibration.bins:
        panels.append(_calibration_panel(assessment.calibration))
        whose = "each row's likeliest class"
        if assessment.calibration.of is not None:
            whose = f"the class {quoted(assessment.calibration.of)}"
        notes.append(_calibration_caption(assessment.calibration, whose))
    page.panels(*panels, caption=" ".join(notes))
    if len(confusion.classes) > 2:
        _common_mistakes(page, confusion, named)
    _by_class(page, confusion, named)


def _residual_panels(residuals: Residuals) -> list[Panel]:
    bins = pd.DataFrame(each.model_dump() for each in residuals.bins)
    series = [
        _diagonal(bins.predicted.min(), bins.predicted.max()),
        Series(
            "mean", bins.predicted, bins.actual, _BLUE, interval=(bins.low, bins.high)
        ),
        Series("", bins.predicted, bins.actual, _BLUE, "dots"),
    ]
    edges = np.array(residuals.edges)
    middles = (edges[:-1] + edges[1:]) / 2
    histogram = Series("", middles, residuals.counts, _BLUE, "bars")
    return [
        Panel(
            "Actual against predicted",
            chart(series, "predicted", "actual", linear=True),
        ),
        Panel(
            "Residuals",
            chart([histogram], "actual \N{MINUS SIGN} predicted", "rows", x_guide=0),
        ),
    ]


def _value_errors(page: Page, targets: list[Residuals]) -> None:
    page.paragraph(
        "Rows are grouped by their prediction, and the band holds the middle 80% of"
        " each group. The outer bars of the residuals also count the few"
        " beyond them. All are in the target's units."
    )
    for residuals in targets[:_SHOWN_TARGETS]:
        if len(targets) > 1:
            page.heading(shortened(residuals.target), level=3)
        page.panels(*_residual_panels(residuals))
    if len(targets) > _SHOWN_TARGETS:
        page.paragraph(f"Only the first {_SHOWN_TARGETS} targets are drawn.")


def _yes_no_errors(page: Page, assessment: Assessment) -> None:
    counts = np.array([each.counts for each in assessment.answers])
    found = counts[:, 1, 1]
    table = pd.DataFrame(
        {
            "Target": [shortened(each.target) for each in assessment.answers],
            "Rows with yes": counts[:, 1].sum(axis=1),
            "Missed": counts[:, 1, 0],
            "False alarms": counts[:, 0, 1],
            "Recall": _shares(found, counts[:, 1].sum(axis=1)),
            "Precision": _shares(found, counts[:, :, 1].sum(axis=1)),
            "Yes above": [each.threshold for each in assessment.answers],
        }
    )
    formats = dict.fromkeys(["Rows with yes", "Missed", "False alarms"], ",.0f")
    formats |= {"Recall": ".1%", "Precision": ".1%", "Yes above": ".3g"}
    caption = "The last column is the probability above which the model answers yes."
    page.table(table, caption, formats)
    if calibration := assessment.calibration:
        caption = _calibration_caption(calibration, "yes, once for each target")
        page.panels(_calibration_panel(calibration), caption=caption)


def errors(page: Page, assessment: Assessment) -> None:
    if assessment.confusion:
        page.heading("Where it errs")
        _class_errors(page, assessment, assessment.confusion)
    elif assessment.answers:
        page.heading("Where it errs")
        _yes_no_errors(page, assessment)
    elif assessment.residuals:
        page.heading("Where it errs")
        _value_errors(page, assessment.residuals)
