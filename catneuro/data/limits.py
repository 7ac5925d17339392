"""The largest table, and the largest file, that is taken on."""

from pathlib import Path

from catneuro.data.rows import DataError

MAX_ROWS = 20_000_000
MAX_COLUMNS = 10_000
MAX_CELLS = 1_000_000_000
MAX_CLASSES = 1000
MAX_CATEGORIES = 100_000

MAX_FILE_BYTES = 16 << 30
MAX_LINE_BYTES = 8 << 20
# A compressed file may expand to the larger of these two.
MAX_EXPANDED_BYTES = 512 << 20
MAX_EXPANSION = 100

MAX_WORKBOOK_CELLS = 10_000_000
MAX_WORKBOOK_MEMORY_BYTES = 1280 << 20


def require_size(rows: int, columns: int) -> None:
    """Refuse a table with too many rows, columns or cells."""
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


def require_bytes(path: Path, stored_bytes: int, expanded_bytes: int) -> None:
    """Refuse a file that is too large, or that expands out of all proportion."""
    if expanded_bytes > MAX_FILE_BYTES:
        raise DataError(
            f"{path} holds over {MAX_FILE_BYTES >> 30} GiB, which is the limit. Use a"
            " part of it."
        )
    if expanded_bytes > max(MAX_EXPANDED_BYTES, MAX_EXPANSION * stored_bytes):
        raise DataError(
            f"{path} expands to over {MAX_EXPANDED_BYTES >> 20} MiB and over"
            f" {MAX_EXPANSION} times its size, which is the limit. If it is a real"
            " table, give it as a plain CSV file."
        )
