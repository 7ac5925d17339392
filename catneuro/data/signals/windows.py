"""Cutting a long table of readings into windows."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from catneuro.data.cells import Cells, Form
from catneuro.data.frames import find_columns, listed, plain_name
from catneuro.data.roles import Roles, resolved
from catneuro.data.rows import DataError
from catneuro.data.signals.arrays import array_examples
from catneuro.data.signals.examples import Examples, Request, require_size
from catneuro.data.signals.labels import as_classes, cells_of, read_labels
from catneuro.data.signals.lengths import filled
from catneuro.data.signals.schema import Windows
from catneuro.data.signals.speakers import subject_columns
from catneuro.data.targets import TaskName

_TIME = re.compile(r"t|(date ?)?time ?(stamp)?( ?\(?[a-z]{1,2}\)?)?|seconds|millis")
_RECORDING = re.compile(
    r"id|(recording|session|trial|experiment|exp|series|sequence|run|file) ?(id|name)?"
)
_GAP_STEPS = 5  # a pause of this many usual steps ends a recording
_DISORDERED_SHARE = 0.25
_MOST_NUMBERED_CLASSES = 50


def _codes(column: pd.Series) -> np.ndarray:
    return pd.factorize(column)[0]


def _is_steady(column: pd.Series, window: int) -> bool:
    """Whether it usually keeps its value for a whole window."""
    codes = _codes(column)
    return int(np.count_nonzero(np.diff(codes))) * window <= len(codes)


def _counts_rows(values: np.ndarray) -> bool:
    """Whether it nearly always rises by the same step, as a counter or a clock does."""
    steps = np.diff(values)
    usual = np.median(steps) if len(steps) else 0.0
    return bool(usual > 0 and (np.abs(steps - usual) < 1e-3 * usual).mean() > 0.95)


def _plan(
    frame: pd.DataFrame, cells: Cells, roles: Roles, request: Request
) -> tuple[Windows, str | None, list[str]]:
    """What each column is, the column of subjects, and notes on both."""
    window = request.reading.window or 0
    named = {*roles.targets, *roles.ignore, roles.group, roles.time, roles.weight}
    free = [name for name in frame if name not in named]
    subjects = [name for name in subject_columns(frame) if name in free]
    subjects = [name for name in subjects if name not in roles.numeric]
    group = roles.group or next(iter(subjects), None)
    time = roles.time
    channels = []
    breaks = [group] if group else []
    unread: list[str] = []
    for name in (name for name in free if name != group):
        form, values = cells.read(
            name, Form("number") if name in roles.numeric else None
        )
        plain = plain_name(name)
        if name in roles.numeric:
            channels.append(name)
        elif form.kind == "category" or name in subjects or _RECORDING.fullmatch(plain):
            (breaks if _is_steady(frame[name], window) else unread).append(name)
        elif time is None and (form.kind in ("date", "time") or _TIME.fullmatch(plain)):
            time = name
        elif (
            form.kind in ("date", "time")
            or _TIME.fullmatch(plain)
            or _counts_rows(values)
        ):
            unread.append(name)
        else:
            channels.append(name)
    if not channels:
        raise DataError(
            f"None of {listed(list(frame))} is left as a channel of numbers."
        )
    notes = [f"Channels: {listed(channels)}."]
    if unread:
        notes.append(f"Not read: {listed(unread)}. To keep one, give --numeric COLUMN.")
    if group:
        notes.append(f"Windows with the same {group!r} are held out together.")
    stride = request.reading.stride or max(1, window // 2)
    return Windows(tuple(channels), stride, tuple(breaks), time), group, notes


def _present(frame: pd.DataFrame, names: tuple[str | None, ...]) -> list[str]:
    """The table's spelling of those of the names that it has."""
    wanted = {plain_name(name) for name in names if name}
    return [name for name in frame if plain_name(name) in wanted]


def _in_order(
    frame: pd.DataFrame, cells: Cells, plan: Windows, roles: Roles
) -> tuple[np.ndarray, np.ndarray]:
    """The rows with each subject's together, and where each recording begins."""
    breaks = _present(frame, plan.breaks)
    owners = [name for name in breaks if name not in _present(frame, roles.targets)]
    owner = np.zeros(len(frame), int)
    if owners:
        owner = frame.groupby(owners, sort=False, dropna=False).ngroup().to_numpy()
    interleaved = np.count_nonzero(np.diff(owner)) > _DISORDERED_SHARE * len(frame)
    order = np.argsort(owner, kind="stable") if interleaved else np.arange(len(frame))
    begins = np.zeros(len(frame), bool)
    for name in _present(frame, (plan.time,)):
        form, times = cells.read(name)
        if form.kind == "category":
            raise DataError(f"The column {name!r} holds neither numbers nor dates.")
        if (np.diff(times[order]) < 0).mean() > _DISORDERED_SHARE:
            order = np.lexsort((times, owner))
        steps = np.diff(times[order])
        usual = np.median(steps[steps > 0]) if (steps > 0).any() else np.inf
        begins[1:] = (steps < 0) | (steps > _GAP_STEPS * usual)
    for name in breaks:
        begins[1:] |= np.diff(_codes(frame[name])[order]) != 0
    begins[0] = True
    return order, np.flatnonzero(begins)


