"""A caller's arrays as examples. Channels in the wrong place are refused."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from catneuro.data.rows import DataError
from catneuro.data.signals import lengths
from catneuro.data.signals.examples import Examples, Request, require_size
from catneuro.data.signals.schema import Layout, SignalForm

LOWEST_SAMPLE_RATE = 1000
"""Below this, a series is a sensor's and not sound."""

_MOST_COLOURS = 4
_PCM_SCALE = 32768.0
_WHITE = 255.0
_SAY_WHERE = (
    "Say where the channels are, with --channels, or in an estimator with"
    ' settings={"reading": {"channels": ...}}:'
)


def is_signal(data: Any) -> bool:
    """Whether each of its rows has two axes or more."""
    if isinstance(data, list | tuple):
        return bool(data) and is_signal_row(data[0])
    shape = getattr(data, "shape", ())
    if isinstance(data, np.ndarray) and data.dtype == object and len(shape) == 1:
        return is_signal(data[:1].tolist())
    return len(shape) > 2


def is_signal_row(row: Any) -> bool:
    if isinstance(row, list | tuple):
        return bool(row) and np.ndim(row[0]) > 0
    return len(getattr(row, "shape", ())) > 1


def _numbers(data: Any) -> np.ndarray:
    """Integers keep their type, and are not copied."""
    try:
        array = np.asarray(data)
        if array.dtype.kind == "O":
            array = array.astype(float)
    except (ValueError, TypeError) as error:
        raise DataError(f"The examples are not arrays of numbers: {error}") from error
    if array.dtype.kind not in "biuf":
        raise DataError(f"Signals must be real numbers, but these are {array.dtype}.")
    if array.dtype.kind == "b":
        return array.view(np.uint8)
    if array.dtype.kind == "f" and array.itemsize > 4:
        with np.errstate(over="ignore"):  # the infinity is refused later
            return array.astype(np.float32)
    return array


def _doubt(shape: tuple[int, ...]) -> str | None:
    """Why an example of that shape may not have its channels first."""
    channels, *rest = shape
    if len(rest) == 1 and (channels > rest[0] or _MOST_COLOURS < channels == rest[0]):
        return (
            f"that is {channels:,} channels of only {rest[0]:,} steps. {_SAY_WHERE}"
            " `last` for (rows, time, channels), `none` for grey pictures of (rows,"
            " height, width), or `first` if it is right as it is."
        )
    if len(rest) == 2 and channels > max(rest[-1], _MOST_COLOURS):
        return (
            f"that is {channels:,} channels of pictures only {rest[-1]:,} wide."
            f" {_SAY_WHERE} `last` for (rows, height, width, channels), or `first` if"
            " it is right as it is."
        )
    return None


def _layout(shape: tuple[int, ...], request: Request) -> Layout:
    """Where an example of that shape has its channels."""
    if not 1 <= len(shape) <= 3:
        raise DataError(
            f"Each example has the shape {shape}. Give (rows, channels, time) or (rows,"
            " channels, height, width)."
        )
    form = request.form
    if form and len(shape) == len(form.shape) - 1 and form.shape[0] == 1:
        return "none"
    if form:
        return "last" if form.layout == "last" else "first"
    if len(shape) == 1:
        return "none"
    told = request.reading.channels
    if told == "none" and len(shape) == 3:
        raise DataError(f"Examples of the shape {shape} have channels: first or last?")
    if not told and (doubt := _doubt(shape)):
        raise DataError(f"Each example has the shape {shape}, and {doubt}")
    return told or "first"


def _channels_first(example: np.ndarray, layout: Layout, axis: int) -> np.ndarray:
    if layout == "none":
        return np.expand_dims(example, axis)
    return np.moveaxis(example, -1, axis) if layout == "last" else example


def _new_form(shape: tuple[int, ...], layout: Layout, request: Request) -> SignalForm:
    rate = request.reading.sample_rate
    if len(shape) == 3 and rate:
        raise DataError(
            f"A sample rate is for sound, but examples of the shape {shape} are"
            " pictures. Leave it out."
        )
    if len(shape) == 3:
        return SignalForm("picture", shape, layout=layout)
    if rate and rate >= LOWEST_SAMPLE_RATE:
        return SignalForm("sound", shape, rate, layout=layout)
    return SignalForm("series", shape, layout=layout)


def _full_scale(values: np.ndarray, form: SignalForm) -> float:
    """The units in which files must be given to a model that learned from arrays."""
    if form.kind == "series":
        return 1.0
    largest = max(float(values.max()), -float(values.min()))
    if form.kind == "picture":
        return _WHITE if largest > 1 else 1.0
    return _PCM_SCALE if largest > 100 else 1.0


