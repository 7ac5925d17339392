"""The step on any PyTorch device.

It trains as a member of a group, which may be a group of one.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from catneuro.data.rows import Loss, Rows
from catneuro.network.network import Network
from catneuro.network.values import Weights
from catneuro.training.group.device import resident, using
from catneuro.training.group.step import Group
from catneuro.training.torch_forms import TorchNetwork, forward, loss_of

__all__ = ["TorchNetwork", "TorchStep", "forward", "grouped", "loss_of"]

_CHUNK_ROWS = 16_384


class TorchStep:
    def __init__(
        self, network: Network, weights: Weights, loss: Loss, device: str = "cpu"
    ) -> None:
        self.network = network
        self._loss = loss
        self._device = device
        self._start = {
            name: weights[name].copy()
            for name in network.parameters | network.statistics
        }
        self._seat: tuple[Group, int] | None = None

    def _seated(self) -> tuple[Group, int]:
        return self._seat or (grouped([self]), 0)

    def train(
        self, data: Rows, batches: np.ndarray, rates: np.ndarray, weight_decay: float
    ) -> None:
        self._seated()[0].train(data, batches[:, None], rates[:, None], [weight_decay])

    def _outputs(
        self, data: Rows, rows: np.ndarray
    ) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
        """With their targets and sample_weight, in chunks."""
        module = TorchNetwork(self.network, self.weights(), self._device).eval()
        tensors = resident(data, self._device)
        for picks in torch.tensor(rows, device=self._device).split(_CHUNK_ROWS):
            dense, slots, values, targets, sample_weight = (
                each[picks] for each in tensors
            )
            sparse = values.new_zeros(
                len(picks),
                sum(unit.width for unit in self.network.inputs if unit.entries),
            )
            yield (
                module(
                    torch.cat([dense, sparse.scatter_add_(1, slots.long(), values)], 1)
                ),
                targets,
                sample_weight,
            )

    def loss(self, data: Rows, rows: np.ndarray) -> float:
        with using(self._device):
            return sum(
                loss_of(self._loss, *part).item() * len(part[0])
                for part in self._outputs(data, rows)
            ) / len(rows)

    def predict(self, data: Rows) -> np.ndarray:
        with using(self._device):
            return torch.cat(
                [
                    outputs.cpu()
                    for outputs, *_ in self._outputs(data, np.arange(data.size))
                ]
            ).numpy()

    def weights(self) -> Weights:
        if self._seat is None:
            return {name: array.copy() for name, array in self._start.items()}
        group, member = self._seat
        with using(self._device):
            return group.read(group.weights, member)

    @cached_property
    def _connections(self) -> Tensor:
        group, member = self._seated()
        offsets = np.arange(len(group.weights))
        places = group.layout.places[member]
        found = self.network.gathered(
            {name: place.of(offsets) for name, place in places.items()}
        )
        return torch.tensor(found, device=self._device)

    def connections(self) -> tuple[np.ndarray, np.ndarray]:
        group = self._seated()[0]
        with using(self._device):
            return group.weights[self._connections].cpu().numpy(), group.squares[
                self._connections
            ].cpu().numpy()

    def set_connections(self, weights: np.ndarray, squares: np.ndarray) -> None:
        group = self._seated()[0]
        with using(self._device):
            for buffer, numbers in ((group.weights, weights), (group.squares, squares)):
                buffer[self._connections] = buffer.new_tensor(numbers)


def grouped(steps: Sequence[TorchStep]) -> Group:
    """Make new steps, of one loss and device, the members of one group.

    Its `train` then trains them all.
    """
    with using(steps[0]._device):
        group = Group(
            [each.network for each in steps],
            [each._start for each in steps],
            steps[0]._loss,
            steps[0]._device,
        )
    for member, step in enumerate(steps):
        step._seat = group, member
    return group
