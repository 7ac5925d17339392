"""Rows of totals, known by their arithmetic and so in any language."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from catneuro.data.reading.sample import SAMPLE_COLUMNS, SAMPLE_ROWS

# Only for totals that do not add up, as when the table was filtered after them.
_TOTAL = (
    "(grand |sub)?totals?|totale|totaal|totalt|sum|summe|somme|suma|soma|summa|gesamt"
    "|gesamtsumme|gesamtergebnis|insgesamt|razem|celkem|toplam|yhteensä|итого|всего"
    "|合计|合計|总计|總計|합계"
)
_TOTAL_WORD = re.compile(rf"(?i)\W*({_TOTAL})\W*")
# Within a longer label, these count only if the row is far larger than the rest.
_WORD_FOR_ALL = re.compile(
    rf"(?i)\b({_TOTAL}|all|overall|world|alle|tous|toutes|todos|todas|tutti)\b"
)
# These are also ordinary categories, so the row must have a mean as well.
_MEAN_WORD = re.compile(r"(?i)\W*(average|mean|mittelwert|durchschnitt|moyenne)\W*")
# A number with any sign, currency or short unit.
_AMOUNT = r"^[^\dA-Za-z]{0,3}\d[\d.,' \x{a0}\x{202f}]*\D{0,4}$"
_FEWEST_ROWS = 3
_FEWEST_ROWS_FOR_A_GUESS = 10
_MOST_ROWS_TO_ADD = 200_000
_MOST_COLUMNS_TO_ADD = 8
_MOST_TOTALS_AT_THE_END = 7
_ROUNDING = 0.002
_NEAR = 0.05  # a total may be off by this share, as after a few rows were removed
_LARGEST_TO_ADD = 1e100


def total_rows(table: pa.Table) -> list[int]:
    """The places of subtotals, and of totals and means in the first or last rows."""
    amounts = _amounts(table)
    labels = table.drop_columns(list(amounts))
    labels = labels.select(range(min(labels.num_columns, SAMPLE_COLUMNS)))
    values = np.empty((table.num_rows, 0))
    if amounts:
        values = np.column_stack(list(amounts.values()))
    places = np.delete(np.arange(table.num_rows), _subtotals(values, labels))

    for count in range(min(_MOST_TOTALS_AT_THE_END, len(places)), 0, -1):
        if _are_totals(places[-count:], places[:-count], values, labels):
            places = places[:-count]
            break
    if len(places) and _is_total(places[0], places[1:], values, labels):
        places = places[1:]
    places = _without_sorted_total(places, values)
    return np.delete(np.arange(table.num_rows), places).tolist()


def _are_totals(
    last: np.ndarray, examples: np.ndarray, values: np.ndarray, labels: pa.Table
) -> bool:
    """Whether those rows are totals, or a total and statistics such as the least."""
    has_total = False
    for place in last:
        if _is_total(place, examples, values, labels):
            has_total = True
        elif not _is_statistic(place, examples, values, labels):
            return False
    return has_total


def _is_statistic(
    place: int, examples: np.ndarray, values: np.ndarray, labels: pa.Table
) -> bool:
    """Whether it has a label of its own, and one statistic of each column."""
    if len(examples) < _FEWEST_ROWS_FOR_A_GUESS or not any(
        _is_new(column, place, examples) and _stands_out(column, place)
        for column in labels.columns
    ):
        return False
    filled = ~np.isnan(values[place])
    if not filled.any():
        return False
    others = pd.DataFrame(values[examples][:, filled])
    statistics = others.agg(["min", "max", "median", "std", "count"])
    is_close = np.isclose(statistics, values[place, filled], rtol=0.01)
    return bool(is_close.all(axis=1).any())


def _without_sorted_total(places: np.ndarray, values: np.ndarray) -> np.ndarray:
    """A table that was sorted along with its total may have that anywhere."""
    if len(places) <= 2 * _FEWEST_ROWS_FOR_A_GUESS or not values.size:
        return places
    for largest in np.unique(np.nan_to_num(np.abs(values[places])).argmax(axis=0)):
        others = np.delete(places, largest)
        figures = _Figures.of(values[places[largest]], values[others])
        if (figures.is_exact & figures.is_huge).sum() * 2 > len(figures.is_exact):
            return others
    return places


def _amounts(table: pa.Table) -> dict[str, np.ndarray]:
    """Some columns of numbers, with NaN for any other cell.

    Those with a number in the last row come first, since a total leaves others empty.
    """
    amounts: dict[str, np.ndarray] = {}
    if table.num_rows > _MOST_ROWS_TO_ADD:
        return amounts
    names = table.column_names[:SAMPLE_COLUMNS]
    for name in sorted(names, key=lambda name: not table[name][-1].as_py().strip()):
        head = table[name][:SAMPLE_ROWS].combine_chunks()
        filled = pc.sum(pc.not_equal(head, ""), min_count=0).as_py()
        numbers = pc.sum(pc.match_substring_regex(head, _AMOUNT), min_count=0).as_py()
        if 2 * numbers > filled:
            amounts[name] = _numbers(table[name])
        if len(amounts) == _MOST_COLUMNS_TO_ADD:
            break
    return amounts


def _numbers(cells: pa.ChunkedArray) -> np.ndarray:
    """Read only well enough to be added up. No model sees these values."""
    cells = cells.combine_chunks()
    try:
        numbers = pc.cast(pc.if_else(pc.equal(cells, ""), None, cells), pa.float64())
    except pa.ArrowInvalid:
        numbers = _written_numbers(cells)
    values = numbers.to_numpy(zero_copy_only=False)
    return np.where(np.abs(values) < _LARGEST_TO_ADD, values, np.nan)


def _written_numbers(cells: pa.Array) -> pa.Array:
    """With whichever decimal mark reads more of the cells."""
    digits = pc.if_else(
        pc.match_substring_regex(cells, _AMOUNT),
        pc.replace_substring_regex(cells, r"[^\d.,-]", ""),
        "",
    )
    readings = []
    for mark, other in (".,", ",."):
        pattern = rf"^-?(\d+|\d{{1,3}}([{other}]\d{{3}})+)([{mark}]\d+)?$"
        sound = pc.if_else(pc.match_substring_regex(digits, pattern), digits, None)
        plain = pc.replace_substring(pc.replace_substring(sound, other, ""), mark, ".")
        readings.append(pc.cast(plain, pa.float64()))
    return min(readings, key=lambda reading: reading.null_count)


def _is_total(
    place: int, examples: np.ndarray, values: np.ndarray, labels: pa.Table
) -> bool:
    """Whether the row at `place` sums up, or averages, the rows at `examples`."""
    if len(examples) < _FEWEST_ROWS:
        return False
    may_guess = len(examples) >= _FEWEST_ROWS_FOR_A_GUESS
    figures = _Figures.of(values[place], values[examples])
    has_gap = bool(np.isnan(values[place]).any())
    is_full = all(column[int(place)].as_py().strip() for column in labels.columns)
    is_ordinary = values.size and figures.is_inside.all() and is_full and not has_gap
    for column in labels.columns:
        cell = column[int(place)].as_py()
        says_mean = figures.is_mean.any() and _MEAN_WORD.fullmatch(cell)
        # Total is also a company, whose numbers are like the others'.
        says_so = says_mean or (_TOTAL_WORD.fullmatch(cell) and not is_ordinary)
        if may_guess and says_so and _is_new(column, place, examples):
            return True

    fits = figures.is_sum | figures.is_huge | figures.is_mean
    if not fits.any():
        return False
    if may_guess and figures.adds_up:
        return True

    # The arithmetic alone could be chance, so the row must also look different.
    new = [column for column in labels.columns if _is_new(column, place, examples)]
    if not may_guess:
        return bool((new or has_gap) and figures.is_exact.sum() > 1 and fits.all())
    cells = [column[int(place)].as_py().strip() for column in new]
    has_no_label = bool(new) and not any(
        each[int(place)].as_py().strip() for each in labels.columns
    )
    if figures.is_huge.any() and (
        has_no_label or any(map(_WORD_FOR_ALL.search, cells))
    ):
        return bool(fits.all())
    # Size alone proves nothing: a table may well begin with the sun, or with China.
    is_near = figures.is_sum | figures.is_near_sum | figures.is_mean
    if has_gap or any(_stands_out(column, place) for column in new):
        return bool(is_near.all() and (len(fits) > 1 or not figures.is_mean.all()))
    return bool(new and len(fits) > 1 and figures.is_near_sum.all())


class _Figures(NamedTuple):
    """How each of a row's numbers compares with the others in its column."""

    is_exact: np.ndarray  # their sum, to the last digit
    is_sum: np.ndarray  # their sum, perhaps rounded
    is_huge: np.ndarray  # far beyond any of them, as a sum is
    is_near_sum: np.ndarray  # huge, and not far from their sum
    is_mean: np.ndarray
    is_inside: np.ndarray  # no larger than the largest of them, and not their mean

    @property
    def adds_up(self) -> bool:
        """Whether it has more sums than a large example could have by chance."""
        if self.is_sum.sum() > 1 or (self.is_exact & self.is_huge).any():
            return True
        return bool(self.is_huge.sum() == 1 and (self.is_sum & self.is_huge).any())

    @classmethod
    def of(cls, row: np.ndarray, others: np.ndarray) -> "_Figures":
        """Leaves out the columns where the row, or all the others, have no number."""
        filled = ~np.isnan(row) & ~np.isnan(others).all(axis=0)
        row = row[filled]
        others = others[:, filled]
        size = np.abs(row)
        sums = np.nansum(others, axis=0)
        largest = np.nanmax(np.abs(others), axis=0)
        is_exact = np.isclose(row, sums, rtol=1e-9, atol=0) & (size > largest)
        is_huge = (size > 3 * largest) & (size > np.abs(sums) / 2)
        is_rounded_sum = is_huge & np.isclose(row, sums, rtol=_ROUNDING, atol=0)
        # In a column that hardly varies, every number is near the mean.
        varies = np.nanstd(others, axis=0) > 0.1 * size
        means = np.nanmean(others, axis=0)
        # A mean may be shown with one decimal.
        is_shortened = (row % 1 > 0) & np.isclose(
            row, means.round(1), rtol=1e-9, atol=0
        )
        is_near = np.isclose(row, means, rtol=_ROUNDING, atol=0)
        is_mean = varies & (is_near | (is_shortened & (len(row) > 1)))
        return cls(
            is_exact=is_exact,
            is_sum=is_exact | is_rounded_sum,
            is_huge=is_huge,
            is_near_sum=is_huge & np.isclose(row, sums, rtol=_NEAR, atol=0),
            is_mean=is_mean,
            is_inside=(size <= largest) & ~np.isclose(row, means, rtol=0.05, atol=0),
        )


