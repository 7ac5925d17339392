"""Numbers such as -999 that stand for no value. In a target, they would be learned."""

import re

import numpy as np
import pandas as pd

from catneuro.data.rows import DataError

_FEWEST_ROWS = 3
_LEAST_SHARE = 0.005
_MANY_VALUES = 10
_DENSE_VALUES = 30
_MOST_CODES = 3
_FILL_VALUE_WIDTHS = 10
_NINES = re.compile(
    r"-9+(\.9+)?|99+[78]?(\.9+)?|9[78]|7777+|8888+|-?(32767|32768|65535|2147483647|2147483648)"
)


def refuse_missing_code(name: str, numbers: np.ndarray, rows: pd.Index) -> None:
    """Refuse a target whose least or greatest value repeats, and looks like a code."""
    values, counts = np.unique(numbers[~np.isnan(numbers)], return_counts=True)
    fewest = max(_FEWEST_ROWS, _LEAST_SHARE * counts.sum())
    is_spike = len(counts) > 1 and counts[0] > 2 * counts[1]
    # Several codes, such as -8 and -9 or 98 and 99, hide one another.
    for taken in range(1, _MOST_CODES + 1):
        for ends, others in (
            (slice(None, taken), values[taken:]),
            (slice(-taken, None), values[:-taken]),
        ):
            if len(others) < 2 or counts[ends].min() < fewest:
                continue
            needs_nines = taken > 1 or len(others) == 2
            if needs_nines and not any(map(_is_nines, values[ends])):
                continue
            if all(_is_code(value, others, is_spike) for value in values[ends]):
                raise _refusal(name, numbers, rows, values[ends], others)


def _refusal(
    name: str,
    numbers: np.ndarray,
    rows: pd.Index,
    codes: np.ndarray,
    others: np.ndarray,
) -> DataError:
    texts = [f"{code:.15g}" for code in codes]
    is_code = np.isin(numbers, codes)
    options = " ".join(f"--missing {text}" for text in texts)
    return DataError(
        f"The target {name!r} is {' or '.join(texts)} in {is_code.sum():,} rows, first"
        f" in row {rows[is_code.argmax()]}, and else from {others[0]:.6g} to"
        f" {others[-1]:.6g}. If that stands for no value, give {options}. If it is"
        f" real, give --numeric {name!r}."
    )


def _is_nines(value: float) -> bool:
    return _NINES.fullmatch(f"{value:.15g}") is not None


def _is_code(value: float, others: np.ndarray, is_spike: bool) -> bool:
    """A run of nines far from the others is one, and so is a lone negative number."""
    gap = np.abs(others - value).min()
    width = others[-1] - others[0]
    # Many values fill their range, so that a smaller gap already stands out.
    is_far = gap > (0.5 if len(others) > _DENSE_VALUES else 2) * width
    if _is_nines(value) and is_far:
        return True
    if value and len(others) > _DENSE_VALUES and gap > _FILL_VALUE_WIDTHS * width:
        return True  # such as 255, -999.25 or 1e20
    if value >= 0 or value != round(value):
        return False
    is_only_negative = others[0] >= 0 and len(others) > _MANY_VALUES
    is_a_step_down = gap <= np.median(np.diff(others)) and not is_spike
    return bool(gap > 2 * width or (is_only_negative and not is_a_step_down))
