"""`catneuro evaluate`: a finished model's figures on labelled data, for any task."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from catneuro.assessment.record import Assessment
from catneuro.assessment.text import describe
from catneuro.data.spelling import DateOrder, Decimal
from catneuro.export.models import load
from catneuro.export.signal_model import SignalModel
from catneuro.export.table_model import TableModel
from catneuro.runs.result import Result
from catneuro.tasks.table.evaluation import evaluate_model
from catneuro.tasks.table.predictions import printing_drift, read_for


@dataclass(frozen=True)
class Reading:
    """How to read the labelled data. None leaves it to be found.

    Attributes:
        encoding: The encoding of a text file.
        sheet: A workbook's sheet.
        header: The header's row, or 0 if there is none.
        decimal: The decimal mark.
        dates: Whether the day or the month comes first.
        weight: The column of sample weights.
        group: The column that says which rows are not independent.
    """

    encoding: str | None = None
    sheet: str | None = None
    header: int | None = None
    decimal: Decimal | None = None
    dates: DateOrder | None = None
    weight: str | None = None
    group: str | None = None


def evaluate(model_path: Path, data: Path, reading: Reading) -> Result:
    """Score the model in that file or run folder on that data."""
    model = load(model_path)
    if isinstance(model, SignalModel):
        return _result(*_of_signals(model, data, reading))
    return _result(*_of_table(model, data, reading))


def _of_signals(
    model: SignalModel, data: Path, reading: Reading
) -> tuple[Assessment, list[str]]:
    from catneuro.tasks.signal.evaluation import evaluate_examples, request_for

    roles = {
        key: getattr(reading, key) for key in ("decimal", "dates", "weight", "group")
    }
    return evaluate_examples(model, data, request_for(model, reading.encoding, **roles))


def _of_table(
    model: TableModel, data: Path, reading: Reading
) -> tuple[Assessment, list[str]]:
    frame = read_for(model, data, reading.encoding, reading.sheet, reading.header)
    with printing_drift():
        assessment, notes = evaluate_model(
            model, frame, reading.weight, reading.group, reading.decimal, reading.dates
        )
    return assessment, [*frame.attrs.get("notes", ()), *notes]


def _result(assessment: Assessment, notes: list[str]) -> Result:
    """The figures as plain keys, with None for one that is undefined on these rows."""
    figures = assessment.scores["model"].figures
    constant = assessment.scores["constant"].figures
    fields: dict[str, Any] = {
        "rows": assessment.rows,
        "loss": figures[assessment.loss].value,
        "baseline_loss": constant[assessment.loss].value,
    }
    classifies = assessment.loss == "log_loss"
    for name in ("accuracy", "roc_auc", "f1") if classifies else ("r2", "mae", "rmse"):
        fields[name] = figures[name].value if name in figures else None
    fields["notes"] = notes
    fields["assessment"] = assessment.model_dump(mode="json")
    return Result(fields, "\n".join([*notes, describe(assessment)]))
