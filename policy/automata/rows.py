"""Which row of the state transition matrix belongs to each stimulus."""

from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from policy.automata.errors import AutomatonError

_SLOTS_PER_STIMULUS = 2
_FIBONACCI = np.uint64(0x9E3779B97F4A7C15)


class Rows(dict[Hashable, int]):
    """Gives a new stimulus the next row.

    A dict of a million keys misses the processor's cache four times a look-up, which
    takes longer than the response itself. So arrays of integers first try a flat table
    of recent keys, and only what that lacks goes to the dict.
    """

    def __init__(self) -> None:
        self._recent = np.zeros((2, 2), np.int64)  # a key, and its row + 1

    def __missing__(self, stimulus: Hashable) -> int:
        if stimulus != stimulus:
            raise AutomatonError(
                f"{stimulus!r} cannot be a stimulus: it is not equal to itself, so it"
                " never recurs."
            )
        row = len(self)
        self[stimulus] = row
        return row

    def of(self, stimuli: Iterable[Hashable]) -> NDArray[np.int64]:
        """Return the row of each stimulus, adding those that are new."""
        if isinstance(stimuli, np.ndarray):
            if (
                stimuli.ndim == 1
                and stimuli.dtype.kind in "iu"
                and np.can_cast(stimuli.dtype, np.int64)
            ):
                return self._of_integers(stimuli.astype(np.int64))
            stimuli = stimuli.tolist()
        try:
            return np.fromiter(map(self.__getitem__, stimuli), np.int64)
        except TypeError as error:
            raise unhashable(error) from None

    def _slots(self, keys: NDArray[np.int64]) -> NDArray[Any]:
        """Place keys in the table of recent ones, by Fibonacci hashing."""
        shift = np.uint64(65 - len(self._recent).bit_length())
        hashes = keys.view(np.uint64) * _FIBONACCI
        return (hashes >> shift).view(np.int64)

    def _of_integers(self, keys: NDArray[np.int64]) -> NDArray[np.int64]:
        found = self._recent.take(self._slots(keys), axis=0)
        rows = found[:, 1] - 1
        is_missing = (found[:, 0] != keys) | (rows < 0)
        if is_missing.any():
            rows[is_missing] = self.of(keys[is_missing].tolist())
            self._remember(np.column_stack([keys[is_missing], rows[is_missing] + 1]))
        return rows

    def _remember(self, entries: NDArray[np.int64]) -> None:
        wanted = len(self) * _SLOTS_PER_STIMULUS
        if wanted > len(self._recent):
            entries = np.concatenate([self._recent[self._recent[:, 1] > 0], entries])
            self._recent = np.zeros((1 << wanted.bit_length(), 2), np.int64)
        # Each entry is written as one item, so that two keys that meet in a slot cannot
        # mix.
        self._recent.view("V16")[self._slots(entries[:, 0])] = entries.view("V16")


def unhashable(error: TypeError) -> AutomatonError:
    return AutomatonError(f"A stimulus must be hashable, as a tuple is: {error}.")
