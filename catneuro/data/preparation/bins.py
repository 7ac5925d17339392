"""Edges for a number's bins: its quantiles, and where a small tree cuts it."""

import math

import numpy as np

_BUCKETS = 512
_MOST_CUTS = 32
# a cut's gain, in variances of the target; chance seldom gives as much
_SIGNIFICANT = 8.0
_QUANTILE_ROWS = 100
_FEWEST_QUANTILES = 4
_MOST_QUANTILES = 32


def bin_edges(
    values: np.ndarray, targets: np.ndarray | None, most: int
) -> tuple[np.ndarray, float]:
    """At most `most` rising edges, and how much of the targets' variation they explain.

    The edges run from the least value to the greatest. Without `targets`, they are
    quantiles.
    """
    order = np.argsort(values, kind="stable")
    ordered = values[order]
    cuts = np.empty(0, values.dtype)
    gain = 0.0
    if targets is not None:
        places, gain = _tree_cuts(_bucket_starts(ordered), targets[order])
        cuts = _edges_at(ordered, places)[: most * 2 // 3 - 1]
    count = max(len(values) // _QUANTILE_ROWS, _FEWEST_QUANTILES)
    count = min(count, _MOST_QUANTILES, most - len(cuts) - 1)
    quantiles = ordered[np.linspace(0, len(values) - 1, count + 1).round().astype(int)]
    return np.unique(np.concatenate([quantiles, cuts])), gain


def _bucket_starts(ordered: np.ndarray) -> np.ndarray:
    """Where each distinct value begins, or each quantile if there are many values."""
    starts = np.flatnonzero(np.append(True, ordered[1:] != ordered[:-1]))
    if len(starts) <= _BUCKETS:
        return starts
    step = math.ceil(len(ordered) / _BUCKETS)
    return np.unique(np.searchsorted(ordered, ordered[::step]))


def _tree_cuts(starts: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, float]:
    """The rows before which a tree cuts, in the order of cutting, and the gain.

    The tree is fitted to the buckets' means, which is quicker and cuts alike.
    """
    # Imported here because it is slow, and predicting imports this module.
    from sklearn.tree import DecisionTreeRegressor

    counts = np.diff(starts, append=len(targets))
    means = np.add.reduceat(targets, starts, dtype=float) / counts[:, None]
    least_gain = _SIGNIFICANT * float(targets.var(0).sum()) + 1e-12
    regressor = DecisionTreeRegressor(
        max_leaf_nodes=_MOST_CUTS + 1,
        min_impurity_decrease=least_gain / targets.size,
        random_state=0,
    )
    buckets = np.arange(len(starts), dtype=np.float32)[:, None]
    tree = regressor.fit(buckets, means, counts, check_input=False).tree_
    is_leaf = tree.children_left < 0
    inner = np.flatnonzero(~is_leaf)
    in_order = inner[np.argsort(tree.children_left[inner])]
    errors = tree.impurity * tree.weighted_n_node_samples * targets.shape[1]
    gain = float(errors[0] - errors[is_leaf].sum())
    return starts[np.ceil(tree.threshold[in_order]).astype(int)], gain


def _edges_at(ordered: np.ndarray, places: np.ndarray) -> np.ndarray:
    """An edge at each cut.

    Where values repeat, it gets one on either side, so that one weight can make the
    jump between them.
    """
    repeats = ordered[places - 1] == ordered[np.maximum(places - 2, 0)]
    before = np.where(repeats, places - 1, places)
    edges = ordered[np.column_stack([places, before]).ravel()]
    return np.array(list(dict.fromkeys(edges)), ordered.dtype)
