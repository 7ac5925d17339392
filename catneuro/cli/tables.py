"""`catneuro predict`, and the options of a search on a table."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from catneuro.cli import options
from catneuro.cli.options import show
from catneuro.runs.result import Result


def _column(text: str, *names: str) -> Any:
    return typer.Option(*names, metavar="COLUMN", help=text)


Targets = Annotated[
    list[str] | None,
    _column("The column to predict. Repeat it for several targets or soft labels."),
]
Task = Annotated[
    Literal["classification", "soft-labels", "multi-label", "regression"] | None,
    typer.Option(help="Default: inferred and stated."),
]
Metric = Annotated[
    str | None,
    typer.Option(
        metavar="NAME",
        help=(
            "log_loss, accuracy, balanced_accuracy, f1 or roc_auc; rmse, mae or r2; or"
            " the name of any scikit-learn scorer."
        ),
    ),
]
Validation = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="A second table, to choose the model on."),
]
Group = Annotated[str | None, _column("Hold out whole groups of rows by this column.")]
Time = Annotated[str | None, _column("Hold out the latest rows by this column.")]
Weight = Annotated[str | None, _column("Sample weights.")]
Categorical = Annotated[list[str] | None, _column("Read this column as categories.")]
Numeric = Annotated[
    list[str] | None,
    _column("Keep this column as numbers, even if it looks like an identifier."),
]
Text = Annotated[
    list[str] | None, _column("Learn from this column's words, whatever it holds.")
]
Ignore = Annotated[list[str] | None, _column("Leave this column out.")]
Encoding = Annotated[
    str | None,
    typer.Option(
        metavar="NAME",
        help="A text file's encoding, if not UTF-8, UTF-16 or Windows-1252.",
    ),
]
Sheet = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="A workbook's sheet, if several would do."),
]
Header = Annotated[
    int | None,
    typer.Option(
        metavar="ROW", min=0, help="The header's row, or 0 for none. Default: found."
    ),
]
Missing = Annotated[
    list[str] | None,
    typer.Option(metavar="TOKEN", help="A cell that stands for a missing value."),
]
Decimal = Annotated[
    Literal[".", ","] | None,
    typer.Option(help="The decimal mark, if the table leaves it open."),
]
Dates = Annotated[
    Literal["dmy", "mdy"] | None,
    typer.Option(help="Day or month first, if the table leaves it open."),
]
Config = Annotated[
    str | None,
    typer.Option(metavar="FILE", help="A YAML file of further settings for a table."),
]


Keep = Annotated[
    list[str] | None, _column("Copy this column into the results. May be repeated.")
]


def predict(
    model: Annotated[Path, typer.Argument(help="A model.onnx, or its run folder.")],
    table: Annotated[Path, typer.Argument(help="Data like the search's.")],
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help=(
                "A .csv, .tsv, .json, .jsonl, .parquet or .feather file. Default: CSV"
                " on standard output."
            ),
        ),
    ] = None,
    keep: Keep = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
    header: Header = None,
    decimal: Decimal = None,
    dates: Dates = None,
    missing: Missing = None,
    as_json: options.Json = False,
) -> None:
    """Predict for each row of a table, or for each series, clip or picture."""
    from catneuro.tasks import predictions
    from catneuro.tasks.table import prediction_files

    file = prediction_files.PredictionFile(out, model, table) if out else None
    result = predictions.predict(
        model,
        table,
        keep=keep or (),
        encoding=encoding,
        sheet=sheet,
        header=header,
        decimal=decimal,
        dates=dates,
        missing=missing or (),
    )
    if file:
        file.write(result)
        text = f"{out} has predictions for {len(result):,} rows."
        show(Result({"rows": len(result), "out": out}, text), as_json)
    elif as_json:
        columns = prediction_files.as_lists(result)
        show(Result({"rows": len(result), **columns}, ""), as_json)
    else:
        print(prediction_files.as_delimited(result), end="")
