"""The data that a run was given: finding it again, and saying how other data differs
from it.
"""

import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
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
    rows, width = frame.shape
    block = (
        -(-rows // int(np.clip(_MOST_CHECKSUMS // max(width, 1), 1, _MOST_BLOCKS))) or 1
    )
    sums = {
        str(name): list(_checksums(column, block)) for name, column in frame.items()
    }
    matrix = np.array(list(sums.values()), "<u4", ndmin=2)
    first = frame.index[::block] if is_text_file(frame) else range(1, rows + 1, block)
    return {
        "rows": rows,
        "columns": {
            name: zlib.crc32(row) for name, row in zip(sums, matrix, strict=False)
        },
        "blocks": {
            str(row): zlib.crc32(each.tobytes())
            for row, each in zip(first, matrix.T, strict=False)
        },
    }


def _changed_cells(was: Outline, now: Outline) -> Iterator[str]:
    old = was["columns"]
    new = now["columns"]
    if gone := [name for name in old if name not in new]:
        yield f"it lacks the column {listed(gone)}"
    if added := [name for name in new if name not in old]:
        yield f"it has the new column {listed(added)}"
    if not gone and not added and list(old) != list(new):
        yield "its columns are in another order"
    if was["rows"] == now["rows"] and (
        changed := [name for name in old if new.get(name, old[name]) != old[name]]
    ):
        yield f"cells differ in {listed(changed)}"
        if list(old) == list(new):
            starts = [*map(int, now["blocks"])]
            pairs = zip(was["blocks"].values(), now["blocks"].values(), strict=True)
            at = next((at for at, (one, other) in enumerate(pairs) if one != other), 0)
            first = starts[at]
            last = starts[at + 1] - 1 if at + 1 < len(starts) else "the end"
            yield (
                f"first in row {first}"
                if first == last
                else f"first in rows {first} to {last}"
            )


def differences(was: Outline, now: Outline) -> str:
    """Empty if the outlines show none."""
    facts = [
        key
        for key in was
        if key not in ("sha256", "columns", "blocks") and was[key] != now[key]
    ]
    found = [
        f"it has {now[key]:,} rows, not {was[key]:,}" for key in facts if key == "rows"
    ]
    found += [f"it is {now[key]}, not {was[key]}" for key in facts if key != "rows"]
    return "; ".join([*found, *(_changed_cells(was, now) if "columns" in was else ())])


def find_again(
    path: Path,
    known: Outline,
    run: Path,
    outline_of: Callable[[Path], Outline] | None = None,
) -> Path:
    """The file that was at `path`: still there, or else moved along with the run
    folder.
    """
    home = run.resolve()
    tails = [Path(*path.parts[start:]) for start in range(1, len(path.parts))]
    places = dict.fromkeys(
        [path, *(folder / tail for tail in tails for folder in (home, *home.parents))]
    )
    present = [place for place in places if place.is_file()]
    if same := next(
        (place for place in present if digest(place) == known["sha256"]), None
    ):
        return same
    if not present:
        raise RunError(
            f"This run needs {path}, which is no longer there. Put it back, or in the"
            " run folder, to go on."
        )
    how = (
        outline_of and differences(known, outline_of(present[0]))
    ) or "its bytes have changed"
    what = "table" if outline_of else "file"
    raise RunError(
        f"{present[0]} is not the {what} that this run began with: {how}. Put that one"
        " back to go on."
    )
