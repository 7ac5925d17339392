"""Thinning a network as it trains, until only `Network.kept` connections are left.

A connection that has been cut has the weight zero and an infinite mean squared
gradient, so Adam never moves it again.
"""

from typing import NamedTuple, Self

import numpy as np

from catneuro.network.network import Network
from catneuro.training.step import Step
from catneuro_base.jit import compiler

# The shares of a training plan at which the cutting begins, and at which it is done.
_FIRST_SHARE = 0.08
_LAST_SHARE = 0.6
# The L1 penalty on the connections, divided by the number that will be kept.
_PENALTY = 0.12
LEAST_ROOT = 1e-6  # of a mean squared gradient that the penalty is divided by
_ALREADY_CUT = np.float32(-1)
_ZERO = np.float32(0)
_INFINITY = np.float32(np.inf)


class Pruning(NamedTuple):
    """What one round of pruning does to a network.

    Attributes:
        penalty: The L1 penalty since the round before.
        due: How many connections must be cut by its end.
        surplus: How many must be cut in the end.
    """

    penalty: float
    due: int
    surplus: int

    @classmethod
    def at(cls, network: Network, progress: float, travel: float) -> Self:
        """The number of connections falls along a cubic.

        Args:
            network: A network that has `kept`.
            progress: The share of its plan that is done.
            travel: The sum of the learning rates since the last round.
        """
        assert network.kept is not None
        surplus = network.connection_count - network.kept
        to_come = float(np.interp(progress, [_FIRST_SHARE, _LAST_SHARE], [1, 0]))
        due = round(surplus * (1 - to_come**3))
        return cls(_PENALTY * travel / network.kept, due, surplus)


def prune(step: Step, progress: float, travel: float) -> bool:
    """Cut as many connections as are due, and tell whether none is left to cut.

    Those go whose removal adds least to the loss, with Adam's mean squared gradient
    standing in for the curvature; that is far better than going by size. An L1 penalty
    first gathers what several share into few. The arguments are as for `Pruning.at`.
    """
    penalty, due, surplus = Pruning.at(step.network, progress, travel)
    weights, squares = step.connections()
    saliencies = np.empty_like(weights)
    cut_before = _shrink_and_rate(weights, squares, np.float32(penalty), saliencies)
    if cut_before >= surplus:
        return True
    if due > cut_before:
        # Among so many equal numbers, sorting is much faster than `np.partition`.
        threshold = np.sort(saliencies)[due - 1]
        _cut(weights, squares, saliencies, threshold, due)
    step.set_connections(weights, squares)
    return due == surplus


@compiler(_nrt=False)
def _shrink_and_rate(
    weights: np.ndarray,
    squares: np.ndarray,
    penalty: np.float32,
    saliencies: np.ndarray,
) -> int:
    """Apply the penalty, fill in the saliencies, and count the connections cut before.

    A saliency is weight² times square^(11/16). That power comes from square roots,
    which, like everything else in the loop, the compiler turns into vector code.
    """
    cut_before = 0
    for index in range(len(weights)):
        weight = weights[index]
        root = np.sqrt(squares[index])
        eighth_root = np.sqrt(np.sqrt(root))
        size = abs(weight) - penalty / (root + np.float32(LEAST_ROOT))
        size = _ZERO if size < 0 else size
        saliency = size * size * root * eighth_root * np.sqrt(eighth_root)
        saliency = _INFINITY if np.isnan(saliency) else saliency
        is_cut = root == _INFINITY
        weights[index] = _ZERO if is_cut else np.copysign(size, weight)
        saliencies[index] = _ALREADY_CUT if is_cut else saliency
        cut_before += is_cut
    return cut_before


@compiler(_nrt=False)
def _cut(
    weights: np.ndarray,
    squares: np.ndarray,
    saliencies: np.ndarray,
    threshold: float,
    due: int,
) -> None:
    """Cut all below the threshold, and enough of those on it to make `due` in all.

    The penalty leaves many tied at zero. These are cut at even intervals, so that no
    layer is spared for coming last.
    """
    below = 0
    tied = 0
    for index in range(len(weights)):
        is_below = saliencies[index] < threshold
        weight = weights[index]
        square = squares[index]
        weights[index] = _ZERO if is_below else weight
        squares[index] = _INFINITY if is_below else square
        below += is_below
        tied += saliencies[index] == threshold
    owed = 0  # in cuts, times `tied`
    for index in range(len(weights)):
        if saliencies[index] == threshold:
            owed += due - below
            if owed >= tied:
                owed -= tied
                weights[index] = 0
                squares[index] = np.inf


def keep_pattern(step: Step) -> Step:
    """Hold a pruned network to the connections that it has.

    Otherwise a new plan lets them all grow again.
    """
    if step.network.kept is not None:
        weights, squares = step.connections()
        step.set_connections(weights, np.where(weights == 0, np.inf, squares))
    return step