def _readings(
    frame: pd.DataFrame, cells: Cells, columns: tuple[str, ...]
) -> np.ndarray:
    """(channels, rows). Small whole numbers stay integers."""
    names = find_columns(frame, columns)
    with np.errstate(over="ignore"):
        readings = np.array(
            [cells.read(name, Form("number"))[1] for name in names], np.float32
        )
    if np.isinf(readings).any():
        channel, row = np.argwhere(np.isinf(readings))[0]
        raise DataError(f"Row {frame.index[row]} has infinity in {names[channel]!r}.")
    if np.abs(readings).max() < 2**15 and (readings == readings.round()).all():
        return readings.astype(np.int16)
    return readings


def _cut(
    frame: pd.DataFrame, cells: Cells, plan: Windows, window: int, request: Request
) -> tuple[Examples, np.ndarray]:
    """The windows, and the place in the table of each one's last row."""
    order, begins = _in_order(frame, cells, plan, request.roles)
    ends = [*begins[1:], len(frame)]
    readings = _readings(frame, cells, plan.columns)[:, order]
    every_start = []
    for begin, end in zip(begins, ends, strict=True):
        if end - begin >= window:
            readings[:, begin:end] = filled(readings[:, begin:end])
            every_start.append(np.arange(begin, end - window + 1, plan.stride))
    if not every_start:
        raise DataError(
            f"No window of {window:,} rows fits between changes of"
            f" {listed(plan.breaks) or 'time'}: the longest stretch has"
            f" {max(ends - begins):,} rows."
        )
    starts = np.concatenate(every_start)
    require_size(len(starts), (len(readings), window), readings.itemsize)
    views = np.lib.stride_tricks.sliding_window_view(readings, window, axis=1)
    reading = request.reading.model_copy(update={"channels": "first"})
    values = views.transpose(1, 0, 2)[starts]
    examples = array_examples(values, replace(request, reading=reading))
    last = order[starts + window - 1]
    names = frame.iloc[last].reset_index(drop=True)
    names.insert(0, "last_row", frame.index[last], allow_duplicates=True)
    names.insert(0, "first_row", frame.index[order[starts]], allow_duplicates=True)
    form = replace(examples.form, windows=plan)
    return replace(examples, form=form, starts=starts, names=names), last


def _targets(
    frame: pd.DataFrame, roles: Roles, window: int
) -> tuple[TaskName, pd.DataFrame, bool]:
    """The task, each row's targets, and whether a change of them ends a recording."""
    task, wanted = read_labels(frame[list(roles.targets)], roles, None)
    is_steady = all(_is_steady(frame[name], window) for name in roles.targets)
    if task == "regression" and not roles.task and is_steady and wanted.shape[1] == 1:
        distinct = wanted.iloc[:, 0].dropna().unique()
        if len(distinct) <= _MOST_NUMBERED_CLASSES and (distinct % 1 == 0).all():
            task, wanted = as_classes(wanted)
    return task, wanted, is_steady or task == "classification"


def read_windows(frame: pd.DataFrame, request: Request, wants_labels: bool) -> Examples:
    """No window spans a change of subject or label, or a gap in time.

    A target that changes all the time is predicted for each window's last row.
    """
    roles = resolved(frame, request.roles) if wants_labels else request.roles
    cells = cells_of(frame, roles)
    task = None
    notes: list[str] = []
    if request.form and request.form.windows:
        plan = request.form.windows
        window = request.form.shape[1]
        group = roles.group
        labels = frame[list(roles.targets)] if wants_labels else None
    else:
        window = request.reading.window or 0
        plan, group, notes = _plan(frame, cells, roles, request)
        task, labels, ends_recordings = _targets(frame, roles, window)
        if ends_recordings:
            plan = replace(plan, breaks=(*plan.breaks, *roles.targets))
        notes.insert(0, f"Cut windows of {window:,} rows, {plan.stride:,} rows apart.")
    examples, last = _cut(frame, cells, plan, window, request)
    weights = None
    if roles.weight:
        weights = cells.read(roles.weight, Form("number"))[1][last]
    return replace(
        examples,
        labels=None if labels is None else labels.iloc[last],
        task=task,
        groups=frame[group].iloc[last].to_numpy(str) if group else None,
        weights=weights,
        notes=notes,
    )
