"""One update of a whole group. Each member has its own batch, rate and decay."""

import operator
from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from catneuro.data.rows import Loss, Rows
from catneuro.network.network import Network
from catneuro.network.values import Weights
from catneuro.training.device import Replay, finish, resident, side_by_side, using
from catneuro.training.group.layout import ONES, Buffers, Layout
from catneuro.training.group.linears import Linears
from catneuro.training.group.pruning import GroupPruner
from catneuro.training.group.rounds import rounds_of
from catneuro.training.group.stages import Stage
from catneuro.training.pruning import Pruning
from catneuro.training.step import ADAM_BETAS, ADAM_EPSILON
from catneuro.training.torch_losses import loss_of


class Group:
    """Networks with the same inputs and outputs, and their AdamW state.

    Make and read it while `using` its device. `member.grouped` does so.

    Args:
        networks: The members.
        weights: Each member's arrays, which are copied.
        loss: What training lowers.
        device: Such as "cuda".

    Attributes:
        weights: All members' arrays in one flat buffer, as `layout` places them.
        gradients: Their gradients in the latest update.
        squares: Adam's running means of the squared gradients.
    """

    def __init__(
        self,
        networks: Sequence[Network],
        weights: Sequence[Weights],
        loss: Loss,
        device: str,
    ) -> None:
        self._loss = loss
        self._device = device
        self._count = len(networks)
        self.layout = Layout(networks, device)
        self.rounds = rounds_of(self.layout)
        outputs = [
            rows[network.ops[-1].name]
            for network, rows in zip(networks, self.layout.rows, strict=True)
        ]
        self._outputs = self.layout.indices(np.concatenate(outputs))
        self.weights, self._owners = self._flattened(weights)
        self.gradients = torch.zeros_like(self.weights)
        self.squares = torch.zeros_like(self.weights)
        self._means = torch.zeros_like(self.weights)
        self._decays = torch.zeros_like(self.weights)
        self._settings = self.weights.new_zeros(self._count + 3)
        # A generator of its own leaves the caller's as it was.
        self._noise = torch.Generator(device).manual_seed(0)
        self._steps_done = 0
        self._data: list[Tensor] = []

    def _flattened(self, weights: Sequence[Weights]) -> tuple[Tensor, Tensor]:
        """The flat buffer, and the member that each of its entries belongs to.

        Padding and statistics belong to one more member, whose rate is always zero.
        """
        flat = np.zeros(self.layout.size, np.float32)
        owners = np.full(self.layout.size, self._count, np.int32)
        for member, network in enumerate(self.layout.networks):
            for key, place in self.layout.places[member].items():
                place.of(flat)[...] = weights[member][key]
                if key in network.parameters:
                    place.of(owners)[...] = member
        return self.layout.floats(flat), torch.tensor(owners, device=self._device)

    @cached_property
    def _offsets(self) -> np.ndarray:
        return np.arange(self.layout.size)

    def connection_offsets(self, member: int) -> np.ndarray:
        """Where a member's connections are in the flat buffers."""
        places = self.layout.places[member]
        arrays = {key: place.of(self._offsets) for key, place in places.items()}
        return self.layout.networks[member].gathered(arrays)

    @cached_property
    def _pruner(self) -> GroupPruner:
        networks = enumerate(self.layout.networks)
        pruned = [member for member, network in networks if network.kept]
        offsets = {member: self.connection_offsets(member) for member in pruned}
        return GroupPruner(self.layout, offsets)

    def prune(self, prunings: Mapping[int, Pruning]) -> list[int]:
        """Prune those members, and list the ones that have nothing left to cut."""
        with using(self._device):
            return self._pruner.prune(self.weights, self.squares, prunings)

    def read(self, buffer: Tensor, member: int) -> Weights:
        """A copy of a member's part of a flat buffer, fetched in one transfer."""
        places = self.layout.places[member]
        parts = [place.of(buffer) for place in places.values()]
        flat = torch.cat([part.reshape(-1) for part in parts]).cpu()
        pieces = flat.split([part.numel() for part in parts])
        return {
            key: piece.view(part.shape).numpy()
            for key, part, piece in zip(places, parts, pieces, strict=True)
        }

    def _prepare(self, data: Rows, batch_size: int) -> None:
        """Make the tensors that a captured step is tied to, unless they still serve."""
        tensors = resident(data, self._device)
        same_data = self._data and all(map(operator.is_, tensors, self._data))
        if same_data and batch_size == self._buffers.values.shape[1]:
            return
        values = self.weights.new_zeros(self.layout.height, batch_size)
        values[ONES] = 1
        draws = values.new_zeros(self.layout.draws, batch_size)
        self._buffers: Buffers = Buffers(
            values, torch.zeros_like(values), self.weights, self.gradients, draws
        )
        self._picks = self._outputs.new_zeros(self._count * batch_size)
        self._replay = Replay(self._device)
        self._data = tensors

    def _settings_for(self, rates: np.ndarray) -> np.ndarray:
        """A row for each update, with all the numbers that change from one to the next.

        They are each member's rate, a zero for the padding, and then a factor and a
        term that hold Adam's corrections for bias.
        """
        counts = self._steps_done + 1 + np.arange(len(rates))[:, None]
        mean_correction = 1 - ADAM_BETAS[0] ** counts
        square_correction = 1 - ADAM_BETAS[1] ** counts
        factors = mean_correction / np.sqrt(square_correction)
        terms = mean_correction * ADAM_EPSILON
        return np.hstack([rates, np.zeros_like(counts), factors, terms])

    def train(
        self,
        data: Rows,
        batches: np.ndarray,
        rates: np.ndarray,
        decays: Sequence[float],
    ) -> None:
        """Like `Step.train`, for all members.

        Args:
            data: The inputs and targets.
            batches: Row numbers, with the shape (updates, members, batch size).
            rates: Learning rates, with the shape (updates, members).
            decays: Each member's weight decay.
        """
        with using(self._device):
            self._prepare(data, batches.shape[2])
            by_member = self.layout.floats([*decays, 0])
            torch.index_select(by_member, 0, self._owners, out=self._decays)
            all_picks = self.layout.indices(batches.reshape(len(batches), -1))
            all_settings = self.layout.floats(self._settings_for(rates))
            for picks, settings in zip(all_picks, all_settings, strict=True):
                self._picks.copy_(picks)
                self._settings.copy_(settings)
                if self.layout.draws:  # here, so that a capture holds no generator
                    self._buffers.draws.uniform_(generator=self._noise)
                self._replay(self.step)
            finish(self._device)
        self._steps_done += len(batches)

    def step(self) -> None:
        """The update that `_picks` and `_settings` describe."""
        buffers = self._buffers
        targets, sample_weight = self._load_batches()
        saved: dict[Stage, Any] = {}
        for stages in self.rounds:
            forwards = [partial(stage.forward, buffers) for stage in stages]
            saved.update(zip(stages, side_by_side(forwards, self._device), strict=True))
        self._start_backward(targets, sample_weight)
        for stages in reversed(self.rounds):
            backwards = [
                partial(each.backward, buffers, saved[each]) for each in stages
            ]
            side_by_side(backwards, self._device)
        remaining = [
            partial(stage.write_weight_gradients, buffers, saved[stage])
            for stage in saved
            if isinstance(stage, Linears)
        ]
        side_by_side(remaining, self._device)
        self._update()

    def _picked(self, tensor: Tensor) -> Tensor:
        if tensor.shape[1] == 0:
            return tensor.new_empty(len(self._picks), 0)
        return tensor.index_select(0, self._picks)

    def _load_batches(self) -> tuple[Tensor, Tensor]:
        """Fill each member's inputs, and return all targets and sample weights."""
        count = self._count
        size = self._buffers.values.shape[1]
        dense, slots, values, targets, sample_weight = map(self._picked, self._data)
        inputs = self._buffers.values[self.layout.inputs].view(count, -1, size).mT
        width = dense.shape[1]
        inputs[..., :width] = dense.view(count, size, width)
        if slots.shape[1]:
            slots = slots.view(count, size, -1).long()
            values = values.view(count, size, -1)
            inputs[..., width:].zero_().scatter_add_(2, slots, values)
        return targets, sample_weight

    def _start_backward(self, targets: Tensor, sample_weight: Tensor) -> None:
        """Clear the gradients by the values, and write those by the outputs.

        The loss is a mean over all members' rows. Times their number, it is the sum of
        each member's own loss.
        """
        values = self._buffers.values
        outputs = values.index_select(0, self._outputs).requires_grad_()
        with torch.enable_grad():
            by_row = outputs.view(self._count, -1, values.shape[1]).mT.flatten(0, 1)
            loss = loss_of(self._loss, by_row, targets, sample_weight)
            (gradient,) = torch.autograd.grad(loss, outputs)
        gradients = self._buffers.gradients.zero_()
        gradients.index_add_(0, self._outputs, gradient, alpha=self._count)

    def _update(self) -> None:
        """AdamW. PyTorch's own has only one rate for a whole tensor."""
        gradients = self.gradients
        first, second = ADAM_BETAS
        factor = self._settings[-2]
        term = self._settings[-1]
        self._means.lerp_(gradients, 1 - first)
        self.squares.mul_(second).addcmul_(gradients, gradients, value=1 - second)
        scale = torch.addcmul(term, self.squares.sqrt(), factor)
        change = (self._decays * self.weights).addcdiv_(self._means, scale)
        rates = self._settings.index_select(0, self._owners)
        self.weights.addcmul_(change, rates, value=-1)
