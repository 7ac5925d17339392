"""Networks as PyTorch networks: the form of each operation and loss, to which all other
forms are held.

To add an operation, register its form with `forward`. It then trains even if the CPU
kernel does not know it.
"""

import functools
from collections.abc import Callable, Mapping

import torch
from torch import Tensor, nn
from torch.nn import functional

from catneuro.data.rows import Loss
from catneuro.genome.graph import Activation
from catneuro.network.network import (
    LEAKY_SLOPE,
    NORM_EPSILON,
    NORM_MOMENTUM,
    Activate,
    Dropout,
    Embed,
    Linear,
    Merge,
    Multiply,
    Network,
    Normalise,
    Op,
)
from catneuro.network.values import Weights

Noise = torch.Generator | None  # there is one only in training

_ACTIVATIONS: dict[Activation, Callable[[Tensor], Tensor]] = {
    "none": lambda x: x,
    "elu": functional.elu,
    "relu": functional.relu,
    "leaky_relu": lambda x: functional.leaky_relu(x, LEAKY_SLOPE),
    "sigmoid": torch.sigmoid,
    "tanh": torch.tanh,
    "silu": functional.silu,
}


@functools.singledispatch
def forward(
    op: Op, sources: list[Tensor], weights: Mapping[str, Tensor], noise: Noise
) -> Tensor:
    raise NotImplementedError(f"{type(op).__name__} has no PyTorch form.")


def _joined(tensors: list[Tensor], dim: int) -> Tensor:
    return tensors[0] if len(tensors) == 1 else torch.cat(tensors, dim)


@forward.register
def _(
    op: Linear, sources: list[Tensor], weights: Mapping[str, Tensor], noise: Noise
) -> Tensor:
    x = _joined(sources, 1)
    matrix = _joined([weights[op.key(source)] for source in op.sources], 0)
    return torch.addmm(weights[op.key("bias")], x, matrix) if op.bias else x @ matrix


@forward.register
def _(
    op: Activate, sources: list[Tensor], weights: Mapping[str, Tensor], noise: Noise
) -> Tensor:
    return _ACTIVATIONS[op.function](sources[0])


@forward.register
def _(
    op: Multiply, sources: list[Tensor], weights: Mapping[str, Tensor], noise: Noise
) -> Tensor:
    return sources[0] * sources[1]


@forward.register
def _(
    op: Merge, sources: list[Tensor], weights: Mapping[str, Tensor], noise: Noise
) -> Tensor:
    pairs = zip(sources, op.offsets, strict=True)
    return functools.reduce(
        torch.add,
        (functional.pad(x, (at, op.shape[0] - at - x.shape[1])) for x, at in pairs),
    )


@forward.register
def _(
    op: Normalise, sources: list[Tensor], weights: Mapping[str, Tensor], noise: Noise
) -> Tensor:
    gain = weights[op.key("gain")]
    bias = weights[op.key("bias")]
    if op.over == "layer":
        return functional.layer_norm(sources[0], op.shape, gain, bias, NORM_EPSILON)
    mean = weights[op.key("mean")]
    variance = weights[op.key("variance")]
    return functional.batch_norm(
        sources[0],
        mean,
        variance,
        gain,
        bias,
        noise is not None,
        NORM_MOMENTUM,
        NORM_EPSILON,
    )


@forward.register
def _(
    op: Dropout, sources: list[Tensor], weights: Mapping[str, Tensor], noise: Noise
) -> Tensor:
    if noise is None:
        return sources[0]
    return (
        sources[0]
        * torch.empty_like(sources[0]).bernoulli_(1 - op.rate, generator=noise)
        / (1 - op.rate)
    )


@forward.register
def _(
    op: Embed, sources: list[Tensor], weights: Mapping[str, Tensor], noise: Noise
) -> Tensor:
    x = sources[0]
    table = weights[op.key("table")]
    if not op.step:
        return functional.embedding(
            x.long() + torch.tensor(op.first_rows, device=x.device), table
        ).flatten(1)
    vectors = []
    for position, slopes in zip(
        (x / op.step).split(1, 1), table.split(list(op.levels)), strict=True
    ):
        bins = torch.arange(len(slopes), device=x.device)
        vectors.append(
            ((position - bins).clamp(0, 1) - (bins < len(slopes) // 2).float()) @ slopes
        )
    return torch.cat(vectors, 1)


class TorchNetwork(nn.Module):
    """Takes all inputs as one dense matrix."""

    def __init__(self, network: Network, weights: Weights, device: str = "cpu") -> None:
        super().__init__()
        self.network = network
        # its own, so the caller's is left as it was
        self._noise = torch.Generator(device).manual_seed(0)
        self.tensors = {
            name: torch.tensor(weights[name], device=device)
            for name in network.statistics
        }
        self.learned = nn.ParameterList(
            torch.tensor(weights[name], device=device) for name in network.parameters
        )
        self.tensors |= dict(zip(network.parameters, self.learned, strict=True))

    def forward(self, matrix: Tensor) -> Tensor:
        inputs = self.network.inputs
        values = dict(
            zip(
                (unit.name for unit in inputs),
                matrix.split([unit.width for unit in inputs], 1),
                strict=True,
            )
        )
        noise = self._noise if self.training else None
        for op in self.network.ops:
            values[op.name] = forward(
                op, [values[name] for name in op.sources], self.tensors, noise
            )
        return values[self.network.ops[-1].name]


def loss_of(
    loss: Loss, outputs: Tensor, targets: Tensor, sample_weight: Tensor
) -> Tensor:
    """The mean over rows, as `Step.loss` defines it."""
    ignored = targets.isnan()
    targets = targets.nan_to_num()
    sample_weight = sample_weight.prod(1, keepdim=True)  # ones, if it has no column
    if loss == "divergence":
        log_probabilities = outputs.masked_fill(ignored, -1e30).log_softmax(1)
        return -(sample_weight * targets * log_probabilities).sum() / len(outputs)
    counts = (~ignored).sum(1, keepdim=True).clamp(min=1)
    misses = (outputs - targets).masked_fill(ignored, 0)
    if loss == "centred":
        misses = (misses - misses.sum(1, keepdim=True) / counts).masked_fill(ignored, 0)
    return (
        sample_weight
        * (misses.abs() if loss == "absolute" else misses.square())
        / counts
    ).sum() / len(outputs)