def _wrong_shape(shape: tuple[int, ...], form: SignalForm) -> DataError:
    message = (
        f"The model takes {form.describe()}, each of the shape {form.shape} with its"
        f" channels first, but these have the shape {shape}."
    )
    if sorted(shape) == sorted(form.shape):
        message += " Their channels are in the wrong place: move that axis."
    return DataError(message)


def _one_length(
    rows: Sequence[np.ndarray], layout: Layout, request: Request
) -> tuple[np.ndarray, SignalForm]:
    """Series or clips that have gaps, or different lengths."""
    series = []
    for number, row in enumerate(rows):
        if row.ndim != 2 or len(row) != len(rows[0]):
            raise DataError(
                f"Example {number} has the shape {row.shape}, and the first"
                f" {rows[0].shape}. Only the lengths of series may differ."
            )
        if np.isinf(row).any():
            raise _not_finite(number)
        series.append(lengths.filled(lengths.without_padding(row)))
        if not series[-1].size:
            raise DataError(f"Example {number} is empty, or all NaN. Leave it out.")
    counts = [each.shape[1] for each in series]
    form = request.form
    if form is None:
        form = _new_form((len(rows[0]), round(np.median(counts))), layout, request)
        if form.sample_rate:
            length = lengths.clip_length(
                counts, form.sample_rate, request.reading.seconds
            )
            form = replace(form, shape=(len(rows[0]), length))
        else:
            form = replace(form, stretched=len(set(counts)) > 1)
    any_length = form.stretched or form.kind == "sound"
    for row in rows:
        fits = row.shape == form.shape or request.form is None
        if (
            len(form.shape) != 2
            or len(row) != form.shape[0]
            or not (any_length or fits)
        ):
            raise _wrong_shape(row.shape, form)
    require_size(len(series), form.shape, 4)
    fit = lengths.fitted_clip if form.kind == "sound" else lengths.stretched
    dtype = np.result_type(*{row.dtype for row in rows})
    values = np.empty(
        (len(rows), *form.shape), dtype if form.sample_rate else np.float32
    )
    for number, each in enumerate(series):
        values[number] = fit(each, form.shape[1])
    return values, form


def _not_finite(number: int) -> DataError:
    return DataError(
        f"Example {number} contains infinity, a number too large for float32, or (in a"
        " picture) NaN. Mend it or leave it out."
    )


def _is_ragged(data: Any) -> bool:
    is_objects = (
        isinstance(data, np.ndarray) and data.dtype == object and data.ndim == 1
    )
    if not (is_objects or isinstance(data, list | tuple)):
        return False
    return is_objects or len({_numbers(row).shape for row in data}) > 1


def _whole_array(data: Any, request: Request) -> tuple[np.ndarray, SignalForm]:
    array = _numbers(data)
    layout = _layout(array.shape[1:], request)
    array = _channels_first(array, layout, axis=1)
    shape = array.shape[1:]
    if max(shape[1:]) < 2 or not all(shape):
        raise DataError(f"Examples of the shape {shape} are too short to be signals.")
    require_size(len(array), shape, array.itemsize)
    unsound = np.empty(0, int)
    if array.dtype.kind == "f":
        with np.errstate(invalid="ignore"):
            sums = array.sum(tuple(range(1, array.ndim)), dtype=float)
        unsound = np.flatnonzero(~np.isfinite(sums))
    form = request.form or _new_form(shape, layout, request)
    if len(shape) == 2 and (len(unsound) or shape != form.shape):
        return _one_length(list(array), layout, request)
    if shape != form.shape:
        raise _wrong_shape(shape, form)
    if len(unsound):
        raise _not_finite(unsound[0])
    return np.ascontiguousarray(array), form


def array_examples(data: Any, request: Request) -> Examples:
    """An array of examples, or a list of series that may differ in length."""
    if not hasattr(data, "__len__") or not len(data):
        raise DataError("There are no examples: give an array with a row for each.")
    if _is_ragged(data):
        rows = [_numbers(row) for row in data]
        typical = max(rows, key=lambda row: row.size)
        layout = _layout(typical.shape, request)
        rows = [_channels_first(row, layout, axis=0) for row in rows]
        values, form = _one_length(rows, layout, request)
    else:
        values, form = _whole_array(data, request)
    notes = []
    if request.form is None:
        form = replace(form, full_scale=_full_scale(values, form))
        if form.stretched:
            notes.append(f"Stretched series of all lengths to {form.shape[1]:,} steps.")
    elif form.kind == "sound" and form.full_scale == 1 and values.dtype == np.int16:
        values = values / np.float32(_PCM_SCALE)
    return Examples(values, form, notes=notes)