def _is_new(column: pa.ChunkedArray, place: int, examples: np.ndarray) -> bool:
    """Whether no example has the cell at `place`."""
    return not pc.equal(column, column[int(place)]).to_numpy()[examples].any()


def _stands_out(column: pa.ChunkedArray, place: int) -> bool:
    """A new cell says little among names, and much among categories or when empty."""
    head = column[:SAMPLE_ROWS]
    is_empty = not column[int(place)].as_py().strip()
    return is_empty or 2 * len(head.unique()) <= len(head)


def _subtotals(values: np.ndarray, labels: pa.Table) -> list[int]:
    """Rows that each sum up those since the last, all the way down the table.

    A row can be such a sum by chance, so their labels must also be theirs alone.
    """
    rows = len(values)
    places: list[int] = []
    start = 0
    sums = np.nancumsum(values, axis=0)
    while values.size and start < rows - 1:
        running = sums[start:-1] - (sums[start - 1] if start else 0)
        following = values[start + 1 :]
        is_sum = np.isclose(following, running, rtol=1e-6, atol=0) & (following != 0)
        # Rates and the like are not added up, but most of the columns must be.
        enough = is_sum.sum(axis=1) * 2 > (~np.isnan(following)).sum(axis=1)
        # The sum of one row may be a mere copy, so the first group must be longer.
        enough[0] &= bool(places)
        if not enough.any() or len(places) * rows > 50 * _MOST_ROWS_TO_ADD:
            break
        places.append(start + 1 + int(enough.argmax()))
        start = places[-1] + 1
    if len(places) < 2 or rows - start > 1 or 3 * len(places) > rows:
        return []
    is_subtotal = np.zeros(rows, bool)
    is_subtotal[places] = True
    for column in labels.columns:
        examples = column[:start].filter(~is_subtotal[:start])
        if not pc.any(pc.is_in(column.take(places), examples.unique())).as_py():
            return places
    return []
