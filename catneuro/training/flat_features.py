"""A table's encoded rows as a linear model or trees read them."""

from collections.abc import Collection, Sequence

import numpy as np

from catneuro.assessment.linear import Features
from catneuro.network.values import Input


def features_of(
    inputs: Sequence[Input], dense: np.ndarray, unread: Collection[str] = ()
) -> Features:
    """The numbers and categories, but for the `unread`. Bins only repeat numbers."""
    ends = np.cumsum([each.width for each in inputs])
    numbers = []
    codes = []
    levels: list[int] = []
    for source, block in zip(inputs, np.split(dense, ends[:-1], axis=1), strict=True):
        if source.ordered or source.name in unread:
            continue
        if not source.levels:
            numbers.append(block)
        else:
            codes.append(block)
            levels += source.levels
    if not codes:
        return Features(_side_by_side(numbers))
    return Features(
        _side_by_side(numbers or [dense[:, :0]]), _side_by_side(codes), tuple(levels)
    )


def _side_by_side(blocks: Sequence[np.ndarray]) -> np.ndarray:
    """A lone block is not copied."""
    return blocks[0] if len(blocks) == 1 else np.hstack(blocks)
