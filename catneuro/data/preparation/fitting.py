"""Fitting each column's encoding to a table's rows."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np

from catneuro.data.cells import Form, Values
from catneuro.data.cells.date_text import DAY_S
from catneuro.data.encoding import LARGEST, Column, Encoding
from catneuro.data.preparation.bins import bin_edges
from catneuro.data.preparation.categories import fit_codes

PERIODS_S = (DAY_S, 7 * DAY_S, 365.2425 * DAY_S)

_SMALLEST = 1e-36  # near the end of float32
_FAR_FROM_ZERO = 100  # deviations, past which float32 would lose digits that matter
_MOST_EDGES = 80
_MOST_BINNED = 64
_MOST_LEVELS = 4000
_SAMPLE_CELLS = 3_000_000
_SAMPLE_ROWS = 100_000


def fit_encoding(
    forms: Mapping[str, Form],
    values: Mapping[str, Values],
    rows: np.ndarray,
    max_weights: int | None = None,
    named_categories: Collection[str] = (),
) -> Encoding:
    """Scales and categories from those rows, without the columns that are constant.

    `named_categories` are the columns whose text may be stored whatever it is.
    """
    most = most_levels(forms, max_weights)
    columns = []
    for name, form in forms.items():
        cells = values[name][rows]
        if form.kind != "category":
            columns.append(fit_number(name, form, cells))
        elif codes := fit_codes(name, cells, most, name in named_categories):
            columns.append(Column(name, form, codes=codes))
    return Encoding(tuple(_rounded(each) for each in columns if each))


def most_levels(forms: Mapping[str, Form], max_weights: int | None) -> int:
    """How many categories of one column there is room for."""
    if not max_weights:
        return _MOST_LEVELS
    count = sum(form.kind == "category" for form in forms.values())
    return min(_MOST_LEVELS, max(2, max_weights // (4 * max(1, count))))


def fit_number(name: str, form: Form, values: np.ndarray) -> Column | None:
    """Centre and scale ignore the farthest values, unless those are all that varies."""
    known = values[np.abs(values) < LARGEST].astype(float)
    smallest = 1 / LARGEST if form.version_1 else _SMALLEST
    if not len(known) or (np.ptp(known) < smallest and len(known) == len(values)):
        return None
    sample = known[:: math.ceil(len(known) / _SAMPLE_ROWS)]
    tame = sample.clip(*np.quantile(sample, [0.002, 0.998], method="nearest"))
    centre = float(tame.mean())
    scale = 1.0
    if np.ptp(known):
        scale = float(tame.std() if np.ptp(tame) else known.std())
    origin = 0.0
    if form.kind == "date" or abs(centre) > _FAR_FROM_ZERO * scale:
        origin = float(np.median(sample))
    return Column(
        name,
        form,
        origin=origin,
        centre=centre - origin,
        scale=max(scale, smallest),
        span=(float(known.min()) - origin, float(known.max()) - origin),
        flagged=bool(np.isnan(values).any()),
        periods_s=_periods(form, known),
    )


def _periods(form: Form, seconds: np.ndarray) -> tuple[float, ...]:
    """The cycles that the dates go through, and are fine enough to show."""
    if form.kind == "time":
        return (DAY_S,) if seconds.max() <= DAY_S else ()
    if form.kind != "date" or not np.ptp(seconds):
        return ()
    step_s = 0 if form.version_1 else np.diff(np.unique(seconds)).min()
    return tuple(
        period
        for period in PERIODS_S
        if step_s < 0.9 * period < period < np.ptp(seconds) and np.ptp(seconds % period)
    )


def _rounded(column: Column) -> Column:
    """With no more digits than matter, since they fill the model's file."""
    if not column.span:
        return column
    places = 2 - math.floor(math.log10(column.scale))

    def to_places(number: float, way: Callable[[float], int]) -> float:
        return float(f"{way(number * 10.0**places)}e{-places}")

    low, high = column.span
    return replace(
        column,
        centre=to_places(column.centre, round),
        scale=to_places(column.scale, round),
        span=(to_places(low, math.floor), to_places(high, math.ceil)),
    )


def with_bins(
    encoding: Encoding,
    values: Mapping[str, Values],
    rows: np.ndarray,
    targets: np.ndarray | None,
    max_weights: int | None,
) -> Encoding:
    """Bins go to the numbers that explain most, as far as their edges find room.

    `targets` are those of `rows`. Without them, bins are quantiles.
    """
    room = max_weights / 8 if max_weights else 1e9
    numbers = [
        column
        for column in encoding.numbers
        if column.form.kind != "boolean" and column.scale >= 1 / LARGEST
    ]
    count = int(min(len(numbers), _MOST_BINNED, room // 6))
    if not count:
        return encoding
    most_edges = int(min(_MOST_EDGES, room / count))
    every = math.ceil(len(rows) / min(_SAMPLE_ROWS, _SAMPLE_CELLS // len(numbers)))
    wanted = None if targets is None else np.nan_to_num(targets[::every])
    gains: dict[str, float] = {}
    edges: dict[str, Sequence[np.float32]] = {}
    for column in numbers:
        floats = column.as_floats(values[column.name][rows[::every]])
        known = np.abs(floats) < LARGEST
        if known.sum() > 2:
            known_targets = None if wanted is None else wanted[known]
            found, gain = bin_edges(floats[known], known_targets, most_edges)
            if len(found) > 2:
                edges[column.name] = list(found)
                gains[column.name] = gain
    chosen = set(sorted(gains, key=lambda name: -gains[name])[:count])
    columns = []
    for column in encoding.columns:
        if column.name in chosen:
            # The shortest decimals that give the same float32.
            short = tuple(float(str(edge)) for edge in edges[column.name])
            column = replace(column, edges=short)
        columns.append(column)
    return Encoding(tuple(columns))
