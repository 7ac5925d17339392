"""The compiled loops of one level of an oblivious tree.

`bins` has a row for each column of the table, and a byte for each of the table's rows.
"""

import numpy as np

from catneuro_base.jit import compiler


@compiler(_nrt=False, fastmath=True)
def best_cut(
    bins: np.ndarray,
    leaves: np.ndarray,
    gradients: np.ndarray,
    sums: np.ndarray,
    penalty: float,
) -> tuple[int, float]:
    """The last bin below the best cut of one column, and the cut's score.

    Args:
        bins: The column's bin for each row.
        leaves: Each row's leaf so far.
        gradients: The rows' weights, and then their gradients for each output.
        sums: Zeros for each row of `gradients`, each bin and each leaf.
        penalty: What is added to the weight of a leaf.
    """
    series, bin_count, leaf_count = sums.shape
    for at in range(series):
        for row in range(len(bins)):
            sums[at, bins[row], leaves[row]] += gradients[at, row]
        for cut in range(1, bin_count):
            for leaf in range(leaf_count):
                sums[at, cut, leaf] += sums[at, cut - 1, leaf]
    last = bin_count - 1
    padding = np.float32(penalty)
    best = 0
    highest = np.float32(0)
    for cut in range(last):
        score = np.float32(0)
        for at in range(1, series):
            for leaf in range(leaf_count):
                below = sums[at, cut, leaf]
                above = sums[at, last, leaf] - below
                weight_below = sums[0, cut, leaf]
                weight_above = sums[0, last, leaf] - weight_below
                score += below * below / (weight_below + padding)
                score += above * above / (weight_above + padding)
        if score > highest:
            best = cut
            highest = score
    return best, float(highest)


@compiler(_nrt=False)
def descend(bins: np.ndarray, cut: int, leaves: np.ndarray) -> None:
    """Move each row down one level, by its bin in one column."""
    last_below = np.uint8(cut)
    for row in range(len(bins)):
        leaves[row] = leaves[row] + leaves[row] + np.uint8(bins[row] > last_below)


@compiler(_nrt=False)
def add_from_leaves(values: np.ndarray, leaves: np.ndarray, totals: np.ndarray) -> None:
    """For each output, add the value of each row's leaf to that row's total."""
    for output in range(len(values)):
        for row in range(len(leaves)):
            totals[output, row] += values[output, leaves[row]]
