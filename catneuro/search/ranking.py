"""Ordering by two aims, low loss and small size."""

from collections.abc import Sequence

import numpy as np


def fronts(losses: Sequence[float], sizes: Sequence[float]) -> np.ndarray:
    """The number of each point's Pareto front: 0 for those that no other beats in both
    aims.
    """
    numbers = np.zeros(len(losses), int)
    last_of_front: list[tuple[float, float]] = []
    for index in np.lexsort((sizes, losses)):
        point = losses[index], sizes[index]
        open_fronts = (
            number
            for number, last in enumerate(last_of_front)
            if point[1] < last[1] or point == last
        )
        numbers[index] = number = next(open_fronts, len(last_of_front))
        last_of_front[number : number + 1] = [point]
    return numbers


def ranked(losses: Sequence[float], sizes: Sequence[float], ranking: str) -> list[int]:
    """Indices, the best first.

    `pareto` sorts by front, then loss. `loss-first` is the dissertation's: the best 60%
    by loss keep their places, and the rest are ordered by half the logarithm of loss
    plus that of size.
    """
    if ranking == "pareto":
        return np.lexsort((np.array(losses), fronts(losses, sizes))).tolist()
    by_loss = np.lexsort((sizes, losses))
    kept, rest = np.split(by_loss, [int(0.6 * len(by_loss)) + 1])
    cost = 0.5 * np.log(np.maximum(losses, 1e-12)) + np.log(sizes)
    return [*kept.tolist(), *rest[np.argsort(cost[rest], kind="stable")].tolist()]
