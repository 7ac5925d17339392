"""Thinning a network as it trains, until it has no more connections than its program keeps."""

import numpy as np

from catneuro.training.step import Step

FIRST_SHARE, LAST_SHARE = 0.08, 0.6  # of a course: when the cutting begins, and when it is done


def prune(step: Step, progress: float) -> bool:
    """Cut as many as are due at that point of a course, and tell whether that was the last of them.

    The count falls along a cubic (Zhu and Gupta 2017). Those go whose removal adds least to the loss (LeCun et al.
    1990), with Adam's mean squared gradient standing in for the curvature. That is far better than going by size.
    """
    program = step.program
    if program.kept is None:
        return True
    left = float(np.interp(progress, [FIRST_SHARE, LAST_SHARE], [1, 0])) ** 3
    due = round((1 - left) * (program.connection_count - program.kept))
    squares = program.gathered(step.gradient_squares())
    gone = np.isinf(squares)
    if due > gone.sum():
        saliency = np.where(gone, -1, program.gathered(step.weights()) ** 2 * np.where(gone, 0, squares))
        gone[np.argpartition(saliency, due - 1)[:due]] = True
        step.cut(program.scattered(gone))
    return gone.sum() >= program.connection_count - program.kept


def keep_pattern(step: Step) -> Step:
    """Hold a pruned network to the connections that it has. Otherwise a new course lets them all grow again."""
    if step.program.kept is not None:
        step.cut(step.program.scattered(step.program.gathered(step.weights()) == 0))
    return step
