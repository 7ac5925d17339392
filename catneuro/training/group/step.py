"""One update of every member of a group: each on its own batch, at its own rate and
with its own decay.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor

from catneuro.data.rows import Loss, Rows
from catneuro.network.network import Network
from catneuro.network.values import Weights
from catneuro.training.group.device import Replay, finish, resident, side_by_side, using
from catneuro.training.group.layout import ONES, Buffers, Layout
from catneuro.training.group.rounds import rounds_of
from catneuro.training.group.stages import Linears
from catneuro.training.step import ADAM_BETAS, ADAM_EPSILON
from catneuro.training.torch_losses import loss_of


class Group:
    """Networks with the same inputs and outputs, and their AdamW state.

    Make and read it while `using` its device.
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
        self.layout = layout = Layout(networks, device)
        self.rounds = rounds_of(layout)
        outputs = [
            rows[network.ops[-1].name]
            for network, rows in zip(networks, layout.rows, strict=True)
        ]
        self._outputs = layout.tensor(np.concatenate(outputs))
        # Padding and statistics belong to one more member, whose rate is zero.
        flat = np.zeros(layout.size, np.float32)
        owners = np.full(layout.size, self._count, np.int32)
        for member, (network, places) in enumerate(
            zip(networks, layout.places, strict=True)
        ):
            for name, place in places.items():
                place.of(flat)[...] = weights[member][name]
                if name in network.parameters:
                    place.of(owners)[...] = member
        self.weights = layout.tensor(flat, torch.float32)
        self._owners = layout.tensor(owners, torch.int32)
        self.gradients, self._means, self.squares, self._decays = (
            torch.zeros_like(self.weights) for _ in range(4)
        )
        # the rates, that zero, and two for Adam's corrections
        self._dials = self.weights.new_zeros(self._count + 3)
        # its own, so the caller's is left as it was
        self._noise = torch.Generator(device).manual_seed(0)
        self._steps_done = 0
        self._data: list[Tensor] = []

    def read(self, buffer: Tensor, member: int) -> Weights:
        """A copy of a member's part of `weights`, or of a buffer like it."""
        parts = {
            name: place.of(buffer) for name, place in self.layout.places[member].items()
        }
        flat = torch.cat([part.reshape(-1) for part in parts.values()]).cpu().numpy()
        arrays = np.split(
            flat, np.cumsum([part.numel() for part in parts.values()])[:-1]
        )
        return {
            name: array.reshape(part.shape)
            for (name, part), array in zip(parts.items(), arrays, strict=True)
        }

    def _prepare(self, data: Rows, batch_size: int) -> None:
        """The tensors that a captured step is tied to."""
        tensors = resident(data, self._device)
        if (
            list(map(id, tensors)) == list(map(id, self._data))
            and batch_size == self._buffers.values.shape[1]
        ):
            return
        values, errors = (
            self.weights.new_zeros(self.layout.height, batch_size) for _ in range(2)
        )
        values[ONES] = 1
        self._buffers: Buffers = Buffers(
            values, errors, self.weights, self.gradients, self._noise
        )
        self._picks = self._outputs.new_zeros(self._count * batch_size)
        self._replay = Replay(self._device, self._noise)
        self._data = tensors

    def train(
        self,
        data: Rows,
        batches: np.ndarray,
        rates: np.ndarray,
        decays: Sequence[float],
    ) -> None:
        """`batches` is by update, member and place in the batch; `rates` is by update
        and member.
        """
        counts = self._steps_done + 1 + np.arange(len(batches))[:, None]
        first, second = (1 - beta**counts for beta in ADAM_BETAS)
        dials = np.hstack(
            [rates, 0 * first, first / np.sqrt(second), first * ADAM_EPSILON]
        )
        with using(self._device):
            self._prepare(data, batches.shape[2])
            torch.index_select(
                self.layout.tensor([*decays, 0], torch.float32),
                0,
                self._owners,
                out=self._decays,
            )
            all_picks = self.layout.tensor(batches.reshape(len(batches), -1))
            for picks, settings in zip(
                all_picks, self.layout.tensor(dials, torch.float32), strict=True
            ):
                self._picks.copy_(picks)
                self._dials.copy_(settings)
                self._replay(self.step)
            finish(self._device)
        self._steps_done += len(batches)

    def step(self) -> None:
        """The update that `_picks` and `_dials` describe."""
        buffers = self._buffers
        device = self._device
        targets, sample_weight = self._load()
        saved = [
            side_by_side([partial(each.forward, buffers) for each in stages], device)
            for stages in self.rounds
        ]
        self._score(targets, sample_weight)
        passes = [
            list(zip(stages, kept, strict=True))
            for stages, kept in zip(self.rounds, saved, strict=True)
        ]
        for pairs in reversed(passes):
            side_by_side(
                [partial(stage.backward, buffers, kept) for stage, kept in pairs],
                device,
            )
        linear = [
            (stage, kept)
            for pairs in passes
            for stage, kept in pairs
            if isinstance(stage, Linears)
        ]
        side_by_side(
            [partial(stage.learn, buffers, kept) for stage, kept in linear], device
        )
        self._update()

    def _load(self) -> tuple[Tensor, Tensor]:
        """Put each member's batch in its rows of inputs, and return the targets and
        sample_weight of all.
        """
        count = self._count
        size = self._buffers.values.shape[1]
        dense, slots, values, targets, sample_weight = (
            each.index_select(0, self._picks)
            if each.shape[1]
            else each.new_empty(count * size, 0)
            for each in self._data
        )
        inputs = self._buffers.values[self.layout.inputs].view(count, -1, size).mT
        width = dense.shape[1]
        inputs[..., :width] = dense.view(count, size, width)
        if slots.shape[1]:
            inputs[..., width:].zero_().scatter_add_(
                2, slots.view(count, size, -1).long(), values.view(count, size, -1)
            )
        return targets, sample_weight

    def _score(self, targets: Tensor, sample_weight: Tensor) -> None:
        """Start the errors from the outputs.

        The loss is a sum over rows, so each member's depend on its own alone.
        """
        values = self._buffers.values
        errors = self._buffers.errors
        outputs = values.index_select(0, self._outputs).requires_grad_()
        with torch.enable_grad():
            by_row = outputs.view(self._count, -1, values.shape[1]).mT.flatten(0, 1)
            (gradient,) = torch.autograd.grad(
                loss_of(self._loss, by_row, targets, sample_weight), outputs
            )
        errors.zero_().index_add_(0, self._outputs, gradient, alpha=self._count)

    def _update(self) -> None:
        """AdamW. PyTorch's own has one rate for a whole tensor."""
        gradients = self.gradients
        first, second = ADAM_BETAS
        self._means.lerp_(gradients, 1 - first)
        self.squares.mul_(second).addcmul_(gradients, gradients, value=1 - second)
        scale = torch.addcmul(self._dials[-1], self.squares.sqrt(), self._dials[-2])
        change = (self._decays * self.weights).addcdiv_(self._means, scale)
        self.weights.addcmul_(
            change, self._dials.index_select(0, self._owners), value=-1
        )
