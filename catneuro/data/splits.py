"""Holding rows out: at random within each class, by whole groups, or the latest in
time.
"""

import numpy as np

from catneuro.data.rows import DataError, Split


def shuffled_places(classes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A place for each row, such that every stretch of places has its share of each
    class.

    One row of each class comes last, where it is not held out.
    """
    order = np.lexsort((rng.random(len(classes)), classes))
    counts = np.bincount(classes)
    ranks = np.arange(len(order)) - (counts.cumsum() - counts)[classes[order]]
    sizes = counts[classes[order]]
    shares = np.where(
        ranks == sizes - 1, 2, (ranks + rng.random(len(counts))[classes[order]]) / sizes
    )
    places = np.empty(len(order), int)
    places[order[np.argsort(shares, kind="stable")]] = np.arange(len(order))
    return places


def folds(
    places: np.ndarray,
    validation_share: float,
    test_share: float,
    count: int,
    what: str,
) -> list[Split]:
    """Rows of one place stay together.

    The first places are the test rows; each fold holds out the next ones.

    Shares are of places, and a share above zero gets at least one.
    """
    total = int(places.max()) + 1
    validation, test = (
        max(1, round(share * total)) if share else 0
        for share in (validation_share, test_share)
    )
    if validation + test >= total:
        raise DataError(
            f"The table has only {total} {what}, too few to hold out"
            f" {validation + test} of them."
        )
    splits = []
    for start in range(test, total - validation + 1, max(validation, 1))[:count]:
        held = (places >= start) & (places < start + validation)
        splits.append(
            Split(*map(np.flatnonzero, ((places >= test) & ~held, held, places < test)))
        )
    return splits
