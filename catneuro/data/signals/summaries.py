"""A few plain numbers for each example, from which the baselines learn."""

import numpy as np

_MOST_NUMBERS = 200
_BLOCK_ROWS = 1024


def _of_block(values: np.ndarray) -> np.ndarray:
    count, channels, *lengths = values.shape
    axes = tuple(range(2, values.ndim))
    changes = np.abs(np.diff(values, axis=values.ndim - 1 if lengths[-1] > 1 else 2))
    whole = [values.std(axes), values.min(axes), values.max(axes)]
    if changes.size:
        whole.append(changes.mean(axes))
    segments = max(1, int((_MOST_NUMBERS / channels) ** (1 / len(lengths))))
    for axis, length in zip(axes, lengths, strict=True):
        starts = np.unique(np.arange(segments) * length // segments)
        values = np.add.reduceat(values, starts, axis)
    return np.hstack([*whole, values.reshape(count, -1)])


def summaries(values: np.ndarray) -> np.ndarray:
    """Each channel's spread, extremes, roughness and level in some segments.

    The columns are standardised.
    """
    blocks = np.array_split(values, 1 + len(values) // _BLOCK_ROWS)
    numbers = np.vstack([_of_block(block.astype(float)) for block in blocks])
    spreads = numbers.std(0)
    numbers = (numbers - numbers.mean(0)) / np.where(spreads > 0, spreads, 1)
    return numbers.astype(np.float32)
