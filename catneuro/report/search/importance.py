"""The part of a page on which columns matter to a model."""

import pandas as pd

from catneuro.assessment.record import Assessment, Importance
from catneuro.report.charts import Bar, Panel, labelled_bars
from catneuro.report.losses import metric_name
from catneuro.report.page import COLORS, Page
from catneuro.report.search.headline import figure_cell, interval_of, value_text
from catneuro.report.words import shortened

_SHOWN_COLUMNS = 15


def _is_clear(importance: Importance) -> bool:
    """Whether shuffling the column surely raises the loss."""
    return importance.rise.low is not None and importance.rise.low > 0


def _bar(importance: Importance, loss: str) -> Bar:
    rise = importance.rise
    return Bar(
        shortened(importance.name),
        rise.value,
        value_text(loss, rise.value),
        COLORS[5] if _is_clear(importance) else "#c5ccd6",
        interval_of(rise),
    )


def importance(page: Page, assessment: Assessment) -> None:
    importances = assessment.importances
    if not importances:
        return
    page.heading("Which columns matter")
    if any(each.code == "no_better_than_constant" for each in assessment.verdicts):
        page.paragraph(
            "This model is no better than a constant guess, so what it reads says"
            " nothing about the data."
        )
        return
    if not any(map(_is_clear, importances)):
        page.paragraph("No column clearly helps this model.")
    loss = assessment.loss
    name = metric_name(loss)
    bars = [_bar(each, loss) for each in importances[:_SHOWN_COLUMNS]]
    page.panels(
        Panel(f"The rise in {name} when a column is shuffled", labelled_bars(bars)),
        caption=(
            "Thin lines are 95% intervals, and a grey bar may be chance. This shows"
            " what the model uses, not what causes the target. Columns that say the"
            " same thing can each look unimportant."
        ),
    )
    if len(importances) > _SHOWN_COLUMNS:
        table = pd.DataFrame(
            {
                "Column": [shortened(each.name) for each in importances],
                f"Rise in {name}": [
                    figure_cell(loss, each.rise) for each in importances
                ],
            }
        )
        page.table(table, folded=f"All {len(importances)} columns that were tried")
