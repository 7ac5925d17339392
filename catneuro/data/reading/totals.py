"""Rows of totals, known by their arithmetic and so in any language."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from catneuro.data.reading.sample import SAMPLE_COLUMNS, SAMPLE_ROWS

# Only for totals that do not add up, as when the table was filtered after them.
_TOTAL_WORD = re.compile(
    r"(?i)\W*((grand |sub)?totals?|totale|totaal|totalt|sum|summe|somme|suma|soma|summa"
    r"|gesamt|gesamtsumme|gesamtergebnis|insgesamt|razem|celkem|toplam|yhteensä|итого"
    r"|всего|合计|合計|总计|總計|합계|average|mean|mittelwert|durchschnitt|moyenne)\W*"
)
_AMOUNT = r"^[^\pL\d]{0,3}\d[\d.,'\pZ]*(\pZ?[\pL\p{Sc}%]{1,3})?\pZ*$"
_FEWEST_ROWS = 3
_FEWEST_ROWS_FOR_A_GUESS = 10
_MOST_ROWS_TO_ADD = 200_000
_MOST_COLUMNS_TO_ADD = 8
_MOST_TOTALS_AT_THE_END = 3
_ROUNDING = 0.002


def total_rows(table: pa.Table) -> list[int]:
    """The places of subtotals, and of totals and means in the first or last rows."""
    amounts = _amounts(table)
    labels = table.drop_columns(list(amounts))
    labels = labels.select(range(min(labels.num_columns, SAMPLE_COLUMNS)))
    values = np.empty((table.num_rows, 0))
    if amounts:
        values = np.column_stack(list(amounts.values()))
    places = np.delete(np.arange(table.num_rows), _subtotals(values, labels))

    for count in range(_MOST_TOTALS_AT_THE_END, 0, -1):
        above = places[:-count]
        if all(_is_total(place, above, values, labels) for place in places[-count:]):
            places = above
            break
    if len(places) and _is_total(places[0], places[1:], values, labels):
        places = places[1:]
    return np.delete(np.arange(table.num_rows), places).tolist()


def _amounts(table: pa.Table) -> dict[str, np.ndarray]:
    """Some columns of numbers, with NaN for any other cell.

    Those with a number in the last row come first, since a total leaves others empty.
    """
    amounts: dict[str, np.ndarray] = {}
    if table.num_rows > _MOST_ROWS_TO_ADD:
        return amounts
    names = table.column_names[:SAMPLE_COLUMNS]
    for name in sorted(names, key=lambda name: not table[name][-1].as_py().strip()):
        head = table[name][:SAMPLE_ROWS]
        filled = pc.sum(pc.not_equal(head, ""), min_count=0).as_py()
        numbers = pc.sum(pc.match_substring_regex(head, _AMOUNT), min_count=0).as_py()
        if 2 * numbers > filled:
            amounts[name] = _numbers(table[name])
        if len(amounts) == _MOST_COLUMNS_TO_ADD:
            break
    return amounts


def _numbers(cells: pa.ChunkedArray) -> np.ndarray:
    """Good enough to add up: with whichever decimal mark reads more of the cells."""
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
    numbers = min(readings, key=lambda reading: reading.null_count).to_numpy()
    return np.where(np.abs(numbers) < 1e100, numbers, np.nan)


def _is_total(
    place: int, examples: np.ndarray, values: np.ndarray, labels: pa.Table
) -> bool:
    """Whether the row at `place` sums up, or averages, the rows at `examples`."""
    if len(examples) < _FEWEST_ROWS:
        return False
    may_guess = len(examples) >= _FEWEST_ROWS_FOR_A_GUESS
    new_labels = _new_labels(place, examples, labels)
    if may_guess and any(_TOTAL_WORD.fullmatch(label) for label, _ in new_labels):
        return True

    filled = ~np.isnan(values[place]) & ~np.isnan(values[examples]).all(axis=0)
    if not filled.any():
        return False
    row = values[place, filled]
    others = values[np.ix_(examples, filled)]
    sums = np.nansum(others, axis=0)
    largest = np.nanmax(np.abs(others), axis=0)
    is_exact = np.isclose(row, sums, rtol=1e-9, atol=0) & (np.abs(row) > largest)
    is_huge = (np.abs(row) > 3 * largest) & (np.abs(row) > np.abs(sums) / 2)
    is_sum = is_exact | (is_huge & np.isclose(row, sums, rtol=_ROUNDING, atol=0))
    is_mean = np.isclose(row, np.nanmean(others, axis=0), rtol=_ROUNDING, atol=0)
    is_mean &= np.nanstd(others, axis=0) > 50 * _ROUNDING * np.abs(row)
    is_marked = any(is_alone for _, is_alone in new_labels) or not filled.all()

    if not may_guess:
        has_label = is_marked or bool(new_labels)
        return bool(has_label and is_exact.sum() > 1 and (is_exact | is_mean).all())
    if is_sum.sum() > 1 or (is_sum & is_huge).any():
        return True
    if is_marked and (is_huge | is_sum | is_mean).all():
        is_near = np.abs(row) < 2 * np.abs(sums)
        return bool(len(row) > 1 or is_sum.all() or (is_huge & is_near).all())
    return bool(new_labels and len(row) > 1 and is_huge.all())


def _new_labels(
    place: int, examples: np.ndarray, labels: pa.Table
) -> list[tuple[str, bool]]:
    """The row's cells that no example has, and whether each is alone in being new.

    A new cell says little in a column of names, and much in a column of categories.
    """
    is_example = np.zeros(labels.num_rows, bool)
    is_example[examples] = True
    found = []
    for column in labels.columns:
        cell = column[int(place)]
        if not (pc.equal(column, cell).to_numpy() & is_example).any():
            head = column[:SAMPLE_ROWS]
            is_alone = 2 * len(head.unique()) <= len(head) or not cell.as_py().strip()
            found.append((cell.as_py(), is_alone))
    return found


def _subtotals(values: np.ndarray, labels: pa.Table) -> list[int]:
    """Rows that each sum up those since the last, all the way down the table.

    A row can be such a sum by chance, so their labels must also be theirs alone.
    """
    rows = len(values)
    places = []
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
