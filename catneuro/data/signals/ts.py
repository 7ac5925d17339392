"""Reading the .ts files of the UCR and UEA archives of time series."""

import re
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from catneuro.data.rows import DataError
from catneuro.data.signals.arrays import array_examples
from catneuro.data.signals.examples import TEST, TRAIN, Examples, Request, text_labels

_WHOLE_NUMBER = re.compile(r"(-?\d+)\.0*")


@dataclass
class _Cases:
    """A file's headers in lower case, and its series with their labels and lines."""

    headers: dict[str, str] = field(default_factory=dict)
    series: list[np.ndarray] = field(default_factory=list)
    labels: list[str] = field(default_factory=list)
    places: list[str] = field(default_factory=list)

    def says(self, header: str) -> bool:
        return self.headers.get(header) == "true"


def _series(channels: list[str], place: str) -> np.ndarray:
    """Channels that are shorter than the longest end in gaps."""
    try:
        rows = [
            np.array(each.replace("?", "nan").split(","), np.float32)
            for each in channels
        ]
    except ValueError as error:
        raise DataError(f"Line {place} cannot be read: {error}.") from error
    if not rows:
        raise DataError(f"Line {place} has a label but no series.")
    series = np.full((len(rows), max(map(len, rows))), np.nan, np.float32)
    for channel, row in zip(series, rows, strict=True):
        channel[: len(row)] = row
    return series


def _read(path: Path, encoding: str | None) -> _Cases:
    cases = _Cases()
    with path.open(encoding=encoding or "utf-8-sig", errors="replace") as file:
        for number, line in enumerate(map(str.strip, file), 1):
            place = f"{number} of {path}"
            if not line or line.startswith(("#", "%")):
                continue
            if line.startswith("@"):
                name, value, *_ = *line[1:].lower().split(), "", ""
                cases.headers[name] = value
                continue
            if "data" not in cases.headers:
                raise DataError(f"{path} is no .ts file: line {number} precedes @data.")
            if cases.says("timestamps"):
                raise DataError(f"{path} has time stamps. Save it with even steps.")
            channels = line.split(":")
            if cases.says("classlabel") or cases.says("targetlabel"):
                label = channels.pop().strip()
                whole = _WHOLE_NUMBER.fullmatch(label)
                cases.labels.append(whole[1] if whole else label)
            cases.series.append(_series(channels, place))
            cases.places.append(place)
            if len(cases.series[-1]) != len(cases.series[0]):
                raise DataError(
                    f"Line {place} has {len(channels)} channels, but the first series"
                    f" has {len(cases.series[0])}. Is the file cut short?"
                )
    if not cases.series:
        raise DataError(f"{path} holds no series.")
    return cases


def read_ts(path: Path, request: Request) -> Examples:
    """A search on NAME_TRAIN.ts is tested on NAME_TEST.ts, if that lies beside it."""
    files = [_read(path, request.encoding)]
    notes = []
    test_path = path.with_name(path.name.replace("_TRAIN.", "_TEST."))
    if request.form is None and test_path != path and test_path.is_file():
        files.append(_read(test_path, request.encoding))
        notes.append(f"The test examples are those of {test_path.name}.")
    series = [each for cases in files for each in cases.series]
    reading = request.reading.model_copy(update={"channels": "first"})
    form = request.form and replace(request.form, layout="first")
    examples = array_examples(series, replace(request, reading=reading, form=form))
    labels = [each for cases in files for each in cases.labels]
    places = [each for cases in files for each in cases.places]
    counts = [len(cases.series) for cases in files]
    examples = replace(
        examples,
        parts=np.repeat([TRAIN, TEST][: len(files)], counts),
        notes=[*notes, *examples.notes],
    )
    if len(labels) < len(series):
        return examples
    return replace(
        examples,
        labels=text_labels(labels, request.roles.targets[0], places),
        task="regression" if files[0].says("targetlabel") else "classification",
    )
