"""What a network's outputs stand for under each loss, in NumPy."""

import numpy as np
from scipy.special import expit, log_softmax, softmax

from catneuro.data.rows import Loss
from catneuro.data.targets import Target


def loss_for(target: Target, absolute: bool = False) -> Loss:
    """What training lowers. Only a regression's errors can be `absolute`."""
    if target.is_multi_label:
        return "logistic"
    if target.classes:
        return "divergence"
    return "absolute" if absolute else "squared"


def as_targets(loss: Loss, outputs: np.ndarray) -> np.ndarray:
    """The targets that those outputs would fit best: probabilities, or values."""
    if loss == "divergence":
        return softmax(outputs, 1)
    if loss == "logistic":
        return expit(outputs)
    return outputs


def row_losses(loss: Loss, outputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Each row's loss. But for a divergence, it is a mean over the known targets."""
    if loss == "divergence":
        return -(targets * log_softmax(outputs, 1)).sum(1)
    if loss == "logistic":
        losses = np.logaddexp(0, outputs) - targets * outputs
    elif loss == "absolute":
        losses = np.abs(targets - outputs)
    else:
        losses = (targets - outputs) ** 2
    known = ~np.isnan(targets)
    return np.where(known, losses, 0).sum(1) / np.maximum(known.sum(1), 1)
