"""The largest table that is taken on."""

from catneuro.data.rows import DataError

MAX_ROWS = 20_000_000
MAX_COLUMNS = 10_000
MAX_CELLS = 1_000_000_000
MAX_CLASSES = 1000
MAX_CATEGORIES = 100_000


def require_size(rows: int, columns: int) -> None:
    limits = (
        (columns, MAX_COLUMNS, "columns"),
        (rows, MAX_ROWS, "rows"),
        (rows * columns, MAX_CELLS, "cells"),
    )
    for count, limit, what in limits:
        if count > limit:
            raise DataError(
                f"The table has over {limit:,} {what}, which is the limit. Use a part"
                " of it."
            )
