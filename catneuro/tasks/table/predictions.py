"""Predicting for a file with a table's finished model."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd

from catneuro.data.drift import DriftWarning
from catneuro.data.files import read_table
from catneuro.data.frames import as_frame, find_columns, listed
from catneuro.data.reading.layout import is_name_by_place
from catneuro.data.rows import DataError
from catneuro.data.spelling import DateOrder, Decimal
from catneuro.data.targets import Target
from catneuro.export.signal_model import SignalModel
from catneuro.export.table_model import TableModel, load
from catneuro.runs.progress import console

ROW = "row"

# `--json` prints these beside the columns.
_OTHER_KEYS = ("rows", "out")


def read_for(
    model: TableModel,
    path: Path,
    encoding: str | None = None,
    sheet: str | None = None,
    header: int | None = None,
) -> pd.DataFrame:
    """A file's rows for this model. `attrs["notes"]` has sentences for the user.

    A file without a header must have the training table's columns in their order.
    """
    frame = read_table(path, model.columns, encoding, sheet=sheet, header=header)
    if frame.attrs.get("header_row") != 0:
        return frame
    offered = model.schema.offered
    all_names = [*offered, *model.schema.target.names]
    width = frame.shape[1]
    if width == len(offered):
        frame.columns = pd.Index(offered)
        note = f"{path} has no header, so its columns were taken as {listed(offered)}."
        frame.attrs["notes"] += (note,)
        return frame
    had_no_header = all(map(is_name_by_place, all_names))
    if had_no_header and width == 1 + max(int(name[1:]) for name in all_names):
        return frame
    raise DataError(
        f"{path} seems to have no header, and its {width} columns are not the model's"
        f" {len(offered)}: {listed(offered)}. Add a row with their names. If it has"
        " one, give its number with --header."
    )


@contextmanager
def printing_drift() -> Iterator[None]:
    """Show a model's warning about its rows as a plain sentence."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", DriftWarning)
        yield
    for warning in caught:
        console.print(str(warning.message))


def predict_file(
    model_path: Path,
    table: Path,
    *,
    keep: Sequence[str] = (),
    encoding: str | None = None,
    sheet: str | None = None,
    header: int | None = None,
    decimal: Decimal | None = None,
    dates: DateOrder | None = None,
    missing: Sequence[str] = (),
) -> pd.DataFrame:
    """A result for each of the table's rows, in their order.

    Its columns are the label and each class's probability, or else the values; then
    the row's number in the file; then the columns to `keep`, as the file has them.
    """
    model = load(model_path)
    frame = read_for(model, table, encoding, sheet, header)
    for note in frame.attrs.get("notes", ()):
        console.print(note)
    named = as_frame(frame)
    kept = named[list(dict.fromkeys(find_columns(named, keep)))]
    with printing_drift():
        result = answers(model, model.outputs(frame, decimal, dates, missing))
    for note in model.unknown_categories(frame, missing):
        console.print(note)
    result[ROW] = frame.index.to_numpy()
    for name, cells in kept.items():
        result[free_name(str(name), result)] = cells.array
    return result


def free_name(name: str, result: pd.DataFrame) -> str:
    while name in result or name in _OTHER_KEYS:
        name = f"input_{name}"
    return name


def _labels(target: Target, probabilities: np.ndarray) -> pd.DataFrame:
    if not target.is_multi_label:
        return pd.DataFrame({"prediction": target.labels(probabilities)})
    is_yes = target.decide(probabilities)
    columns = {
        f"prediction_{name}": np.array(target.answers[place])[is_yes[:, place]]
        for place, name in enumerate(target.names)
    }
    return pd.DataFrame(columns)


def answers(model: TableModel | SignalModel, outputs: np.ndarray) -> pd.DataFrame:
    target = model.schema.target
    if target.classes:
        names = [f"probability_{each}" for each in target.classes]
        probabilities = pd.DataFrame(outputs.astype(np.float32), columns=names)
        return pd.concat([_labels(target, outputs), probabilities], axis=1)
    if len(target.names) == 1:
        return pd.DataFrame(outputs, columns=["prediction"])
    return pd.DataFrame(
        outputs, columns=[f"prediction_{each}" for each in target.names]
    )
