"""The `Step` of one network in a group. It may be a group of one."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from torch import Tensor

from catneuro.data.rows import Loss, Rows
from catneuro.network.network import Network
from catneuro.network.values import Weights
from catneuro.training.device import using
from catneuro.training.group.step import Group
from catneuro.training.torch_step import TorchStep


class GroupMember:
    """It trains in the group that `grouped` puts it in, and predicts on its own.

    Args:
        network: An architecture for which `rounds.has_stages` holds.
        weights: Its arrays, which are copied.
        loss: What training lowers.
        device: Such as "cuda".

    Example:
        >>> from catneuro.network.values import Input
        >>> from catneuro.ops.dense import Linear
        >>> network = Network((Input("x", (1,)),), (Linear("y", ("x",), 1, False),))
        >>> weights = {"y/x": np.ones((1, 1), np.float32)}
        >>> members = [GroupMember(network, weights, "squared") for _ in range(3)]
        >>> len(grouped(members).rounds)
        1
    """

    def __init__(
        self, network: Network, weights: Weights, loss: Loss, device: str = "cpu"
    ) -> None:
        self.network = network
        self._loss = loss
        self._device = device
        self._first_weights = {key: weights[key].copy() for key in network.arrays}
        self._group: Group | None = None
        self._place = 0

    def _own_group(self) -> Group:
        return self._group or grouped([self])

    def train(
        self, data: Rows, batches: np.ndarray, rates: np.ndarray, weight_decay: float
    ) -> None:
        self._own_group().train(data, batches[:, None], rates[:, None], [weight_decay])

    def _alone(self) -> TorchStep:
        return TorchStep(self.network, self.weights(), self._loss, self._device)

    def loss(self, data: Rows, rows: np.ndarray) -> float:
        return self._alone().loss(data, rows)

    def predict(self, data: Rows) -> np.ndarray:
        return self._alone().predict(data)

    def weights(self) -> Weights:
        if self._group is None:
            return {key: array.copy() for key, array in self._first_weights.items()}
        with using(self._device):
            return self._group.read(self._group.weights, self._place)

    @cached_property
    def _offsets(self) -> Tensor:
        group = self._own_group()
        return group.layout.indices(group.connection_offsets(self._place))

    def connections(self) -> tuple[np.ndarray, np.ndarray]:
        group = self._own_group()
        with using(self._device):
            weights = group.weights[self._offsets].cpu().numpy()
            squares = group.squares[self._offsets].cpu().numpy()
        return weights, squares

    def set_connections(self, weights: np.ndarray, squares: np.ndarray) -> None:
        group = self._own_group()
        with using(self._device):
            group.weights[self._offsets] = group.weights.new_tensor(weights)
            group.squares[self._offsets] = group.squares.new_tensor(squares)


def grouped(members: Sequence[GroupMember]) -> Group:
    """Put new members of one loss and device in a group, whose `train` trains all."""
    first = members[0]
    networks = [each.network for each in members]
    weights = [each._first_weights for each in members]
    with using(first._device):
        group = Group(networks, weights, first._loss, first._device)
    for place, member in enumerate(members):
        member._group = group
        member._place = place
    return group
