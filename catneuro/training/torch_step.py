"""The general backend: plain PyTorch, which trains any network on any device."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from catneuro.data.rows import Loss, Rows
from catneuro.network.module import NetworkModule
from catneuro.network.network import Network
from catneuro.network.seeding import seeded
from catneuro.network.values import Weights
from catneuro.training.device import resident, using
from catneuro.training.step import ADAM_BETAS, ADAM_EPSILON
from catneuro.training.torch_losses import loss_of

_CHUNK_VALUES = 20_000_000  # in all the values of the rows that are predicted at once
_MOST_CHUNK_ROWS = 16_384


class TorchStep:
    """A `Step` by autograd and PyTorch's own AdamW.

    Args:
        network: Any architecture.
        weights: Its arrays, which are copied.
        loss: What training lowers.
        device: Such as "cpu" or "cuda".

    Example:
        >>> from catneuro.network.values import Input
        >>> from catneuro.ops.activation import Activate
        >>> network = Network((Input("x", (2,)),), (Activate("y", ("x",), "relu"),))
        >>> rows = Rows.of(np.array([[-1, 3]], np.float32))
        >>> TorchStep(network, {}, "squared").predict(rows).tolist()
        [[0.0, 3.0]]
    """

    def __init__(
        self, network: Network, weights: Weights, loss: Loss, device: str = "cpu"
    ) -> None:
        self.network = network
        self._loss = loss
        self._device = device
        self._steps_done = 0
        with using(device):
            self._module = NetworkModule(network, weights).to(device)

    @cached_property
    def _optimiser(self) -> torch.optim.Optimizer:
        return torch.optim.AdamW(
            self._module.parameters(), betas=ADAM_BETAS, eps=ADAM_EPSILON, fused=True
        )

    def _batch(self, tensors: list[Tensor], rows: Tensor) -> tuple[Tensor, ...]:
        """Those rows' inputs in dense form, their targets and their sample weights."""
        x, slots, values, targets, weights = (each[rows] for each in tensors)
        if slots.shape[1]:
            width = sum(each.width for each in self.network.inputs if each.entries)
            sparse = values.new_zeros(len(rows), width)
            x = torch.cat([x, sparse.scatter_add_(1, slots.long(), values)], 1)
        return x.float().view(len(rows), *self.network.input_shape), targets, weights

    def train(
        self, data: Rows, batches: np.ndarray, rates: np.ndarray, weight_decay: float
    ) -> None:
        with using(self._device), torch.enable_grad():
            tensors = resident(data, self._device)
            (settings,) = self._optimiser.param_groups
            settings["weight_decay"] = weight_decay
            self._module.train()
            all_rows = torch.tensor(batches, device=self._device)
            for rows, rate in zip(all_rows, rates.tolist(), strict=True):
                x, targets, weights = self._batch(tensors, rows)
                with seeded(self._steps_done):  # for dropout, whatever other threads do
                    outputs = self._module(x)
                self._optimiser.zero_grad()
                loss_of(self._loss, outputs, targets, weights).backward()
                settings["lr"] = rate
                self._optimiser.step()
                self._steps_done += 1

    def _predictions(
        self, data: Rows, rows: np.ndarray
    ) -> Iterator[tuple[Tensor, ...]]:
        """The outputs, targets and sample weights of those rows, in chunks."""
        self._module.eval()
        tensors = resident(data, self._device)
        row_values = sum(each.size for each in self.network.types.values())
        size = int(np.clip(_CHUNK_VALUES // row_values, 1, _MOST_CHUNK_ROWS))
        for chunk in torch.tensor(rows, device=self._device).split(size):
            x, targets, weights = self._batch(tensors, chunk)
            yield self._module(x), targets, weights

    def loss(self, data: Rows, rows: np.ndarray) -> float:
        total = 0.0
        with using(self._device):
            for outputs, targets, weights in self._predictions(data, rows):
                mean = loss_of(self._loss, outputs, targets, weights)
                total += mean.item() * len(outputs)
        return total / len(rows)

    def predict(self, data: Rows) -> np.ndarray:
        with using(self._device):
            chunks = self._predictions(data, np.arange(data.size))
            return torch.cat([outputs.cpu() for outputs, _, _ in chunks]).numpy()

    def weights(self) -> Weights:
        with using(self._device):
            return self._module.weights()

    def _squares(self, tensor: Tensor) -> Tensor:
        """Adam's mean squared gradient. Before any update, its state is made here."""
        if not tensor.requires_grad:
            return torch.zeros_like(tensor)
        state = self._optimiser.state[tensor]
        if not state:
            state["step"] = tensor.new_zeros(())
            state["exp_avg"] = torch.zeros_like(tensor)
            state["exp_avg_sq"] = torch.zeros_like(tensor)
        return state["exp_avg_sq"]

    def connections(self) -> tuple[np.ndarray, np.ndarray]:
        with using(self._device):
            weights = self._module.weights()
            squares = self._module.weights(of=self._squares)
        return self.network.gathered(weights), self.network.gathered(squares)

    def set_connections(self, weights: np.ndarray, squares: np.ndarray) -> None:
        module = self._module
        with using(self._device):
            module.assign(module.weights() | self.network.scattered(weights))
            all_squares = module.weights(of=self._squares)
            module.assign(
                all_squares | self.network.scattered(squares), to=self._squares
            )
