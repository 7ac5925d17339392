"""What is fitted to each column: its scale, its bins and its categories."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from catneuro.data.bins import bin_edges
from catneuro.data.cells import Form, Values
from catneuro.data.limits import MAX_CATEGORIES
from catneuro.data.rows import DataError
from catneuro.data.spelling import MISSING, slips, trimmed

LARGEST = 1e30  # anything beyond counts as infinite
DAY_S = 86_400.0
PERIODS_S = (DAY_S, 7 * DAY_S, 365.2425 * DAY_S)

_FAR_FROM_ZERO = 100  # deviations, past which float32 would lose digits that matter
_MOST_EDGES = 80
_MOST_BINNED = 64
_MOST_LEVELS = 4000
_SAMPLE_CELLS = 3_000_000
_SAMPLE_ROWS = 100_000


def _loosely(text: str) -> str:
    """The same for spellings that a spreadsheet or pandas would turn into one another."""
    return re.sub(r"^0*(\d+)(\.0+)?$", r"\1", text.casefold())


@dataclass(frozen=True)
class Column:
    """A number has `origin` taken off at full precision; all that follows is in
    float32.
    """

    name: str
    form: Form
    origin: float = 0.0
    centre: float = 0.0  # also stands in for a missing cell
    scale: float = 1.0
    flagged: bool = False  # whether an input says that the cell is missing
    periods_s: tuple[float, ...] = ()
    edges: tuple[float, ...] = ()
    # by spelling; rare and unknown categories are 0
    codes: dict[str, int] = field(default_factory=dict)

    @property
    def levels(self) -> int:
        return max(self.codes.values()) + 1

    @cached_property
    def _by_loose_spelling(self) -> dict[str, str]:
        return {_loosely(each): each for each in reversed(self.codes)}

    def known_as(self, text: str) -> str:
        """The spelling under which `codes` has that category, if it has it."""
        return (
            text
            if text in self.codes or (text := trimmed(text)) in self.codes
            else self._by_loose_spelling.get(_loosely(text), text)
        )

    def as_floats(self, values: Values) -> np.ndarray:
        if self.codes:
            codes = [
                self.codes.get(self.known_as(each), 0) for each in values.categories
            ]
            return np.array(codes, np.float32)[values.codes]
        return np.clip(values.astype(float) - self.origin, -LARGEST, LARGEST).astype(
            np.float32
        )


@dataclass(frozen=True)
class Encoding:
    """The inputs, in order: scaled numbers, flags of missing cells, waves of dates,
    positions in bins, categories.
    """

    columns: tuple[Column, ...]

    @cached_property
    def numbers(self) -> list[Column]:
        return [column for column in self.columns if not column.codes]

    @cached_property
    def categories(self) -> list[Column]:
        return [column for column in self.columns if column.codes]

    @cached_property
    def flagged(self) -> list[int]:
        """Places among the numbers, as are `binned` and the first of each of `waves`."""
        return [place for place, column in enumerate(self.numbers) if column.flagged]

    @cached_property
    def binned(self) -> list[int]:
        return [place for place, column in enumerate(self.numbers) if column.edges]

    @cached_property
    def waves(self) -> tuple[list[int], np.ndarray, np.ndarray]:
        """The place, the turns in a second and the shift of a sine and a cosine for
        each period of each date.
        """
        pairs = [
            (place, period)
            for place, column in enumerate(self.numbers)
            for period in column.periods_s
        ] * 2
        shifts = np.repeat(np.array([0, 0.25], np.float32), len(pairs) // 2)
        return (
            [place for place, _ in pairs],
            np.array([1 / period for _, period in pairs], np.float32),
            shifts,
        )

    @property
    def number_width(self) -> int:
        return len(self.numbers) + len(self.flagged) + len(self.waves[0])

    @cached_property
    def scaling(self) -> tuple[np.ndarray, np.ndarray]:
        centres, scales = (
            np.array([(each.centre, each.scale) for each in self.numbers], np.float32)
            .reshape(-1, 2)
            .T
        )
        return centres, scales

    def matrix(self, values: Mapping[str, Values], rows: np.ndarray) -> np.ndarray:
        """Those rows as floats, with a column for each of `columns`."""
        matrix = np.empty((len(rows), len(self.columns)), np.float32)
        for place, column in enumerate(self.columns):
            matrix[:, place] = column.as_floats(values[column.name][rows])
        return matrix


def _number(name: str, form: Form, values: np.ndarray) -> Column | None:
    """Centre and scale ignore the farthest values, unless those are all that varies."""
    known = values[np.abs(values) < LARGEST].astype(float)
    flagged = bool(np.isnan(values).any())
    if not len(known) or (np.ptp(known) < 1 / LARGEST and len(known) == len(values)):
        return None
    sample = known[:: -(-len(known) // _SAMPLE_ROWS)]
    tame = sample.clip(*np.quantile(sample, [0.002, 0.998], method="nearest"))
    centre = float(tame.mean())
    scale = float(tame.std() if np.ptp(tame) else known.std() if np.ptp(known) else 1)
    origin = (
        float(np.median(sample))
        if form.kind == "date" or abs(centre) > _FAR_FROM_ZERO * scale
        else 0.0
    )
    periods = [
        each
        for each in PERIODS_S
        if form.kind == "date" and np.ptp(known) > each and np.ptp(known % each)
    ]
    return Column(
        name,
        form,
        origin,
        centre - origin,
        max(scale, 1 / LARGEST),
        flagged,
        tuple(periods),
    )


def _category(
    name: str, form: Form, values: pd.Categorical, most: int
) -> Column | None:
    """All spellings of a missing cell are one category."""
    spelt = pd.Series(
        np.bincount(values.codes, minlength=len(values.categories)), values.categories
    )
    spelt = spelt[spelt > 0]
    plain = {
        each: "" if trimmed(each) in MISSING else trimmed(each) for each in spelt.index
    }
    usual = slips(spelt.groupby(plain).sum().to_dict())
    plain = {each: usual.get(text, text) for each, text in plain.items()}
    counts = spelt.groupby(plain).sum().sort_values(ascending=False, kind="stable")
    if len(counts) > MAX_CATEGORIES:
        raise DataError(
            f"The column {name!r} has {len(counts):,} categories, and the limit is"
            f" {MAX_CATEGORIES:,}. Leave it out with --ignore."
        )
    common = counts.index[counts >= min(5, 2 + len(values) // 2000)][:most]
    if len(counts) < 2 or not len(common):
        return None
    codes = {each: code for code, each in enumerate(common, 1)}
    codes |= dict.fromkeys(MISSING, codes[""]) if "" in codes else {}
    return Column(
        name,
        form,
        codes=codes
        | {each: codes[plain[each]] for each in plain if plain[each] in codes},
    )


def _with_bins(
    columns: Sequence[Column],
    values: Mapping[str, Values],
    rows: np.ndarray,
    targets: np.ndarray | None,
    room: float,
) -> list[Column]:
    """Bins go to the numbers that explain most, as far as there is room for their
    edges.
    """
    numbers = [
        column
        for column in columns
        if not column.codes and column.form.kind != "boolean"
    ]
    count = int(min(len(numbers), _MOST_BINNED, room // 6))
    if not count:
        return list(columns)
    every = -(-len(rows) // min(_SAMPLE_ROWS, _SAMPLE_CELLS // len(numbers)))
    wanted = None if targets is None else np.nan_to_num(targets[::every])
    found: dict[str, tuple[float, tuple[float, ...]]] = {}
    for column in numbers:
        floats = column.as_floats(values[column.name][rows[::every]])
        known = np.abs(floats) < LARGEST
        if known.sum() > 2:
            most = int(min(_MOST_EDGES, room / count))
            edges, gain = bin_edges(
                floats[known], None if wanted is None else wanted[known], most
            )
            found |= (
                {column.name: (gain, tuple(edges.tolist()))} if len(edges) > 2 else {}
            )
    chosen = set(sorted(found, key=lambda name: -found[name][0])[:count])
    return [
        replace(each, edges=found[each.name][1]) if each.name in chosen else each
        for each in columns
    ]


def fit_encoding(
    forms: Mapping[str, Form],
    values: Mapping[str, Values],
    rows: np.ndarray,
    targets: np.ndarray | None,
    max_weights: int | None = None,
) -> Encoding:
    """From those rows alone, without the columns that do not vary there.

    Without `targets`, bins are quantiles.
    """
    room = max_weights or np.inf
    levels = int(
        min(
            _MOST_LEVELS,
            max(
                2,
                room
                / 4
                / max(1, sum(form.kind == "category" for form in forms.values())),
            ),
        )
    )
    fitted = [
        (
            _category(name, form, values[name][rows], levels)
            if form.kind == "category"
            else _number(name, form, values[name][rows])
        )
        for name, form in forms.items()
    ]
    return Encoding(
        tuple(
            _with_bins(
                list(filter(None, fitted)), values, rows, targets, min(room / 8, 1e9)
            )
        )
    )
