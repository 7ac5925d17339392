"""Reading NumPy's .npz and .npy files."""

import zipfile
import zlib
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from catneuro.data.frames import listed
from catneuro.data.rows import DataError
from catneuro.data.signals.arrays import array_examples
from catneuro.data.signals.examples import (
    MAX_BYTES,
    PART_NAMES,
    TRAIN,
    Examples,
    Request,
)
from catneuro.data.targets import TaskName

Arrays = dict[str, np.ndarray]

_PARTS = {"": TRAIN, **PART_NAMES}
_VALUES = ("x", "data", "images", "signals")
_LABELS = ("y", "labels", "label", "targets", "target")
_GROUPS = ("groups", "group", "subjects", "subject")
_WEIGHTS = ("sample_weight",)


def _load(path: Path) -> Arrays:
    """The arrays by their names in lower case. No pickle is ever loaded."""
    try:
        if path.suffix.lower() == ".npy":
            return {"x": np.load(path, allow_pickle=False)}
        with zipfile.ZipFile(path) as archive:
            size = sum(each.file_size for each in archive.infolist())
        if size > MAX_BYTES:
            raise DataError(
                f"{path} holds {size / 1e9:,.1f} GB, and the limit is"
                f" {MAX_BYTES / 1e9:.0f} GB. Use a part of it."
            )
        with np.load(path, allow_pickle=False) as file:
            return {name.lower(): np.asarray(file[name]) for name in file.files}
    except (OSError, ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        reason = str(error)
        if "pickle" in reason:
            reason = "it is damaged, or holds Python objects. Save numbers or text."
        raise DataError(f"{path} cannot be read: {reason}") from error


def _find(arrays: Arrays, stems: tuple[str, ...], part: str) -> np.ndarray | None:
    for stem in stems:
        for name in (f"{stem}_{part}", f"{part}_{stem}") if part else (stem,):
            if name in arrays:
                return arrays[name]
    return None


def _joined(
    path: Path, arrays: Arrays, stems: tuple[str, ...], counts: dict[str, int]
) -> np.ndarray | None:
    """One kind of array of all the parts, or None if the first part has none."""
    found = [_find(arrays, stems, part) for part in counts]
    if found[0] is None:
        return None
    present = []
    for (part, count), array in zip(counts.items(), found, strict=True):
        name = f"{stems[0]}_{part}".rstrip("_")
        if array is None and stems is _GROUPS:
            array = np.char.add(f"{part} ", np.arange(count).astype(str))
        elif array is None and stems is _WEIGHTS:
            array = np.ones(count)
        if array is None:
            raise DataError(f"{path} has no {name}. Add it, or leave that part out.")
        if array.shape != (count, *found[0].shape[1:]):
            raise DataError(
                f"In {path}, {name} has the shape {array.shape}, which does not go with"
                f" its {count:,} examples and the other parts."
            )
        is_text = stems is _GROUPS or array.dtype.kind == "S"
        present.append(array.astype(str) if is_text else array)
    return np.concatenate(present) if len(present) > 1 else present[0]


def _labels(
    path: Path, labels: np.ndarray, arrays: Arrays, request: Request
) -> tuple[pd.DataFrame, TaskName | None]:
    if labels.ndim > 2:
        raise DataError(f"The labels in {path} have the shape {labels.shape}.")
    labels = labels.reshape(len(labels), -1)
    names = list(request.roles.targets)
    if labels.shape[1] > 1:
        if len(names) != labels.shape[1]:
            names = [f"{names[0]}{place}" for place in range(labels.shape[1])]
        return pd.DataFrame(labels, columns=names), None
    frame = pd.DataFrame(labels, columns=names[:1])
    return frame, "classification" if "classes" in arrays else None


def read_npz(path: Path, request: Request) -> Examples:
    """It holds `x` and `y`; or `x_train`, `y_train`, `x_test` and so on.

    `groups` or `groups_train` name each example's subject, `classes` says that the
    labels are classes, and `sample_rate` makes it sound.
    """
    arrays = _load(path)
    counts = {}
    for part in _PARTS:
        values = _find(arrays, _VALUES, part)
        if values is not None and values.ndim and len(values):
            counts[part] = len(values)
    if not counts:
        raise DataError(
            f"{path} holds {listed(list(arrays)) or 'nothing'}, but no examples. Name"
            " the arrays x and y; or x_train, y_train, x_test and y_test."
        )
    rate = arrays.get("sample_rate")
    if rate is not None and rate.size == 1 and rate.dtype.kind in "iuf":
        stated = round(rate.item())
        if request.form and request.form.sample_rate not in (None, stated):
            raise DataError(
                f"{path} has {stated:,} samples a second, but the model takes"
                f" {request.form.describe()}. Resample it."
            )
        sample_rate = request.reading.sample_rate or stated
        reading = request.reading.model_copy(update={"sample_rate": sample_rate})
        request = replace(request, reading=reading)
    examples = array_examples(_joined(path, arrays, _VALUES, counts), request)
    labels = _joined(path, arrays, _LABELS, counts)
    if labels is not None:
        frame, task = _labels(path, labels, arrays, request)
        examples = replace(examples, labels=frame, task=task)
    return replace(
        examples,
        parts=np.repeat([_PARTS[part] for part in counts], list(counts.values())),
        groups=_joined(path, arrays, _GROUPS, counts),
        weights=_joined(path, arrays, _WEIGHTS, counts),
    )
