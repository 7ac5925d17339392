"""Finding the data of a run again, and saying how other data differs from it."""

import math
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from catneuro.data.frames import is_text_file, listed
from catneuro.runs.errors import RunError
from catneuro.runs.files import digest

Outline = dict[str, Any]
"""Of a table: its `rows`, a checksum for each of its `columns`, and one for each of its
`blocks` of rows.

Any other key is a fact in words. A file's also has its `sha256`.
"""

_MOST_BLOCKS = 256
_MOST_CHECKSUMS = 20_000


def _checksums(column: pd.Series, block: int) -> Iterator[int]:
    # a long CSV file has too many cells to hash one by one
    if column.dtype == pd.ArrowDtype(pa.string()):
        cells = pa.chunked_array(pa.array(column))
        for start in range(0, len(column), block):
            _, offsets, letters = pa.concat_arrays(
                cells.slice(start, block).chunks
            ).buffers()
            yield zlib.crc32(letters, zlib.crc32(offsets))
        return
    try:
        hashes = pd.util.hash_pandas_object(column, index=False).to_numpy()
    except TypeError:  # cells that are lists, in a column that is ignored
        hashes = pd.util.hash_pandas_object(column.map(str), index=False).to_numpy()
    yield from (
        zlib.crc32(hashes[start : start + block])
        for start in range(0, len(column), block)
    )


def outline(frame: pd.DataFrame) -> Outline:
    """Enough to say where another table differs, and too little to tell any cell."""
    rows, width = frame.shape
    blocks = int(np.clip(_MOST_CHECKSUMS // max(width, 1), 1, _MOST_BLOCKS))
    block_rows = max(math.ceil(rows / blocks), 1)
    checksums = {
        str(name): list(_checksums(column, block_rows))
        for name, column in frame.items()
    }
    matrix = np.array(list(checksums.values()), "<u4", ndmin=2)
    numbers = frame.index if is_text_file(frame) else range(1, rows + 1)
    by_column = zip(checksums, matrix, strict=False)
    by_block = zip(numbers[::block_rows], matrix.T, strict=False)
    return {
        "rows": rows,
        "columns": {name: zlib.crc32(each) for name, each in by_column},
        "blocks": {str(row): zlib.crc32(each.tobytes()) for row, each in by_block},
    }


def _first_changed_rows(was: Outline, now: Outline) -> str:
    starts = [int(row) for row in now["blocks"]]
    pairs = zip(was["blocks"].values(), now["blocks"].values(), strict=True)
    block = int(np.argmax([old != new for old, new in pairs]))
    first = starts[block]
    if block + 1 == len(starts):
        return f"rows {first} to the end"
    last = starts[block + 1] - 1
    return f"row {first}" if first == last else f"rows {first} to {last}"


def _changed_cells(was: Outline, now: Outline) -> Iterator[str]:
    old = was["columns"]
    new = now["columns"]
    if gone := [name for name in old if name not in new]:
        yield f"it lacks the column {listed(gone)}"
    if added := [name for name in new if name not in old]:
        yield f"it has the new column {listed(added)}"
    if not gone and not added and list(old) != list(new):
        yield "its columns are in another order"
    changed = [name for name in old if name in new and new[name] != old[name]]
    if changed and was["rows"] == now["rows"]:
        yield f"cells differ in {listed(changed)}"
        if list(old) == list(new):
            yield f"first in {_first_changed_rows(was, now)}"


def differences(was: Outline, now: Outline) -> str:
    """How the data has changed, in words. Empty if the outlines show no change."""
    found = []
    if "rows" in was and was["rows"] != now["rows"]:
        found.append(f"it has {now['rows']:,} rows, not {was['rows']:,}")
    for key in was:
        if key not in ("rows", "sha256", "columns", "blocks") and was[key] != now[key]:
            found.append(f"it is {now[key]}, not {was[key]}")
    if "columns" in was:
        found += _changed_cells(was, now)
    return "; ".join(found)


def places_of(path: Path, run: Path) -> list[Path]:
    """Where the data that was at `path` may be: still there, or moved with the run."""
    home = run.resolve()
    # A run may come from another system. Windows' paths take either separator.
    parts = PureWindowsPath(path).parts
    tails = [Path(*parts[start:]) for start in range(1, len(parts))]
    moved = [folder / tail for tail in tails for folder in (home, *home.parents)]
    present = [place for place in dict.fromkeys([path, *moved]) if place.exists()]
    if not present:
        raise RunError(
            f"This run needs {path}, which is no longer there. Put it back, or in the"
            " run folder, to go on."
        )
    return present


def find_again(
    path: Path,
    known: Outline,
    run: Path,
    outline_of: Callable[[Path], Outline] | None = None,
) -> Path:
    """The file or folder that was at `path`: still there, or moved with the run."""
    present = places_of(path, run)
    for place in present:
        if digest(place) == known["sha256"]:
            return place
    what = "table" if outline_of else "file"
    how = differences(known, outline_of(present[0])) if outline_of else ""
    raise RunError(
        f"{present[0]} is not the {what} that this run began with:"
        f" {how or 'its bytes have changed'}. Put that one back to go on."
    )
