"""Numbers such as -999 that stand for no value. In a target, they would be learned."""

import re

import numpy as np
import pandas as pd

from catneuro.data.rows import DataError

_FEWEST_ROWS = 3
_LEAST_SHARE = 0.005
_MANY_VALUES = 10
_NINES = re.compile(
    r"-9+(\.9+)?|99+[78]?(\.9+)?|-?(32767|32768|65535|2147483647|2147483648)"
)


def refuse_missing_code(name: str, numbers: np.ndarray, rows: pd.Index) -> None:
    """Refuse a target whose least or greatest value repeats, and looks like a code."""
    values, counts = np.unique(numbers[~np.isnan(numbers)], return_counts=True)
    fewest = max(_FEWEST_ROWS, _LEAST_SHARE * counts.sum())
    for end, others in ((0, values[1:]), (-1, values[:-1])):
        if len(others) < 3 or counts[end] < fewest:
            continue
        is_spike = counts[0] > 2 * counts[1]
        if _is_code(values[end], others, is_spike):
            code = f"{values[end]:.15g}"
            row = rows[(numbers == values[end]).argmax()]
            raise DataError(
                f"The target {name!r} is {code} in {counts[end]:,} rows, first in row"
                f" {row}, and else from {others[0]:.6g} to {others[-1]:.6g}. If that"
                f" stands for no value, give --missing {code}. If it is real, give"
                f" --numeric {name!r}."
            )


def _is_code(value: float, others: np.ndarray, is_spike: bool) -> bool:
    """A run of nines far from the others is one, and so is a lone negative number."""
    gap = np.abs(others - value).min()
    width = others[-1] - others[0]
    if _NINES.fullmatch(f"{value:.15g}") and gap > 2 * width:
        return True
    if value >= 0 or value != round(value):
        return False
    is_only_negative = others[0] >= 0 and len(others) > _MANY_VALUES
    is_a_step_down = gap <= np.median(np.diff(others)) and not is_spike
    return bool(gap > 2 * width or (is_only_negative and not is_a_step_down))
