"""Programs as PyTorch networks, and the step that trains them on any device.

To add an operation, register its form with `forward`. It then trains here even if the CPU kernel does not know it.
"""

import functools
from collections.abc import Callable, Mapping

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from catneuro.data.rows import Loss, Rows
from catneuro.genome.graph import Activation
from catneuro.genome.program import (
    LEAKY_SLOPE,
    NORM_EPSILON,
    NORM_MOMENTUM,
    Activate,
    Dropout,
    Embed,
    Linear,
    Merge,
    Multiply,
    Normalise,
    Op,
    Program,
    Weights,
)
from catneuro.training.step import ADAM_BETAS, ADAM_EPSILON

Noise = torch.Generator | None  # there is one only in training

_CHUNK_ROWS = 16_384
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
def forward(op: Op, sources: list[Tensor], weights: Mapping[str, Tensor], noise: Noise) -> Tensor:
    raise NotImplementedError(f"{type(op).__name__} has no PyTorch form.")


def _joined(tensors: list[Tensor], dim: int) -> Tensor:
    return tensors[0] if len(tensors) == 1 else torch.cat(tensors, dim)


@forward.register
def _(op: Linear, sources: list[Tensor], weights: Mapping[str, Tensor], noise: Noise) -> Tensor:
    x, matrix = _joined(sources, 1), _joined([weights[op.key(source)] for source in op.sources], 0)
    return torch.addmm(weights[op.key("bias")], x, matrix) if op.bias else x @ matrix


@forward.register
def _(op: Activate, sources: list[Tensor], weights: Mapping[str, Tensor], noise: Noise) -> Tensor:
    return _ACTIVATIONS[op.function](sources[0])


@forward.register
def _(op: Multiply, sources: list[Tensor], weights: Mapping[str, Tensor], noise: Noise) -> Tensor:
    return sources[0] * sources[1]


@forward.register
def _(op: Merge, sources: list[Tensor], weights: Mapping[str, Tensor], noise: Noise) -> Tensor:
    pairs = zip(sources, op.offsets, strict=True)
    return functools.reduce(torch.add, (functional.pad(x, (at, op.shape[0] - at - x.shape[1])) for x, at in pairs))


@forward.register
def _(op: Normalise, sources: list[Tensor], weights: Mapping[str, Tensor], noise: Noise) -> Tensor:
    gain, bias = weights[op.key("gain")], weights[op.key("bias")]
    if op.over == "layer":
        return functional.layer_norm(sources[0], op.shape, gain, bias, NORM_EPSILON)
    mean, variance = weights[op.key("mean")], weights[op.key("variance")]
    return functional.batch_norm(sources[0], mean, variance, gain, bias, noise is not None, NORM_MOMENTUM, NORM_EPSILON)


@forward.register
def _(op: Dropout, sources: list[Tensor], weights: Mapping[str, Tensor], noise: Noise) -> Tensor:
    if noise is None:
        return sources[0]
    return sources[0] * torch.empty_like(sources[0]).bernoulli_(1 - op.rate, generator=noise) / (1 - op.rate)


