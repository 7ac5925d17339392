"""The losses in PyTorch. The kernel's are held to these."""

from torch import Tensor
from torch.nn.functional import softplus

from catneuro.data.rows import Loss


def loss_of(loss: Loss, outputs: Tensor, targets: Tensor, weights: Tensor) -> Tensor:
    """The mean over rows, as `Step.loss` defines it. NaN targets are ignored."""
    ignored = targets.isnan()
    targets = targets.nan_to_num()
    if weights.shape[1] == 0:
        weights = weights.new_ones(())
    if loss == "divergence":
        log_probabilities = outputs.masked_fill(ignored, -1e30).log_softmax(1)
        return -(weights * targets * log_probabilities).sum() / len(outputs)
    counts = (~ignored).sum(1, keepdim=True).clamp(min=1)
    if loss == "logistic":
        entropies = (softplus(outputs) - targets * outputs).masked_fill(ignored, 0)
        return (weights * entropies / counts).sum() / len(outputs)
    errors = (outputs - targets).masked_fill(ignored, 0)
    if loss == "centred":
        means = errors.sum(1, keepdim=True) / counts
        errors = (errors - means).masked_fill(ignored, 0)
    sizes = errors.abs() if loss == "absolute" else errors.square()
    return (weights * sizes / counts).sum() / len(outputs)
