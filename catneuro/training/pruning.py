"""Thinning a network as it trains, until it has no more connections than its network
keeps.
"""

import numpy as np

from catneuro.training.step import Step

# of a plan: when the cutting begins, and when it is done
_FIRST_SHARE = 0.08
_LAST_SHARE = 0.6
# on the sum of the connections' sizes, over the number that will be kept
_PENALTY = 0.12
_CURVATURE_POWER = 0.7


def prune(step: Step, progress: float, travel: float) -> bool:
    """Cut as many as are due at that point of a plan, and tell whether that was the
    last of them.

    The count falls along a cubic. Those go whose removal adds least to the loss, with
    Adam's mean squared gradient standing in for the curvature; that is far better than
    going by size. An L1 penalty first gathers what several connections share into few.
    `travel` is the sum of the learning rates since the last call.
    """
    network = step.network
    assert network.kept is not None
    weights, squares = step.connections()
    gone = np.isinf(squares)
    surplus = network.connection_count - network.kept
    if gone.sum() >= surplus:
        return True
    pull = np.float32(_PENALTY * travel / network.kept) / (
        np.sqrt(squares) + np.float32(1e-6)
    )
    weights = np.sign(weights) * np.maximum(np.abs(weights) - pull, 0)
    due = round(
        surplus
        * (1 - float(np.interp(progress, [_FIRST_SHARE, _LAST_SHARE], [1, 0])) ** 3)
    )
    if due:
        saliency = np.where(
            gone, -1, weights**2 * np.where(gone, 0, squares) ** _CURVATURE_POWER
        )
        gone[np.argpartition(saliency, due - 1)[:due]] = True
    step.set_connections(np.where(gone, 0, weights), np.where(gone, np.inf, squares))
    return due == surplus


def keep_pattern(step: Step) -> Step:
    """Hold a pruned network to the connections that it has.

    Otherwise a new plan lets them all grow again.
    """
    if step.network.kept is not None:
        weights, squares = step.connections()
        step.set_connections(weights, np.where(weights == 0, np.inf, squares))
    return step