@forward.register
def _(op: Embed, sources: list[Tensor], weights: Mapping[str, Tensor], noise: Noise) -> Tensor:
    x, table = sources[0], weights[op.key("table")]
    if not op.step:
        return functional.embedding(x.long() + torch.tensor(op.first_rows, device=x.device), table).flatten(1)
    vectors = []
    for position, slopes in zip((x / op.step).split(1, 1), table.split(list(op.levels)), strict=True):
        bins = torch.arange(len(slopes), device=x.device)
        vectors.append(((position - bins).clamp(0, 1) - (bins < len(slopes) // 2).float()) @ slopes)
    return torch.cat(vectors, 1)


class Network(nn.Module):
    """Takes all inputs as one dense matrix."""

    def __init__(self, program: Program, weights: Weights, device: str = "cpu") -> None:
        super().__init__()
        self.program = program
        self._noise = torch.Generator(device).manual_seed(0)  # its own, so the caller's is left as it was
        self.tensors = {name: torch.tensor(weights[name], device=device) for name in program.statistics}
        self.learned = nn.ParameterList(torch.tensor(weights[name], device=device) for name in program.parameters)
        self.tensors |= dict(zip(program.parameters, self.learned, strict=True))

    def forward(self, matrix: Tensor) -> Tensor:
        inputs = self.program.inputs
        values = dict(
            zip((unit.name for unit in inputs), matrix.split([unit.width for unit in inputs], 1), strict=True)
        )
        noise = self._noise if self.training else None
        for op in self.program.ops:
            values[op.name] = forward(op, [values[name] for name in op.sources], self.tensors, noise)
        return values[self.program.ops[-1].name]


def loss_of(loss: Loss, outputs: Tensor, targets: Tensor, emphasis: Tensor) -> Tensor:
    """The mean over rows, as `Step.loss` defines it."""
    ignored, targets = targets.isnan(), targets.nan_to_num()
    emphasis = emphasis.prod(1, keepdim=True)  # ones, if it has no column
    if loss == "divergence":
        log_probabilities = outputs.masked_fill(ignored, -1e30).log_softmax(1)
        return -(emphasis * targets * log_probabilities).sum() / len(outputs)
    counts = (~ignored).sum(1, keepdim=True).clamp(min=1)
    misses = (outputs - targets).masked_fill(ignored, 0)
    if loss == "centred":
        misses = (misses - misses.sum(1, keepdim=True) / counts).masked_fill(ignored, 0)
    return (emphasis * (misses.abs() if loss == "absolute" else misses.square()) / counts).sum() / len(outputs)


class TorchStep:
    def __init__(self, program: Program, weights: Weights, loss: Loss, device: str = "cpu") -> None:
        self.program, self._loss, self._device = program, loss, device
        self._network = Network(program, weights, device)

    @functools.cached_property
    def _optimiser(self) -> torch.optim.Optimizer:
        return torch.optim.AdamW(self._network.parameters(), betas=ADAM_BETAS, eps=ADAM_EPSILON, fused=True)

    def _tensors(self, data: Rows, rows: np.ndarray) -> tuple[Tensor, Tensor, Tensor]:
        """The dense inputs, targets and emphasis of some rows. They travel to the device in sparse form."""
        dense, slots, values, targets, emphasis = (
            torch.from_numpy(array).to(self._device) for array in data.take(rows)
        )
        sparse = values.new_zeros(len(rows), sum(unit.width for unit in self.program.inputs if unit.entries))
        return torch.cat([dense, sparse.scatter_add_(1, slots.long(), values)], 1), targets, emphasis

    def train(self, data: Rows, batches: np.ndarray, rates: np.ndarray, weight_decay: float) -> None:
        self._network.train()
        size = batches.shape[1]
        per_chunk = max(1, _CHUNK_ROWS // size)
        for start in range(0, len(batches), per_chunk):
            tensors = self._tensors(data, batches[start : start + per_chunk].ravel())
            for x, y, emphasis, rate in zip(*(each.split(size) for each in tensors), rates[start:], strict=False):
                self._optimiser.param_groups[0].update(lr=float(rate), weight_decay=weight_decay)
                self._optimiser.zero_grad()
                loss_of(self._loss, self._network(x), y, emphasis).backward()
                self._optimiser.step()

    def _outputs(self, data: Rows, rows: np.ndarray) -> list[tuple[Tensor, Tensor, Tensor]]:
        self._network.eval()
        chunks = (self._tensors(data, rows[start : start + _CHUNK_ROWS]) for start in range(0, len(rows), _CHUNK_ROWS))
        with torch.no_grad():
            return [(self._network(inputs), targets, emphasis) for inputs, targets, emphasis in chunks]

    def loss(self, data: Rows, rows: np.ndarray) -> float:
        return sum(loss_of(self._loss, *part).item() * len(part[0]) for part in self._outputs(data, rows)) / len(rows)

    def predict(self, data: Rows) -> np.ndarray:
        return torch.cat([outputs for outputs, *_ in self._outputs(data, np.arange(data.size))]).cpu().numpy()

    def weights(self) -> Weights:
        return {name: tensor.detach().cpu().numpy().copy() for name, tensor in self._network.tensors.items()}

    def _squares(self, name: str) -> Tensor:
        parameter = self._network.tensors[name]
        moments = {key: torch.zeros_like(parameter) for key in ("exp_avg", "exp_avg_sq")}
        return self._optimiser.state.setdefault(parameter, moments | {"step": parameter.new_zeros(())})["exp_avg_sq"]

    def gradient_squares(self) -> Weights:
        return {name: self._squares(name).cpu().numpy() for name in self.program.parameters}

    def cut(self, gone: Weights) -> None:
        for name, array in gone.items():
            mask = torch.from_numpy(array).to(self._device)
            self._network.tensors[name].data.masked_fill_(mask, 0)
            self._squares(name).masked_fill_(mask, torch.inf)
