"""Finding copies among examples, and windows that were cut from one recording."""

import hashlib

import numpy as np
import pandas as pd

_HEAD_STEPS = 8  # a shorter overlap is not looked for
_PROBES = 64
_MOST_STRIDES = 8
_BLOCK_ROWS = 4096


def example_keys(values: np.ndarray) -> np.ndarray:
    """A 64-bit hash of each example."""
    digests = (hashlib.blake2b(row.data, digest_size=8).digest() for row in values)
    return np.frombuffer(b"".join(digests), "<u8")


def _snippet_keys(snippets: np.ndarray) -> np.ndarray:
    """A hash of each (channels, steps), or 0 where it is constant and tells nothing."""
    flat = snippets.reshape(len(snippets), -1).astype(np.float32)
    odd = np.random.default_rng(0).integers(1 << 63, size=flat.shape[1], dtype="u8") | 1
    keys = (flat.view(np.uint32) * odd).sum(1)
    return np.where((snippets == snippets[..., :1]).all((1, 2)), np.uint64(0), keys)


class _Heads:
    """Finds the example that begins with some steps."""

    def __init__(self, values: np.ndarray) -> None:
        self._values = values
        keys = pd.Series(_snippet_keys(values[:, :, :_HEAD_STEPS]))
        keys = keys[keys != 0].drop_duplicates()
        self._keys = pd.Index(keys)
        self._rows = np.append(keys.index.to_numpy(), -1)

    def rows_with(self, snippets: np.ndarray) -> np.ndarray:
        """For each snippet a row that begins with it, or -1."""
        return self._rows[self._keys.get_indexer(_snippet_keys(snippets))]

    def strides(self) -> list[int]:
        """The distances, lowest first, at which a few windows have a successor."""
        values = self._values
        found = []
        for row in np.unique(np.linspace(0, len(values) - 1, _PROBES).astype(int)):
            views = np.lib.stride_tricks.sliding_window_view(
                values[row], _HEAD_STEPS, 1
            )
            others = self.rows_with(views.transpose(1, 0, 2))
            for stride in np.flatnonzero((others >= 0) & (others != row))[:_PROBES]:
                rest = values[row, :, stride:]
                if stride and (values[others[stride], :, :-stride] == rest).all():
                    found.append(int(stride))
                    break
        return sorted(pd.Series(found).value_counts().index[:_MOST_STRIDES])

    def successors(self, rows: np.ndarray, stride: int) -> np.ndarray:
        """For each row, the one that goes on from it after that many steps, or -1."""
        values = self._values
        others = self.rows_with(values[rows, :, stride : stride + _HEAD_STEPS])
        agree = (values[rows, :, stride:] == values[others, :, :-stride]).all((1, 2))
        return np.where(agree & (others != rows), others, -1)


def window_starts(values: np.ndarray) -> np.ndarray | None:
    """Where each series starts on one time line, if any of them overlap."""
    if values.ndim != 3 or values.shape[2] < 2 * _HEAD_STEPS:
        return None
    heads = _Heads(values)
    strides = heads.strides()
    if not strides:
        return None
    count, _, length = values.shape
    following = np.full(count, -1)
    distances = np.full(count, length)
    for stride in strides:
        open_rows = np.flatnonzero(following < 0)
        for rows in np.array_split(open_rows, 1 + len(open_rows) // _BLOCK_ROWS):
            following[rows] = heads.successors(rows, stride)
            distances[rows[following[rows] >= 0]] = stride
    starts = np.full(count, -1)
    place = 0
    is_first = ~np.isin(np.arange(count), following)
    for row in np.argsort(~is_first, kind="stable"):
        while row >= 0 and starts[row] < 0:
            starts[row] = place
            place += distances[row]
            row = following[row]
        place += length
    return starts
