"""Edges for a number's bins: its quantiles, and the places where a small tree finds
that the target changes.
"""

import numpy as np

_BUCKETS = 512
_MOST_SPLITS = 32
# a split's gain, in variances of the target; chance seldom gives as much
_SIGNIFICANT = 8.0
_QUANTILE_ROWS = 100
_MOST_QUANTILES = 32


def _splits(
    counts: np.ndarray, sums: np.ndarray, least_gain: float
) -> tuple[list[int], float]:
    """Best-first cuts of a row of buckets by squared error, and their gain.

    A cut at k falls before bucket k.
    """
    rows = np.append(0, counts.cumsum())[:, None]
    totals = np.vstack([sums[:1] * 0, sums.cumsum(0)])

    def best(low: int, high: int) -> tuple[float, int, int, int]:
        if high - low < 2:
            return 0.0, low, low, high
        left = rows[low + 1 : high] - rows[low]
        right = rows[high] - rows[low + 1 : high]
        apart = (totals[low + 1 : high] - totals[low]) / left - (
            totals[high] - totals[low + 1 : high]
        ) / right
        gains = (apart**2 * left * right / (left + right)).sum(1)
        return float(gains.max()), low + 1 + int(gains.argmax()), low, high

    cuts: list[int] = []
    leaves = [best(0, len(counts))]
    gained = 0.0
    while len(cuts) < _MOST_SPLITS and max(leaves)[0] > least_gain:
        leaves.sort()
        gain, cut, low, high = leaves.pop()
        leaves += [best(low, cut), best(cut, high)]
        cuts.append(cut)
        gained += gain
    return cuts, gained


def bin_edges(
    values: np.ndarray, targets: np.ndarray | None, most: int
) -> tuple[np.ndarray, float]:
    """At most `most` rising edges, from the least value to the greatest, and how much
    of the target they explain.

    Where values repeat, a cut gets an edge on either side, so that one weight can make
    the jump between them.
    """
    order = np.argsort(values, kind="stable")
    ordered = values[order]
    cuts = np.empty(0, values.dtype)
    gained = 0.0
    if targets is not None:
        starts = np.flatnonzero(np.append(True, ordered[1:] != ordered[:-1]))
        if len(starts) > _BUCKETS:
            starts = np.unique(
                np.searchsorted(ordered, ordered[:: -(-len(values) // _BUCKETS)])
            )
        sums = np.add.reduceat(targets[order], starts, dtype=float)
        least_gain = _SIGNIFICANT * float(targets.var(0).sum()) + 1e-12
        places, gained = _splits(np.diff(starts, append=len(values)), sums, least_gain)
        after = starts[places]
        before = np.where(
            ordered[after - 1] == ordered[np.maximum(after - 2, 0)], after - 1, after
        )
        cuts = np.array(
            list(dict.fromkeys(ordered[np.column_stack([after, before]).ravel()])),
            values.dtype,
        )
        cuts = cuts[: most * 2 // 3 - 1]
    count = min(
        max(len(values) // _QUANTILE_ROWS, 4), _MOST_QUANTILES, most - len(cuts) - 1
    )
    quantiles = ordered[np.linspace(0, len(values) - 1, count + 1).round().astype(int)]
    return np.unique(np.concatenate([quantiles, cuts])), gained
